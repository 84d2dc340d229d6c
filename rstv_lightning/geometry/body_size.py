"""One camera cannot tell a small person from a far one. The floor can: feet rest on it.

Scaling a skeleton about the camera's centre leaves its picture unchanged, so exactly one scale puts its lowest joint
at the level where the training data has it.
"""

from bisect import insort
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.camera import Camera

CONTACT = 0.35  # the quantile of the lowest joint's level that counts as standing; it passes over flight
PLAUSIBLE = (0.82, 1.22)  # sizes over the usual one. Others are more likely to mean an origin that is off the floor
MEMORY = 1500  # frames


class Stance(NamedTuple):
    height: float  # mm: the mean body's highest joint when it stands
    foot_level: float | None  # mm: its lowest joint over the floor; None if the world's origin is not on the floor


def levels(points: Float[Tensor, "*N 3"], camera: Camera, up: Sequence[float]) -> Float[Tensor, "*N"]:
    """How far points in the camera's frame are above the world's origin, mm."""
    return (points - camera.translation.to(points)) @ (camera.rotation.to(points) @ points.new_tensor(up))


def measure_stance(joint_levels: Float[Tensor, "N J"], sizes: Float[Tensor, " N"]) -> Stance | None:
    """From the labels' `levels`, and each frame's body size over the mean. None if no frame has every joint."""
    whole = joint_levels.isfinite().all(1)
    if not whole.any():
        return None
    known = joint_levels[whole]
    lowest = joint_levels[whole].amin(1)
    top = known.median(0).values.argmax()
    upright = float(((known[:, top] - lowest) / sizes[whole]).quantile(0.85))
    foot = float(lowest.quantile(CONTACT))
    return Stance(upright + foot, foot) if -0.03 * upright < foot < 0.12 * upright else Stance(upright, None)


class FloorSize:
    """Called with consecutive frames' joints in the camera's frame, it gives the factor for each; 1 if unknown."""

    def __init__(self, camera: Camera, up: Sequence[float], stance: Stance) -> None:
        self.camera = camera
        self.up = up
        self.stance = stance
        self.lens = float(levels(torch.zeros(3), camera, up))
        self.recent: deque[float] = deque()
        self.ranked: list[float] = []
        self.usual = 1.0  # the factor that is expected
        self.known = False  # whether the last factor came from the floor

    def __call__(self, joints: Float[Tensor, "N J 3"]) -> Float[Tensor, " N"]:
        height, foot_level = self.stance
        if foot_level is None or self.lens - foot_level < height / 4:  # the floor is seen edge on
            return torch.ones(len(joints))
        each = (self.lens - foot_level) / (self.lens - levels(joints, self.camera, self.up).amin(1))
        return torch.tensor([self._settled(size) for size in each.tolist()])

    def _settled(self, size: float) -> float:
        """From this frame's size and those of earlier ones."""
        self.recent.append(size)
        insort(self.ranked, size)
        if len(self.recent) > MEMORY:
            self.ranked.remove(self.recent.popleft())
        settled = self.ranked[int(CONTACT * len(self.ranked))]
        self.known = PLAUSIBLE[0] < settled / self.usual < PLAUSIBLE[1]
        return settled if self.known else 1.0
