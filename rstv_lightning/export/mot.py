"""A motion file for OpenSim, with the coordinates of its full-body model (Rajagopal et al., IEEE TBME 2016)."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from rstv_lightning.analysis import segments
from rstv_lightning.analysis.angles import joint_angles
from rstv_lightning.analysis.movement import SIDES, Movement
from rstv_lightning.geometry.rotations import Rotations, cardan, steady
from rstv_lightning.io.tables import write_table

PELVIS_ORIGIN = (56.0, 78.0, 0.0)  # mm from the middle of that model's hips
HINGES = {"knee_angle": "knee_flexion", "ankle_angle": "ankle_flexion", "elbow_flex": "elbow_flexion"}

Coordinates = dict[str, Float[np.ndarray, " N"]]


def write_mot(path: Path, movement: Movement) -> None:
    """OpenSim cannot play or filter a gap, so only whole rows are written."""
    columns = {"time": movement.times} | coordinates(movement)
    values = np.stack(list(columns.values()), axis=1)
    values = values[np.isfinite(values).all(1)]
    head = [
        "Coordinates",
        "version=1",
        f"nRows={len(values)}",
        f"nColumns={len(columns)}",
        "inDegrees=yes",
        "endheader",
    ]
    rows: list[list[Any]] = [[line] for line in head] + [list(columns)]
    write_table(path, chain(rows, ([f"{value:.6f}" for value in row] for row in values.tolist())), "\t")


def coordinates(movement: Movement) -> Coordinates:
    """Degrees and metres, for those that the skeleton supports. Every ball joint turns about z, then x, then y."""
    pelvis = segments.pelvis_axes(movement)
    trunk = segments.trunk_axes(movement)
    angles = joint_angles(movement)
    origin = (movement.between("hip") + pelvis @ PELVIS_ORIGIN) / 1000
    found = _ball("pelvis_tilt pelvis_list pelvis_rotation", pelvis)
    found |= dict(zip(("pelvis_tx", "pelvis_ty", "pelvis_tz"), origin.T, strict=True))
    found |= _ball("lumbar_extension lumbar_bending lumbar_rotation", pelvis.mT @ trunk)
    for side, sign in SIDES.items():
        own = _ball(
            "hip_flexion hip_adduction hip_rotation", pelvis.mT @ segments.leg(movement, side, pelvis).upper, sign
        )
        own |= _ball("arm_flex arm_add arm_rot", trunk.mT @ segments.arm(movement, side, trunk).upper, sign)
        own |= {name: angles[f"{side}_{ours}"] for name, ours in HINGES.items() if f"{side}_{ours}" in angles}
        found |= {f"{name}_{side[0]}": values for name, values in own.items()}
    return {name: values for name, values in found.items() if np.isfinite(values).any()}


def _ball(names: str, turns: Rotations, sign: int = 1) -> Coordinates:
    """The left side's second and third axes are mirrored."""
    return dict(zip(names.split(), (steady(cardan(turns, "zxy")) * [1, sign, sign]).T, strict=True))
