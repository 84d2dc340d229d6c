"""Algorithm 1 of the paper: each frame starts from the last one's box and takes two coarse steps, then two fine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import UInt8
from torch import Tensor, nn

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import Regions, cut_region
from rstv_lightning.motion.shift_cnn import ShiftCNN, Sighting
from rstv_lightning.nn.graphs import Graph

ALGORITHM_1 = ("coarse", "coarse", "fine", "fine")
START_SIZES = (1.0, 1.35, 1.8)  # box sides to try, over a rough box's longer side: stretched, upright and crouched


@dataclass(frozen=True)
class Reach:
    """What one of the two networks sees and corrects, in box sides."""

    view: float  # the patch's side
    shift: float  # the largest shift in training
    scale: float  # the largest change of size in training, as a logarithm
    margin: float  # the region's side over the patch's: room for those shifts

    def cut(self, frame: Frame, box: Sequence[float], patch_size: int) -> Regions:
        """What training samples its shifted patches from."""
        u, v, side = box
        return cut_region(frame, (u, v, side * self.view), self.margin, round(1.2 * self.margin * patch_size))


REACH = {
    "coarse": Reach(view=1.1, shift=0.25, scale=0.4, margin=1.9),
    "fine": Reach(view=0.8, shift=0.06, scale=0.15, margin=1.35),
}


class Fix(NamedTuple):
    """Where the networks put the person."""

    box: Box
    presence: float  # the logit that someone is there
    last_step: float  # the last correction, as a share of the largest that its network was trained on


class Tracker(nn.Module):
    """The coarse and fine shift CNNs. With `skip_coarse`, a frame takes one fine step if that step is small."""

    def __init__(self, joints: int, patch_size: int, width: int, skip_coarse: bool) -> None:
        super().__init__()
        self.patch_size, self.skip_coarse = patch_size, skip_coarse
        self.networks = nn.ModuleDict({name: ShiftCNN(patch_size, width, joints) for name in REACH})
        self.blank = nn.Buffer(torch.zeros(1, 3, patch_size, patch_size), persistent=False)
        self.graphs: dict[str, Graph] = {}  # `sight` for each network, where a saved model brings it

    def sight(self, name: str, patch: UInt8[Tensor, "S S 3"]) -> Sighting:
        return self.networks[name](patch.to(self.blank.device)[None].permute(0, 3, 1, 2).float() / 255)

    def look(self, name: str, frame: Frame, box: Box) -> tuple[Regions, Sighting]:
        """One network's patch, cut at the whole pixels nearest to a box, and its answer."""
        u, v, side = box
        patch = cut_region(frame, (u, v, side * REACH[name].view), 1, self.patch_size)
        graph = self.graphs.get(name)
        return patch, Sighting(*graph(patch.pixels)) if graph else self.sight(name, patch.pixels)

    def step(self, name: str, frame: Frame, box: Box) -> Fix:
        """The box after one network's correction."""
        reach, (u, v, side), (patch, sighting) = REACH[name], box, self.look(name, frame, box)
        (x, y, width, height), (across, down, growth) = patch.placement.tolist(), sighting.shift.tolist()[0]
        from_box = (2 * across - x) / width, (2 * down - y) / height, growth - math.log(width * height / 4) / 2
        right, down, growth = (min(max(value, -0.5), 0.5) for value in from_box)
        right, down = reach.view * right, reach.view * down
        size = max(abs(right) / reach.shift, abs(down) / reach.shift, abs(growth) / reach.scale)
        return Fix((u + side * right, v + side * down, side * math.exp(growth)), sighting.presence.item(), size)

    def align(self, frame: Frame, box: Box, steps: Sequence[str] = ALGORITHM_1) -> Fix:
        """The box after each step in turn, with the mean of the two networks' last logits."""
        presence = {}
        for name in steps:
            box, presence[name], last_step = self.step(name, frame, box)
        return Fix(box, sum(presence.values()) / len(presence), last_step)

    def acquire(self, frame: Frame, rough_box: Sequence[float]) -> Fix:
        """Find the person in a rough box, whose size says little about theirs until the pose is known."""
        left, top, width, height = rough_box
        starts = [(left + width / 2, top + height / 2, size * max(width, height)) for size in START_SIZES]
        fixes = [self.align(frame, start, ("coarse",) * 2 + ALGORITHM_1) for start in starts]
        return max(fixes, key=lambda fix: fix.presence)
