"""Poses as files for other tools. Joints are absolute, so the skeleton travels as the person did."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.tables import write_table
from rstv_lightning.io.units import up_to_y
from rstv_lightning.io.video import frame_rate


@dataclass(frozen=True)
class World:
    """Where a camera stood. Without a calibration, the world is the camera's own frame, taken to be level."""

    camera: Camera
    up: str
    calibrated: bool

    def joints(self, prediction: Prediction) -> Float[np.ndarray, "N J 3"]:
        """In mm, in the calibration's own axes."""
        points = prediction.root[:, None].astype(np.float64) + prediction.joints
        return (points - self.camera.translation.numpy()) @ self.camera.rotation.numpy()

    def joints_y_up(self, prediction: Prediction) -> Float[np.ndarray, "N J 3"]:
        """The same origin and floor, turned as OpenSim and BVH expect."""
        return self.joints(prediction) @ up_to_y(self.up).T


def write_csv(path: Path, prediction: Prediction, world: World) -> None:
    names = prediction.joint_names.tolist()
    header = ["frame", "time", "tracked", "units", "axes", *(f"{name}_{axis}" for name in names for axis in "xyz")]
    values = world.joints(prediction).reshape(len(prediction.time), -1)
    if prediction.confidence is not None:
        header, values = header + [f"{name}_confidence" for name in names], np.c_[values, prediction.confidence]
    axes = f"calibration ({world.up} up)" if world.calibrated else "assumed camera (y down)"
    rows = (
        [frame, round(float(time), 6), int(tracked), "mm", axes, *row.round(3).tolist()]
        for frame, (time, tracked, row) in enumerate(zip(prediction.time, prediction.tracked, values, strict=True))
    )
    write_table(path, chain([header], rows))


def write_trc(path: Path, prediction: Prediction, world: World, default_rate: float) -> None:
    """For OpenSim: y up, in mm. An untracked frame's markers are NaN, which it reads as missing."""
    count, names = len(prediction.time), ["_".join(name.split()) for name in prediction.joint_names]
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
    values = world.joints_y_up(prediction).reshape(count, -1)
    rows = (
        [frame, f"{time:.6f}", *(f"{x:.3f}".replace("nan", "NaN") for x in row.tolist())]
        for frame, (time, row) in enumerate(zip(prediction.time, values, strict=True), 1)
    )
    write_table(path, chain(head, rows), "\t")
