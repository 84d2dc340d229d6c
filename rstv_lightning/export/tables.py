"""Poses and angles as CSV and TRC files. Joints are absolute, so the skeleton travels as the person did."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from rstv_lightning.analysis.angles import Angles
from rstv_lightning.export.world import World
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.tables import write_table
from rstv_lightning.io.video import frame_rate


def write_csv(path: Path, prediction: Prediction, world: World) -> None:
    names = prediction.joint_names.tolist()
    header = ["frame", "time", "tracked", "units", "axes", *(f"{name}_{axis}" for name in names for axis in "xyz")]
    values = world.joints(prediction).reshape(len(prediction.time), -1)
    if prediction.confidence is not None:
        header = header + [f"{name}_confidence" for name in names]
        values = np.c_[values, prediction.confidence]
    axes = world.description
    rows = (
        [frame, round(float(time), 6), int(tracked), "mm", axes, *row.round(3).tolist()]
        for frame, (time, tracked, row) in enumerate(zip(prediction.time, prediction.tracked, values, strict=True))
    )
    write_table(path, chain([header], rows))


def write_angles(path: Path, times: Float[np.ndarray, " N"], angles: Angles) -> None:
    values = np.c_[times.round(6), np.stack(list(angles.values()), axis=1).round(2) + 0.0]  # which makes -0 plain 0
    write_table(path, chain([["time", *angles]], values.tolist()))


def write_trc(path: Path, prediction: Prediction, world: World, default_rate: float) -> None:
    """In mm. An untracked frame's markers are NaN, which OpenSim reads as missing."""
    count = len(prediction.time)
    names = ["_".join(name.split()) for name in prediction.joint_names]
    rate = frame_rate(prediction.time) or default_rate
    facts = {"DataRate": rate, "CameraRate": rate, "NumFrames": count, "NumMarkers": len(names), "Units": "mm"}
    facts |= {"OrigDataRate": rate, "OrigDataStartFrame": 1, "OrigNumFrames": count}
    head: list[list[Any]] = [
        ["PathFileType", 4, "(X/Y/Z)", path.name],
        list(facts),
        list(facts.values()),
        ["Frame#", "Time", *(cell for name in names for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number}" for number in range(1, len(names) + 1) for axis in "XYZ")],
        [],
    ]
    values = world.joints_for_trc(prediction).reshape(count, -1)
    rows = (
        [frame, f"{time:.6f}", *(f"{x:.3f}".replace("nan", "NaN") for x in row.tolist())]
        for frame, (time, row) in enumerate(zip(prediction.time, values, strict=True), 1)
    )
    write_table(path, chain(head, rows), "\t")
