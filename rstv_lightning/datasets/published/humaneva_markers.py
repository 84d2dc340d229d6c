"""HumanEva's 15 joints, which its files do not hold, from Vicon's markers, as its release 1.1 toolkit defines them."""

import re
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from rstv_lightning.datasets.published.common import HUMAN_15, reading
from rstv_lightning.errors import InputError
from rstv_lightning.io.poses import read_poses

_SIDED = "SHO UPA ELB FRM FRA WRA WRB FIN ASI PSI THI KNE TIB ANK HEE TOE FHD BHD"
REAL_MARKERS = {"C7", "T10", "CLAV", "STRN", "RBAK", *(side + name for side in "LR" for name in _SIDED.split())}
PELVIS_SETBACK = 50.0  # mm
HEAD_LENGTH = 316.103  # mm


class _Markers:
    def __init__(self, path: Path, download: str) -> None:
        with reading(path, download):
            self.path = path
            self.recording = read_poses(path, "mm")

    def __getitem__(self, name: str) -> Float[Tensor, "N 3"]:
        if name not in self.recording.names:
            raise InputError(f"{self.path} has no marker {name}; is it one of HumanEva-I's files?")
        return self.recording.points[:, self.recording.names.index(name)]

    def axes(self, segment: str) -> tuple[Tensor, Tensor]:
        """A segment's unit x and z."""
        x, z = (normalize(self[segment + end] - self[segment + "O"], dim=1) for end in "AP")
        return x, z

    def distance(self, first: str, second: str) -> Float[Tensor, "N 1"]:
        return (self[first] - self[second]).norm(dim=1, keepdim=True)


def joints_from_markers(trial: Path, subject: str, download: str) -> Float[Tensor, "N 15 3"]:
    """World mm for each row of the trial's C3D file; NaN wherever a real marker is missing."""
    markers = _Markers(trial, download)
    static = _Markers(trial.with_name("Static.c3d"), download)
    x, z = markers.axes("PEL")
    trunk = markers.distance("TRXO", "PELO")
    lean = torch.atan2((static.distance("LSHO", "RSHO").nanmean() / 2 - 7) / 2, trunk)
    pelvis = markers["PELO"] - PELVIS_SETBACK * x
    joints = {
        "pelvis": pelvis,
        "neck": (pelvis + trunk * (lean.cos() * z - lean.sin() * x) + markers["TRXO"]) / 2,
        "head_top": markers["TRXO"] + HEAD_LENGTH * markers.axes("HED")[1],
    }
    for side, letter in (("left", "L"), ("right", "R")):
        with reading(path := trial.with_name(f"{subject}.mp"), download):
            offset = float(dict(re.findall(r"\$(\w+)\s*=\s*(\S+)", path.read_text()))[f"{letter}ShoulderOffset"])
        joints |= {f"{side}_{name}": point for name, point in _limbs(markers, letter, offset).items()}
    poses = torch.stack([joints[name] for name in HUMAN_15.names], dim=1)
    real = torch.stack([markers[name] for name in REAL_MARKERS.intersection(markers.recording.names)], dim=1)
    poses[real.isnan().flatten(1).any(1)] = torch.nan

    # In S3's walk the head often collapses onto the chest, in frames that pass that test.
    head = HUMAN_15.names.index("head_top")
    neck = HUMAN_15.names.index("neck")
    height = ((poses[:, head] - poses[:, neck]) * z).sum(1)
    poses[height < 0.3 * height.nanquantile(0.9), head] = torch.nan
    return poses


def _limbs(markers: _Markers, side: str, shoulder_offset: float) -> dict[str, Float[Tensor, "N 3"]]:
    hip, knee, ankle, shoulder, elbow, wrist = (side + name for name in ("FEP", "FEO", "TIO", "CLO", "HUO", "RAO"))
    upper_arm = markers.distance(shoulder, elbow)
    tilt = torch.atan2(torch.tensor(shoulder_offset / 2), upper_arm)
    upper_x, upper_z = markers.axes(side + "HU")
    lower_x, lower_z = markers.axes(side + "RA")
    first = markers[shoulder] - upper_arm * (tilt.cos() * upper_z + tilt.sin() * upper_x)
    second = first + markers[elbow] - markers[shoulder] + upper_arm * upper_z
    return {
        "hip": markers[hip],
        "knee": (markers[hip] - markers.distance(hip, knee) * markers.axes(side + "FE")[1] + markers[knee]) / 2,
        "ankle": markers[knee] - markers.distance(knee, ankle) * markers.axes(side + "TI")[1],
        "shoulder": markers[shoulder],
        "elbow": (first + second) / 2,
        "wrist": second - markers.distance(elbow, wrist) * (tilt.cos() * lower_z - tilt.sin() * lower_x),
    }
