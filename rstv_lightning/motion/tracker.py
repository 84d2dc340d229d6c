"""Algorithm 1 of the paper: each frame starts from the last one's box and takes two coarse steps, then two fine.

Every step takes N boxes, each with its own frame, so they may be of any people in any videos.
"""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int, UInt8
from torch import Tensor, nn

from rstv_lightning.geometry.boxes import Box, from_rectangles, outline_fit, shifted
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import cut_regions
from rstv_lightning.motion.shift_cnn import ShiftCNN, ShiftEstimate
from rstv_lightning.nn.folding import folded, trial_input
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.runtime.route import Runner

ALGORITHM_1 = ("coarse", "coarse", "fine", "fine")
START_SIZES = (1.0, 1.35, 1.8)  # box sides to try, over a rough box's longer side: stretched, upright and crouched
RIVAL_FIT = 0.6  # of the best fit to a rough box, below which a start has slid off to someone else
LOCKED = 0.5  # after a fine step smaller than this, coarse steps have nothing to add
SLIGHT = 0.15  # ... and after one smaller than this, another has little
CPU_BATCH = 32  # patches whose grids stay in a core's cache
LARGEST_SHIFT = 0.5  # in patch sides, and as a logarithm of size

Boxes = Float[Tensor, "N 3"]  # u, v and side in pixels


class PatchGeometry(NamedTuple):
    """What one of the two networks sees and corrects, in box sides."""

    view: float  # the patch's side
    shift: float  # the largest shift in training
    scale: float  # the largest change of size in training, as a logarithm
    margin: float  # the side of the region that training cuts patches from, over the patch's


PATCHES = {
    "coarse": PatchGeometry(view=1.1, shift=0.25, scale=0.4, margin=1.9),
    "fine": PatchGeometry(view=0.8, shift=0.06, scale=0.15, margin=1.35),
}


@cache
def _limits(name: str, device: torch.device) -> tuple[Float[Tensor, "3"], ...]:
    """The least and the greatest shift that a step may take, and the greatest that its network was trained on."""
    geometry = PATCHES[name]
    most = LARGEST_SHIFT * torch.tensor([geometry.view, geometry.view, 1], dtype=torch.float64, device=device)
    return -most, most, most.new_tensor([geometry.shift, geometry.shift, geometry.scale])


class Patches(NamedTuple):
    """A network answers from its patch, which lies up to half a pixel from the box and has another side.

    The box's own shift is `offset + gain * answer`.
    """

    pixels: UInt8[Tensor, "N S S 3"]
    gain: Float[Tensor, "N 3"]
    offset: Float[Tensor, "N 3"]


class Detections(NamedTuple):
    """Where the networks put some people."""

    boxes: Boxes
    presence: Float[Tensor, " N"]  # the logit that someone is there
    last_step: Float[Tensor, " N"]  # the last correction, as a share of the largest that its network was trained on
    patches: UInt8[Tensor, "N S S 3"]  # what that network saw
    landmarks: Float[Tensor, "N J values"]  # and the joints, in its own terms
    given: Boxes  # around which the patches were cut

    def rows(self) -> list["Detections"]:
        count = len(self.boxes)
        return [self] if count == 1 else list(map(Detections, *(field[:, None].unbind() for field in self)))

    def at(self, rows: Int[Tensor, " rows"] | Bool[Tensor, " N"] | slice) -> "Detections":
        return Detections(*(field[rows] for field in self))

    def replaced(self, rows: Int[Tensor, " rows"], others: "Detections") -> "Detections":
        return Detections(*(field.index_copy(0, rows, other) for field, other in zip(self, others, strict=True)))

    def best_of_each(self, tries: int, scores: Float[Tensor, " N"]) -> "Detections":
        """From every `tries` consecutive rows, the one that scores highest."""
        best = scores.view(-1, tries).argmax(1)
        return self.at(best + tries * torch.arange(len(best)))


def starting_boxes(rough_boxes: Float[Tensor, "N 4"], sizes: Sequence[float]) -> Float[Tensor, "N*sizes 3"]:
    """For each rough box in turn, a box of each size over its longer side."""
    factors = rough_boxes.new_tensor([[1, 1, size] for size in sizes])
    return (from_rectangles(rough_boxes)[:, None] * factors).flatten(0, 1)


class Tracker(nn.Module):
    """The coarse and fine shift CNNs. With `skip_coarse`, a frame takes one fine step if that step is small."""

    def __init__(self, joints: int, patch_size: int, width: int, skip_coarse: bool) -> None:
        super().__init__()
        self.patch_size = patch_size
        self.skip_coarse = skip_coarse
        self.networks = nn.ModuleDict({name: ShiftCNN(patch_size, width, joints) for name in PATCHES})
        self.anchor = nn.Buffer(torch.zeros(()), persistent=False)  # only tells the device

    @property
    def device(self) -> torch.device:
        return self.anchor.device

    def cut(self, name: str, frames: Sequence[Frame], boxes: Boxes) -> Patches:
        """One network's patches, each cut at the whole pixels nearest to its box."""
        view = PATCHES[name].view
        squares = [(u, v, view * side) for u, v, side in boxes.tolist()]
        regions = cut_regions(frames, squares, 1, self.patch_size)
        placements = regions.placement.tolist()
        gain = [(2 * view / width, 2 * view / height, 1) for _, _, width, height in placements]
        offset = [(-view * x / w, -view * y / h, -math.log(w * h / 4) / 2) for x, y, w, h in placements]
        return Patches(regions.pixels, *map(torch.from_numpy, np.array([gain, offset])))

    def estimate(self, name: str, patches: UInt8[Tensor, "N S S 3"]) -> ShiftEstimate:
        return self.networks[name](patches.to(self.device).permute(0, 3, 1, 2).float() / 255)

    def scan(self, patches: Float[Tensor, "N 3 S S"]) -> ShiftEstimate:
        """The coarse network's answers for many patches, which are RGB from 0 to 1."""
        parts = patches.to(self.device).split(CPU_BATCH)
        return ShiftEstimate(*(torch.cat(own).cpu() for own in zip(*map(self.networks["coarse"], parts), strict=True)))

    def step(self, name: str, patches: Patches, boxes: Boxes) -> Detections:
        """The boxes after one network's correction. It reads no value, so a GPU never waits in it."""
        estimate = self.estimate(name, patches.pixels)
        least, most, trained = _limits(name, boxes.device)
        shift = torch.addcmul(patches.offset, patches.gain, estimate.shift.to(boxes.device)).clamp(least, most)
        size = torch.linalg.vector_norm(shift / trained, math.inf, dim=1)
        return Detections(
            shifted(boxes, shift),
            estimate.presence.to(boxes.device),
            size,
            patches.pixels,
            estimate.landmarks.to(boxes.device),
            boxes,
        )

    def align(self, frames: Sequence[Frame], boxes: Boxes, steps: Sequence[str] = ALGORITHM_1) -> Detections:
        """The boxes after each step in turn, with the mean of the two networks' last logits."""
        presence = {}
        for name in steps:
            found = self.step(name, self.cut(name, frames, boxes), boxes)
            boxes = found.boxes
            presence[name] = found.presence
        return found._replace(presence=torch.stack(list(presence.values())).mean(0))

    def scout(self, frames: Sequence[Frame], boxes: Boxes) -> Detections:
        """The quickest way to people who may be far from their boxes."""
        return self.align(frames, boxes, ("coarse", "fine"))._replace(given=boxes)

    def follow(self, frames: Sequence[Frame], last: Boxes, expected: Boxes) -> Detections:
        """People who were at `last` a frame ago, and whose speed puts them at `expected`."""
        if not self.skip_coarse:
            return self.align(frames, last)
        found = self.step("fine", self.cut("fine", frames, expected), expected)
        answers = zip(found.presence.tolist(), found.last_step.tolist(), strict=True)
        unsure = [row for row, (presence, size) in enumerate(answers) if not (presence > 0 and size < LOCKED)]
        if not unsure:
            return found
        return found.replaced(torch.tensor(unsure), self.align([frames[row] for row in unsure], last[unsure]))

    def follow_plan(self, frames: Sequence[Frame], last: Boxes, planned: Boxes, mirrored: Sequence[bool]) -> Detections:
        """The same for boxes that were planned ahead. Those are further off, so more than a slight step is repeated.

        A tracker that gains by it looks at the mirror image of those marked in `mirrored`.
        """
        found = self.follow(frames, last, planned)
        if len(rows := ((found.last_step > SLIGHT) & (found.presence > 0)).nonzero()[:, 0]):
            again = self.align([frames[row] for row in rows], found.boxes[rows], ["fine"])
            found = found.replaced(rows, again._replace(presence=found.presence[rows]))
        return found

    def acquire(self, frame: Frame, rough_boxes: Float[Tensor, "N 4"]) -> Detections:
        """The person in each rough box, whose size says little about theirs until the pose is known."""
        starts = starting_boxes(rough_boxes, START_SIZES)
        found = self.align([frame] * len(starts), starts, ("coarse", "coarse", *ALGORITHM_1))
        fit = self.box_fit(found, frame, rough_boxes.repeat_interleave(len(START_SIZES), 0)).view(len(rough_boxes), -1)
        inside = ((fit > 0) & (fit >= RIVAL_FIT * fit.amax(1, keepdim=True))).flatten()
        found = found._replace(presence=found.presence.where(inside, -math.inf))
        return found.best_of_each(len(START_SIZES), found.presence)

    def box_fit(self, found: Detections, frame: Frame, rough_boxes: Float[Tensor, "N 4"]) -> Float[Tensor, " N"]:
        """From 1 for someone who fills their rough box, to 0 for nobody, or someone who is mostly outside it."""
        points = found.given[:, None, :2] + PATCHES["fine"].view * found.given[:, None, 2:] * found.landmarks
        return (found.presence > 0) * outline_fit(points, frame.size, rough_boxes)

    def prominence(self, frame: Frame, found: Detections) -> Float[Tensor, " N"]:
        """Greatest for the person who is followed when none is chosen."""
        return found.boxes[:, 2] * found.presence

    def joints(self, found: Detections) -> tuple[Box, Float[np.ndarray, "J 2"], Float[np.ndarray, " J"] | None]:
        """For one row: the square that its patch shows, its joints, and any expected errors, all in pixels."""
        [[u, v, side]] = found.given.tolist()
        side *= PATCHES["fine"].view
        return (u, v, side), side * found.landmarks.numpy()[0] + (u, v), None

    def folded(self) -> "Tracker":
        """A quicker copy, for prediction."""
        patch = trial_input(self, 3, self.patch_size, self.patch_size)
        return folded(self, lambda copy: torch.cat([network(patch).shift for network in copy.networks.values()]))

    def to_graphs(self) -> dict[str, Graph]:
        """`estimate` for one patch, of each network."""
        tracker = deepcopy(self).cpu()
        example = torch.zeros(self.patch_size, self.patch_size, 3, dtype=torch.uint8)

        def estimate(name: str, patch: UInt8[Tensor, "S S 3"]) -> ShiftEstimate:
            return tracker.estimate(name, patch[None])

        return {
            name: Graph.of(tracker, partial(estimate, name), {"patch": example}, ShiftEstimate._fields, dynamic={})
            for name in self.networks
        }


class _StandIn(Tracker):
    """A tracker whose networks run elsewhere."""

    def __init__(self, tracker: Tracker) -> None:
        nn.Module.__init__(self)
        self.patch_size = tracker.patch_size
        self.skip_coarse = tracker.skip_coarse


class ExportedTracker(_StandIn):
    """A tracker whose steps go through its `graphs`.

    They take a patch at a time. A core gains nothing from more, and nobody's box then depends on who else is followed.
    """

    def __init__(self, tracker: Tracker, graphs: Mapping[str, Graph]) -> None:
        super().__init__(tracker)
        self.networks = tracker.networks  # which a scan slides over the frame
        self.anchor = tracker.anchor
        self.graphs = graphs

    def estimate(self, name: str, patches: UInt8[Tensor, "N S S 3"]) -> ShiftEstimate:
        return ShiftEstimate(*self.graphs[name].each(patches))


class BatchedTracker(_StandIn):
    def __init__(self, tracker: Tracker, run: Runner) -> None:
        super().__init__(tracker)
        self.run = run

    def estimate(self, name: str, patches: UInt8[Tensor, "N S S 3"]) -> ShiftEstimate:
        return ShiftEstimate(*self.run(name, patches))

    def scan(self, patches: Float[Tensor, "N 3 S S"]) -> ShiftEstimate:
        return self.estimate("coarse", (255 * patches).round().byte().permute(0, 2, 3, 1))
