"""From what the regressor answers to what the user gets."""

from collections.abc import Sequence

import numpy as np
import torch

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.body_size import FloorSize, Stance
from rstv_lightning.geometry.boxes import as_rectangles, root_of
from rstv_lightning.geometry.camera import Camera, virtual_camera
from rstv_lightning.inference.records import Posed
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.spec import ModelSpec

EVEN_ODDS = 0.025  # the expected error, in box sides, at which confidence is one half: about 50 mm for an adult


class Assembly:
    """Brings one person's poses to the real camera's axes and their body's size. Call it with their records in order.

    `size` is the body's over the mean training body's, if it is known.
    """

    def __init__(self, spec: ModelSpec, camera: Camera, up: Sequence[float], size: float | None = None) -> None:
        self.spec = spec
        self.camera = camera
        self.size = size or 1.0
        self.floor = FloorSize(camera, up, Stance(spec.height, spec.foot_level)) if spec.height and not size else None
        self.names = np.array([name for name, _ in spec.joints])

    def __call__(self, record: Posed) -> Prediction:
        tracked = record.boxes[:, 0].isfinite()
        root = torch.full_like(record.boxes, torch.nan)
        joints = record.poses[..., :3]
        if tracked.all():  # a record is of one tracklet, or of none
            root = root_of(record.boxes, self.spec.span, self.camera)
            if self.spec.virtual_camera:
                joints = joints @ virtual_camera(root).mT
            sizes = self.floor(root[:, None] + joints) if self.floor else torch.full((len(root),), self.size)
            root = sizes[:, None] * root
            joints = sizes[:, None, None] * joints
        confidence = None
        if record.poses.shape[-1] > 3:
            confidence = (1 / (1 + record.poses[..., 3] / (EVEN_ODDS * self.spec.span))).numpy()
        return Prediction(
            joints=joints.numpy(),
            root=root.numpy(),
            boxes=as_rectangles(record.boxes).numpy(),
            tracked=tracked.numpy(),
            time=record.times.numpy(),
            joint_names=self.names,
            confidence=confidence,
        )


def size_for(spec: ModelSpec, height: float | None) -> float | None:
    """A body of this height in mm, over the mean training body."""
    if height is None:
        return None
    if spec.height is None:
        raise InputError("this model does not know how tall its training bodies were; leave the height out")
    if not 0.2 < height / spec.height < 5:
        raise InputError(f"a height of {height:g} is far from the model's {spec.height:.0f}; give it in mm")
    return height / spec.height
