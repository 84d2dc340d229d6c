"""`people.npz`: a body model, its garments, and recorded poses. Lengths are in metres; the body faces -y, with z up.

A linear array has one more leading axis: the mean body's values, and then their change with each shape coefficient.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import torch
from jaxtyping import Bool, Float, Int, UInt8
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import written_whole

PEOPLE = "people.npz"
BODY = "body"  # the prefix of its mesh's arrays; a garment's is its kind and name, such as suit/male_worksuit01


class Mesh(NamedTuple):
    faces: Int[Tensor, "faces 3"]
    uv: Float[Tensor, "faces 3 2"]  # each corner's place in the texture, from its bottom left


class Body(NamedTuple):
    """The fields are the file's arrays."""

    mean: Float[Tensor, "V+B 3"]  # the vertices, and then the head of each bone
    basis: Float[Tensor, "K V+B 3"]
    shapes: Float[Tensor, "people K"]
    male: Bool[Tensor, " people"]
    weights: Float[Tensor, "V B"]  # how much each bone moves each vertex
    bones: list[str]  # MakeHuman's rig for CMU's recordings, parents first
    parents: Int[Tensor, " B"]  # -1 for the root
    landmark_names: list[str]
    landmarks: Float[Tensor, "landmarks V"]  # as sums of the vertices

    @property
    def vertices(self) -> Float[Tensor, "1+K V 3"]:
        return torch.cat([self.mean[None], self.basis])[:, : len(self.weights)]

    @property
    def heads(self) -> Float[Tensor, "1+K B 3"]:
        return torch.cat([self.mean[None, len(self.weights) :], self.basis[:, len(self.weights) :]])

    def head(self, bone: str) -> Float[Tensor, "1+K 3"]:
        return self.heads[:, self.bones.index(bone)]


class Garment(NamedTuple):
    """Each of its vertices is a sum of three of the body's, and an offset."""

    faces: Int[Tensor, "faces 3"]
    uv: Float[Tensor, "faces 3 2"]
    anchors: Int[Tensor, "vertices 3"]
    shares: Float[Tensor, "vertices 3"]
    offsets: Float[Tensor, "vertices 3"]
    hides: Bool[Tensor, " V"]  # the body's vertices that it covers
    texture: UInt8[Tensor, "S S 4"]


class Recordings(NamedTuple):
    poses: Float[Tensor, "poses segments 3"]  # each segment's turn from its parent, as a rotation vector
    segments: list[str]  # CMU's, parents first
    segment_parents: list[str]  # empty for the root
    directions: Float[Tensor, "segments 3"]  # where each points when it is not turned


class People(NamedTuple):
    body: Body
    mesh: Mesh
    skins: UInt8[Tensor, "skins S S 4"]
    garments: dict[str, Garment]
    recordings: Recordings


def read_people(path: Path) -> People:
    if not path.is_file():
        raise InputError(f"assets: {path} does not exist; name the folder that rstv assets wrote")
    try:
        with np.load(path) as file:
            return _people({name: _value(file[name]) for name in file})
    except KeyError as error:
        raise InputError(f"{path} lacks the array {error}; build it again with rstv assets") from None
    except (ValueError, TypeError, EOFError, BadZipFile):
        raise InputError(f"{path} is damaged; build it again with rstv assets") from None


def _value(array: np.ndarray) -> Tensor | list[str]:
    if array.dtype.kind == "U":
        return list(array.tolist())
    wide = {"f": np.float32, "i": np.int64}.get(array.dtype.kind, array.dtype)
    return torch.from_numpy(array.astype(wide))


def _people(arrays: Mapping[str, Tensor | list[str]]) -> People:
    def fields(kind: type, prefix: str = "") -> list:
        return [arrays[prefix + name] for name in kind._fields]  # type: ignore[attr-defined]

    garments = [name.removesuffix(".anchors") for name in arrays if name.endswith(".anchors")]
    return People(
        Body(*fields(Body)),
        Mesh(*fields(Mesh, f"{BODY}.")),
        torch.as_tensor(arrays["skins"]),
        {name: Garment(*fields(Garment, f"{name}.")) for name in garments},
        Recordings(*fields(Recordings)),
    )


def write_people(path: Path, people: People) -> None:
    meshes: dict[str, Mesh | Garment] = {BODY: people.mesh, **people.garments}
    arrays = {f"{mesh}.{name}": value for mesh, own in meshes.items() for name, value in own._asdict().items()}
    arrays |= people.body._asdict() | people.recordings._asdict() | {"skins": people.skins}
    with written_whole(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **{name: np.asarray(own) for name, own in arrays.items()})
