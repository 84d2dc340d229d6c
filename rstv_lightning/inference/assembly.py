"""From what the regressor answers to what the user gets."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.body_size import FloorSize, Stance
from rstv_lightning.geometry.boxes import as_rectangles, root_of
from rstv_lightning.geometry.camera import Camera, virtual_camera
from rstv_lightning.inference.records import Posed
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import nearest_axis
from rstv_lightning.spec import ModelSpec

EVEN_ODDS = 0.025  # the expected error, in box sides, at which confidence is one half: about 50 mm for an adult
UNMEASURED = 0.5  # the confidence of a joint that shows, from a regressor that does not estimate its errors
OUTSIDE = 0.05  # what remains of the confidence of a joint outside the picture


class Assembly:
    """Brings one person's poses to the real camera's axes and their body's size. Call it with their records in order.

    `size` is the body's over the mean training body's, if it is known.
    """

    def __init__(self, spec: ModelSpec, camera: Camera, up: Sequence[float] | None, size: float | None = None) -> None:
        self.spec = spec
        self.camera = camera
        self.up_axis = nearest_axis(up) if up else ""
        self.size = size or 1.0
        self.size_is_given = size is not None
        self.floor = None
        if spec.height and up and not size:
            self.floor = FloorSize(camera, up, Stance(spec.height, spec.foot_level))
        self.names = np.array([name for name, _ in spec.joints])

    @property
    def scale(self) -> float:
        """The body's size over the model's `height`."""
        return self.size

    def whole(self, records: Iterable[Posed]) -> Prediction:
        return Prediction.joined(map(self, records))

    def __call__(self, record: Posed) -> Prediction:
        root = torch.full_like(record.boxes, torch.nan)
        joints = record.poses[..., :3]
        if record.boxes.isfinite().all():  # a record is of one tracklet, or of none
            root = root_of(record.boxes, self.spec.span, self.camera)
            if self.spec.virtual_camera:
                joints = joints @ virtual_camera(root).mT
            sizes = self.floor(root[:, None] + joints) if self.floor else torch.full((len(root),), self.size)
            self.size = float(sizes[-1])
            root = sizes[:, None] * root
            joints = sizes[:, None, None] * joints
        if record.poses.shape[-1] > 3:
            confidence = confidence_of(record.poses[..., 3], self.spec.span)
        else:
            confidence = UNMEASURED + 0 * joints[..., 0]
        if record.visibility is not None:
            confidence = confidence * record.visibility
        return self.prediction(record, root, joints, confidence)

    def prediction(
        self,
        record: Posed,
        root: Float[Tensor, "N 3"],
        joints: Float[Tensor, "N J 3"],
        confidence: Float[Tensor, "N J"],
    ) -> Prediction:
        pixels = self.camera.project(root[:, None] + joints)
        return Prediction(
            joints=joints.numpy(),
            root=root.numpy(),
            boxes=as_rectangles(record.boxes).numpy(),
            tracked=record.boxes[:, 0].isfinite().numpy(),
            time=record.times.numpy(),
            joint_names=self.names,
            confidence=confidence.where(self.camera.shows(pixels), OUTSIDE * confidence).numpy(),
            pixels=pixels.numpy(),
            size_source="height" if self.size_is_given else "floor" if self.floor and self.floor.known else "mean body",
            height=self.spec.height and self.scale * self.spec.height,
            up=self.up_axis,
            rotation=self.camera.rotation.numpy(),
            translation=self.camera.translation.numpy(),
        )


def confidence_of(expected_errors: Float[Tensor, "*N"], span: float) -> Float[Tensor, "*N"]:
    return 1 / (1 + expected_errors / (EVEN_ODDS * span))


def expected_errors(confidence: Float[Tensor, "*N"], span: float) -> Float[Tensor, "*N"]:
    """The inverse of `confidence_of`."""
    return EVEN_ODDS * span * (1 / confidence - 1)


def size_for(spec: ModelSpec, height: float | None) -> float | None:
    """A body of this height in mm, over the mean training body."""
    if height is None:
        return None
    if spec.height is None:
        raise InputError("this model does not know how tall its training bodies were; leave the height out")
    if not 0.2 < height / spec.height < 5:
        raise InputError(f"a height of {height:g} is far from the model's {spec.height:.0f}; give it in mm")
    return height / spec.height
