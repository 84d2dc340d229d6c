"""Algorithm 1 of the paper: each frame starts from the last one's box and takes two coarse steps, then two fine."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.geometry.boxes import shift_between, shifted
from rstv_lightning.io.video import Frame, Image
from rstv_lightning.motion.crops import Regions, cut_region, sample_crops
from rstv_lightning.motion.shift_cnn import ShiftCNN

Box = Float[Tensor, "3"]  # u, v, side in pixels, on the CPU
Locator = Callable[[Frame], Box | None]  # called with each frame in turn; None where nobody is found

ALGORITHM_1 = ("coarse", "coarse", "fine", "fine")
START_SIZES = (1.0, 1.35, 1.8)  # box sides to try, over a rough box's longer side: stretched, upright and crouched
LOCKED = (0.03, 0.03, 0.08)  # after a fine step smaller than this, coarse steps have nothing to add
SIZE_LAG = 0.08  # seconds over which the box's size is averaged
SMALLEST_SIDE = 8.0  # pixels


@dataclass(frozen=True)
class Reach:
    """What one of the two networks sees and corrects, in box sides."""

    view: float  # the patch's side
    shift: float  # the largest shift in training
    scale: float  # the largest change of size in training, as a logarithm
    margin: float  # the region's side over the patch's: room for those shifts

    def cut(self, image: Image, box: Sequence[float], patch_size: int) -> Regions:
        u, v, side = box
        return cut_region(image, (u, v, side * self.view), self.margin, round(1.2 * self.margin * patch_size))


REACH = {
    "coarse": Reach(view=1.1, shift=0.25, scale=0.4, margin=1.9),
    "fine": Reach(view=0.8, shift=0.06, scale=0.15, margin=1.35),
}


class Tracker(nn.Module):
    """The coarse and fine shift CNNs. With `skip_coarse`, a frame takes one fine step if that step is small."""

    def __init__(self, joints: int, patch_size: int, width: int, skip_coarse: bool) -> None:
        super().__init__()
        self.patch_size, self.skip_coarse = patch_size, skip_coarse
        self.networks = nn.ModuleDict({name: ShiftCNN(patch_size, width, joints) for name in REACH})

    def follow(self, rough_box: Sequence[float]) -> Locator:
        """Track from a rough box around the person in the first frame: left, top, width and height in pixels."""
        return _Track(self, rough_box).locate

    def step(self, name: str, image: Image, box: Box) -> tuple[Box, float]:
        """The box after one network's correction, and the logit that someone was in the patch."""
        reach, network = REACH[name], self.networks[name]
        region = Regions.stack([reach.cut(image, box.tolist(), self.patch_size)]).to(next(network.parameters()).device)
        sighting = network(sample_crops(region, self.patch_size))
        shift = sighting.shift[0].cpu().clamp(-0.5, 0.5) * torch.tensor([reach.view, reach.view, 1])
        return shifted(box, shift), float(sighting.presence)

    def align(self, image: Image, box: Box, steps: Sequence[str] = ALGORITHM_1) -> tuple[Box, float]:
        """The box after each step in turn, and the mean of the two networks' last logits."""
        presence = {}
        for name in steps:
            box, presence[name] = self.step(name, image, box)
        return box, sum(presence.values()) / len(presence)

    def acquire(self, image: Image, rough_box: Sequence[float]) -> tuple[Box, float]:
        """Find the person in a rough box, whose size says little about theirs until the pose is known."""
        left, top, width, height = rough_box
        starts = [torch.tensor([left + width / 2, top + height / 2, size * max(width, height)]) for size in START_SIZES]
        return max((self.align(image, start, ("coarse",) * 2 + ALGORITHM_1) for start in starts), key=lambda x: x[1])


class _Track:
    """One person through one video. A lost person is looked for where they were last seen."""

    def __init__(self, tracker: Tracker, rough_box: Sequence[float]) -> None:
        self.tracker, self.rough_box = tracker, rough_box
        self.box: Box | None = None
        self.time = 0.0
        self.velocity = torch.zeros(3)  # of the centre, in pixels a second
        self.held = False

    def locate(self, frame: Frame) -> Box | None:
        box, presence = self._search(frame)
        u, v, side = box.tolist()
        width, height = frame.size
        near = -side / 4 < u < width + side / 4 and -side / 4 < v < height + side / 4
        if not (presence > 0 and near and SMALLEST_SIDE < side < 8 * max(width, height)):
            self.held, self.velocity = False, torch.zeros(3)
            return None
        if self.held and self.box is not None:
            elapsed = frame.time - self.time
            self.velocity[:2] = self.velocity[:2].lerp((box - self.box)[:2] / elapsed, 0.5)
            box[2] = box[2].lerp(self.box[2], math.exp(-elapsed / SIZE_LAG))
        self.box, self.time, self.held = box, frame.time, True
        return box

    def _search(self, frame: Frame) -> tuple[Box, float]:
        if self.box is None:
            return self.tracker.acquire(frame.image, self.rough_box)
        if self.tracker.skip_coarse and self.held:
            expected = self.box + self.velocity * (frame.time - self.time)
            box, presence = self.tracker.step("fine", frame.image, expected)
            if presence > 0 and (shift_between(expected, box).abs() < torch.tensor(LOCKED)).all():
                return box, presence
        return self.tracker.align(frame.image, self.box)
