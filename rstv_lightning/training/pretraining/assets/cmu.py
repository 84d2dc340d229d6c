"""Poses from the CMU Graphics Lab Motion Capture Database: an ASF skeleton for each subject, and AMC recordings."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import read_text
from rstv_lightning.runtime.processes import forked_map
from rstv_lightning.training.pretraining.assets.people_file import Recordings
from rstv_lightning.training.pretraining.rendering.poses import DRIVERS

Z_UP = Rotation.from_euler("x", 90, degrees=True)  # from files that have y up
STRIDE = 4  # frames, of 120 a second; the first ones are often a T-pose or a glitch
NEW_POSE = 0.16  # radians, over all of these segments, by which a pose must differ from the last one kept
LARGE_SEGMENTS = ("lowerback", *(side + limb for side in "lr" for limb in ("femur", "tibia", "humerus", "radius")))
# The validation and test recordings of the rendered studio in docs/results.md, whose figures would otherwise flatter.
STUDIO_RECORDINGS = {
    2: (2, 3, 6),
    5: (11, 13, 20),
    9: (3, 6),
    14: (8, 9, 10, 14, 25, 26, 28, 30, 32),
    16: (2, 6, 7, 12, 14, 18, 20, 25, 29, 32, 39, 42, 44, 47),
    17: (10,),
    29: (3, 7),
    49: (1, 3, 12, 17),
    127: (2, 18, 19),
    135: (5, 9, 10),
}
LEFT_OUT = {f"{subject:02}_{take:02}" for subject, takes in STUDIO_RECORDINGS.items() for take in takes}


class Segment(NamedTuple):
    parent: str  # empty for the root
    direction: list[float]
    axes: Rotation  # about which its angles turn
    channels: list[str]  # such as rx, in the order of a recording's numbers


def read_cmu(folder: Path) -> Recordings:
    """Every recording under `folder`. That of 01_02.amc has the skeleton 01.asf."""
    files = {path.name.lower(): path for path in sorted(folder.rglob("[!.]*"))}
    takes = [path for name, path in files.items() if name.endswith(".amc") and path.stem not in LEFT_OUT]
    if not takes:
        raise InputError(f"--cmu: {folder} holds no recordings to train on; unpack CMU's ASF and AMC files there")
    names = {take: f"{take.stem.partition('_')[0].lower()}.asf" for take in takes}
    for take in (take for take in takes if names[take] not in files):
        raise InputError(f"{take} needs its subject's skeleton; put {names[take]} beside it")
    skeletons = {name: read_skeleton(files[name]) for name in set(names.values())}
    first = skeletons[names[takes[0]]]
    segments = [name for name in first if all(name in skeleton for skeleton in skeletons.values())]

    def poses(take: Path) -> np.ndarray:
        turns = read_recording(take, skeletons[names[take]])
        kept = _distinct(np.concatenate([turns[name] for name in LARGE_SEGMENTS], axis=1))
        return np.stack([turns[name][kept] for name in segments], axis=1).astype(np.float16)

    found = np.concatenate(forked_map(poses, takes, "Reading recordings"))
    if len(found) < 2:
        raise InputError(f"--cmu: nobody moves in the recordings in {folder}; add more of them")
    return Recordings(
        poses=torch.from_numpy(found),
        segments=segments,
        segment_parents=[first[name].parent for name in segments],
        directions=torch.from_numpy(Z_UP.apply([first[name].direction for name in segments])),
    )


def _lines(path: Path, role: str) -> list[list[str]]:
    lines = (line.partition("#")[0].split() for line in read_text(path, role).lower().splitlines())
    return [words for words in lines if words]


def read_skeleton(path: Path) -> dict[str, Segment]:
    """Parents first."""
    bones: list[dict[str, list[str]]] = []
    parents = {"root": ""}
    section = ""
    for key, *values in _lines(path, "skeleton"):
        if key.startswith(":"):
            section = key
        elif section == ":bonedata" and key == "begin":
            bones.append({})
        elif section == ":bonedata" and bones:
            bones[-1][key] = values
        elif section == ":hierarchy":
            parents |= dict.fromkeys(values, key)
        elif key == "angle" and values != ["deg"]:
            raise InputError(f"{path} does not give its angles in degrees, as CMU's skeletons do")
    segments = {"root": Segment("", [0, 0, 0], Rotation.identity(), ["tx", "ty", "tz", "rx", "ry", "rz"])}
    try:
        for bone in bones:
            [name] = bone["name"]
            axes = Rotation.from_euler("xyz", [float(angle) for angle in bone["axis"][:3]], degrees=True)
            segments[name] = Segment(parents[name], list(map(float, bone["direction"])), axes, bone.get("dof", []))
        if missing := sorted(set(DRIVERS.values()) - set(segments)):
            raise KeyError(missing[0])
        return {name: segments[name] for name in parents}
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is not one of CMU's skeletons ({error!r}); download it again") from None


def read_recording(path: Path, skeleton: dict[str, Segment]) -> dict[str, Float[np.ndarray, "frames 3"]]:
    """Each segment's turn from its parent, as a rotation vector with z up, in every `STRIDE`th frame."""
    rows: dict[str, list[list[str]]] = {name: [] for name in skeleton}
    for name, *values in _lines(path, "recording"):
        if name == ":radians":
            raise InputError(f"{path} does not give its angles in degrees, as CMU's recordings do")
        rows.get(name, []).append(values)
    count = len(rows["root"])
    turns = {}
    for name, segment in skeleton.items():
        angles = np.zeros((count, 3))[STRIDE::STRIDE]
        try:
            if not count or (segment.channels and len(rows[name]) != count):
                raise ValueError
            numbers = np.array(rows[name][STRIDE::STRIDE], float).reshape(len(angles), len(segment.channels))
            if not np.isfinite(numbers).all():
                raise ValueError
        except ValueError:
            raise InputError(f"{path} lacks numbers for {name} in some frames; download it again") from None
        for channel, column in zip(segment.channels, numbers.T, strict=True):
            if channel.startswith("r"):
                angles[:, "xyz".index(channel[1])] = column
        axes = Z_UP * segment.axes
        turns[name] = axes.apply(Rotation.from_euler("xyz", angles, degrees=True).as_rotvec())
    return turns


def _distinct(poses: Float[np.ndarray, "frames angles"]) -> list[int]:
    """So that standing still counts for little."""
    kept: list[int] = []
    for frame, pose in enumerate(poses):
        if not kept or np.linalg.norm(pose - poses[kept[-1]]) > NEW_POSE:
            kept.append(frame)
    return kept
