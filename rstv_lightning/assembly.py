"""From what the regressor answers to what the user gets."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.body_size import Stance, size_from_floor
from rstv_lightning.geometry.boxes import as_rectangles, root_of
from rstv_lightning.geometry.camera import Camera, virtual_camera
from rstv_lightning.geometry.timeline import interpolate, ticks
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.spec import ModelSpec

EVEN_ODDS = 0.025  # the expected error, in box sides, at which confidence is one half: about 50 mm for an adult


def assemble(
    spec: ModelSpec,
    runs: list[Float[Tensor, "ticks J values"]],
    times: Float[Tensor, " N"],
    boxes: Float[Tensor, "N 3"],
    camera: Camera,
    up: Sequence[float],
    size: float | None,
) -> Prediction:
    """Bring each run's poses back to the video's own frames, the real camera's axes and the body's size.

    `boxes` is NaN between the runs. `size` is the body's over the mean training body's, if it is known.
    """
    tracked = boxes[:, 0].isfinite()
    rows = tracked.nonzero()[:, 0]
    values, root = torch.full((len(times), len(spec.joints), 4), torch.nan), torch.full((len(times), 3), torch.nan)
    if runs:
        for poses, run in zip(runs, rows.tensor_split((rows.diff() > 1).nonzero()[:, 0] + 1), strict=True):
            values[run, :, : poses.shape[-1]] = interpolate(poses, ticks(times[run], spec.frame_rate), times[run])
        root[rows] = root_of(boxes[rows], spec.span, camera)
    joints = values[..., :3] @ virtual_camera(root).mT if spec.virtual_camera else values[..., :3]
    sizes = torch.full((len(times),), size or 1.0)
    if size is None and spec.height:
        stance = Stance(spec.height, spec.foot_level)
        sizes[rows] = size_from_floor((root[:, None] + joints)[rows], camera, up, stance)
    confidence = 1 / (1 + values[..., 3] / (EVEN_ODDS * spec.span))
    return Prediction(
        joints=(sizes[:, None, None] * joints).numpy(),
        root=(sizes[:, None] * root).numpy(),
        boxes=as_rectangles(boxes).numpy(),
        tracked=tracked.numpy(),
        time=times.numpy(),
        joint_names=np.array([name for name, _ in spec.joints]),
        confidence=confidence.numpy() if spec.regressor.name == "temporal" else None,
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
