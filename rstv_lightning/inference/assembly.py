"""From what the regressor answers to what the user gets, as soon as each frame's answer is known."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.body_size import FloorSize, Stance
from rstv_lightning.geometry.boxes import Box, as_rectangles, root_of
from rstv_lightning.geometry.camera import Camera, virtual_camera
from rstv_lightning.geometry.timeline import SNAP, interpolate
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.spec import ModelSpec

EVEN_ODDS = 0.025  # the expected error, in box sides, at which confidence is one half: about 50 mm for an adult

Timeline = deque[tuple[float, Box | None]]  # the seconds and box of each frame that has no row yet


class Assembly:
    """Brings poses back to the video's own frames, the real camera's axes and the body's size.

    `size` is the body's over the mean training body's, if it is known.
    """

    def __init__(self, spec: ModelSpec, camera: Camera, up: Sequence[float], size: float | None = None) -> None:
        self.spec, self.camera, self.size = spec, camera, size or 1.0
        self.floor = FloorSize(camera, up, Stance(spec.height, spec.foot_level)) if spec.height and not size else None
        self.names = np.array([name for name, _ in spec.joints])

    def rows(self, poses: Iterable[Float[Tensor, "ticks J values"] | None], timeline: Timeline) -> Iterator[Prediction]:
        """`poses` are chunks at the model's rate, with a None for each frame in which nobody was found."""
        for present, chunks in groupby(poses, lambda chunk: chunk is not None):
            if present:
                yield from self._run(chunks, timeline)  # type: ignore[arg-type]
            else:
                yield from (self._nobody(timeline.popleft()[0]) for _ in chunks)

    def _run(self, chunks: Iterable[Tensor], timeline: Timeline) -> Iterator[Prediction]:
        origin, rate, count, last = timeline[0][0], self.spec.frame_rate, 0, list[Tensor]()
        for chunk in chunks:
            poses, count = torch.cat([*last, chunk]), count + len(chunk)
            ticks = origin + torch.arange(count - len(poses), count, dtype=torch.float64) / rate
            yield from self._frames(timeline, float(ticks[-1]) + SNAP / rate, poses, ticks)
            last = [poses[-1:]]
        yield from self._frames(timeline, math.inf, poses, ticks)

    def _frames(self, timeline: Timeline, until: float, poses: Tensor, ticks: Tensor) -> Iterator[Prediction]:
        due = []
        while timeline and timeline[0][1] is not None and timeline[0][0] <= until:
            due.append(timeline.popleft())
        if not due:
            return
        times, boxes = torch.tensor([t for t, _ in due], dtype=torch.float64), torch.tensor([box for _, box in due])
        values, root = interpolate(poses, ticks, times), root_of(boxes, self.spec.span, self.camera)
        joints = values[..., :3] @ virtual_camera(root).mT if self.spec.virtual_camera else values[..., :3]
        sizes = self.floor(root[:, None] + joints) if self.floor else torch.full((len(due),), self.size)
        yield self._prediction(times, boxes, sizes[:, None] * root, sizes[:, None, None] * joints, values[..., -1])

    def _nobody(self, time: float) -> Prediction:
        unknown, times = torch.full((1, len(self.names), 3), torch.nan), torch.tensor([time], dtype=torch.float64)
        return self._prediction(times, unknown[:, 0], unknown[:, 0], unknown, unknown[..., 0])

    def _prediction(self, times: Tensor, boxes: Tensor, root: Tensor, joints: Tensor, errors: Tensor) -> Prediction:
        estimates_errors = self.spec.regressor.name == "temporal"
        return Prediction(
            joints=joints.numpy(),
            root=root.numpy(),
            boxes=as_rectangles(boxes).numpy(),
            tracked=boxes[:, 0].isfinite().numpy(),
            time=times.numpy(),
            joint_names=self.names,
            confidence=(1 / (1 + errors / (EVEN_ODDS * self.spec.span))).numpy() if estimates_errors else None,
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
