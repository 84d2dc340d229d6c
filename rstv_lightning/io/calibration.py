"""Anipose, Pose2Sim and Caliscope calibration files, and ones that give only a lens."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import tomlkit
import torch
from jaxtyping import Float
from kornia.geometry import conversions
from pydantic import BaseModel, Field, FiniteFloat, ValidationError
from torch import Tensor

from rstv_lightning.errors import InputError, list_faults
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.files import read_text, write_text
from rstv_lightning.io.units import millimetres_per

Vector = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Pixels = Annotated[FiniteFloat, Field(ge=1)]

LENS_KEYS = {"name", "size", "matrix", "focal", "distortions", "fisheye"}
WIDEST = 0.15  # a focal length over the picture's longer side: a view of 147 degrees


class _Entry(BaseModel):
    size: tuple[Pixels, Pixels]  # Pose2Sim's converters write twice the principal point, which is not whole
    matrix: tuple[Vector, Vector, Vector] | None = None
    focal: FiniteFloat | None = Field(None, gt=0)  # pixels, in place of the matrix
    distortions: list[FiniteFloat] = [0.0] * 4
    rotation: Vector | tuple[Vector, Vector, Vector]  # world to camera: axis times angle, or a matrix
    translation: Vector
    fisheye: bool = False

    @property
    def whole_size(self) -> tuple[int, int]:
        return round(self.size[0]), round(self.size[1])


def _tables(path: Path) -> dict[str, dict[str, Any]]:
    try:
        document = tomllib.loads(read_text(path, "calibration"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"the calibration {path} is not valid TOML: {error}") from None
    tables = {key: table for key, table in document.items() if isinstance(table, dict) and key != "metadata"}
    inner = tables.get("cameras", {})
    if inner and all(isinstance(table, dict) for table in inner.values()):  # Caliscope's
        return {key: {"name": f"cam_{key}"} | table for key, table in inner.items() if not table.get("ignore")}
    return tables


def camera_names(path: Path) -> list[str]:
    """A TOML file of other settings has none."""
    return [str(table.get("name", key)) for key, table in _tables(path).items() if {"matrix", "focal"} & table.keys()]


def read_camera(path: Path, name: str | None, units: str | None) -> Camera:
    """The camera with this name or table heading, or the only one. `units` is that of its translation.

    A camera that is given only a lens is the origin of its world, and has the same axes.
    """
    tables = _tables(path)
    names = {key: str(table.get("name", key)) for key, table in tables.items()}
    wanted = (name or "").lower()
    matches = [key for key in tables if wanted in ("", names[key].lower())]
    matches = matches or [key for key in tables if key.lower() == wanted]
    if len(matches) != 1:
        fault = f"has no single camera '{name}'" if name else "does not hold exactly one camera"
        raise InputError(f"the calibration {path} {fault}; name one of: {', '.join(names.values())}")
    where = f"{path}, camera {names[matches[0]]}"
    return _camera(tables[matches[0]], units, where)


def _camera(table: dict[str, Any], units: str | None, where: str) -> Camera:
    # A misspelt key must not pass for one that was left out.
    is_lens = table.keys() <= LENS_KEYS
    try:
        entry = _Entry.model_validate(table | ({"rotation": (0, 0, 0), "translation": (0, 0, 0)} if is_lens else {}))
    except ValidationError as error:
        lens = f"; a lens alone has only {', '.join(sorted(LENS_KEYS))}" * ("translation" not in table and not is_lens)
        raise InputError(f"{where}: {list_faults(error)}{lens}") from None
    if "distortions" not in table and (unknown := table.keys() - LENS_KEYS - _Entry.model_fields.keys()):
        raise InputError(f"{where}: distortions is missing, and {', '.join(sorted(unknown))} is not a known key")
    if len(entry.distortions) not in ((4,) if entry.fisheye else (4, 5, 8, 12, 14)):
        raise InputError(f"{where}: distortions needs 4, 5, 8, 12 or 14 values in OpenCV's order (4 for a fisheye)")
    if units is None and any(entry.translation):
        raise InputError(f"{where}: its translation needs a unit; set calibration_units in dataset.yaml")
    distortion, rotation, translation = (
        torch.tensor(values, dtype=torch.float64) for values in (entry.distortions, entry.rotation, entry.translation)
    )
    if rotation.ndim == 1:
        rotation = conversions.axis_angle_to_rotation_matrix(rotation[None])[0]
    elif rotation.det() < 0 or not (rotation @ rotation.T).allclose(torch.eye(3).double(), atol=2e-3):
        raise InputError(f"{where}: rotation is not a rotation matrix; give one, or the axis times the angle")
    translation = translation * millimetres_per(units or "mm", where)
    camera = Camera(entry.whole_size, _matrix(entry, where), distortion, rotation, translation, entry.fisheye)
    return replace(camera, size_is_guessed=entry.size != entry.whole_size)


def _matrix(entry: _Entry, where: str) -> Float[Tensor, "3 3"]:
    if entry.matrix is None:
        if entry.focal is None:
            raise InputError(f"{where}: matrix is missing; give it, or the focal length in pixels as focal")
        return centred_lens(entry.whole_size, entry.focal, where).matrix
    if min(entry.matrix[0][0], entry.matrix[1][1]) <= 0 or entry.matrix[2] != (0, 0, 1):
        raise InputError(f"{where}: matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with positive fx and fy")
    return torch.tensor(entry.matrix, dtype=torch.float64)


def centred_lens(size: tuple[int, int], focal: float, where: str) -> Camera:
    """`focal` is in pixels. One in mm is refused."""
    if focal < WIDEST * max(size):
        raise InputError(
            f"{where}: focal is {focal:g}, too short for a picture of {size[0]}x{size[1]}; give it in pixels, "
            "as the lens's mm times the picture's width over the sensor's"
        )
    return Camera.assumed(size, focal / max(size))


def evident_units(path: Path, name: str | None) -> str:
    """A camera stands between about one metre and fifty from its world's origin."""
    distance = float(read_camera(path, name, "mm").translation.norm())
    if 50 <= distance < 800:
        raise InputError(f"the camera in {path} is {distance:.0f} from the origin, in no evident unit; give --units")
    return "m" if distance < 50 else "mm"


def write_cameras(path: Path, cameras: Mapping[str, Camera], units: str = "mm", note: str = "") -> None:
    tables = {
        f"cam_{index}": {
            "name": name,
            "size": camera.size,
            "matrix": camera.matrix.tolist(),
            "distortions": camera.distortion.tolist(),
            "rotation": conversions.rotation_matrix_to_axis_angle(camera.rotation).tolist(),
            "translation": (camera.translation / millimetres_per(units, "units")).tolist(),
            "fisheye": camera.fisheye,
        }
        for index, (name, camera) in enumerate(cameras.items())
    }
    comments = "".join(f"# {line}\n" for line in note.splitlines())
    write_text(path, comments + tomlkit.dumps(tables))
