"""The frame that exported joints are in."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import up_to_y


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
