"""The frame that exported joints are in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from rstv_lightning.datasets.folder.clip_list import read_clip_list
from rstv_lightning.datasets.folder.description import read_description, rotation_of
from rstv_lightning.datasets.folder.reader import pose_files
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.files import dataset_around
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector, nearest_axis, up_to_y
from rstv_lightning.spec import PoseFiles

Joints = Float[np.ndarray, "N J 3"]


@dataclass(frozen=True)
class World:
    """Where a camera stood. Without a calibration, the world is the camera's own frame, taken to be level."""

    camera: Camera
    up: str  # in the calibration's axes
    calibrated: bool
    pose_files: PoseFiles | None = None  # the lab's own, which exports are to overlay

    @property
    def description(self) -> str:
        if not self.calibrated:
            return "assumed camera (y down)"
        return f"{'calibration' if (self._axes == np.eye(3)).all() else 'pose files'} ({self._own_up} up)"

    def joints(self, prediction: Prediction) -> Joints:
        """In mm, in the axes of the lab's pose files, or else in the calibration's."""
        return prediction.in_world() @ self._axes

    def joints_y_up(self, prediction: Prediction) -> Joints:
        """The same origin and floor, turned as OpenSim and BVH expect."""
        return self.joints(prediction) @ up_to_y(self._own_up).T

    def joints_for_trc(self, prediction: Prediction) -> Joints:
        """y is up, unless the lab's own TRC files have it otherwise."""
        has_own = self.pose_files and self.pose_files.format == "trc"
        return self.joints(prediction) if has_own else self.joints_y_up(prediction)

    @property
    def _axes(self) -> Float[np.ndarray, "3 3"]:
        return rotation_of(self.pose_files.axes).numpy() if self.pose_files else np.eye(3)

    @property
    def _own_up(self) -> str:
        return nearest_axis(axis_vector(self.up, "up") @ self._axes)


def pose_files_for(calibration: Path, axes: tuple[str, str, str] | None) -> PoseFiles | None:
    """Those with the `axes` that the user names, or those of the dataset that the calibration lies in."""
    if axes:
        rotation_of(axes)
        return PoseFiles(axes=axes, format="trc")
    if dataset := dataset_around(calibration):
        return pose_files(read_description(dataset / "dataset.yaml"), read_clip_list(dataset / "clips.csv", Problems()))
    return None
