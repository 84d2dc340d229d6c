"""A ready pose network as its own shift CNN: its answer in one box places the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from rstv_lightning.geometry.boxes import from_rectangles
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import cut_regions
from rstv_lightning.motion.tracker import START_SIZES, Boxes, Detections
from rstv_lightning.ready.skeleton import LONG_BONE_ENDS, LONG_BONE_STARTS, SKELETON, SPAN_PER_BONES
from rstv_lightning.ready.stored import StoredNetwork
from rstv_lightning.tracking.detection import SETTLED

TIGHTNESS = 0.92  # a box's side over the body's span. Limbs get more pixels, and seldom leave it
OFF_CENTRE = 0.07  # box sides from its centre to the root, beyond which an answer is asked for again
OFF_SIZE = 0.25  # ... and the same for the logarithm of its size
ALIGNING_STEPS = 3
COLOUR_PATCH = 64  # pixels

Keypoints = Float[Tensor, "*N J 4"]  # u, v, the depth from the root and the expected error, all in pixels


@dataclass(frozen=True)
class PoseTracker:
    """The `landmarks` of its detections are `Keypoints`."""

    network: StoredNetwork
    device: torch.device

    def __post_init__(self) -> None:
        self.network.prepare(self.device)

    def step(self, frames: Sequence[Frame], boxes: Boxes, mirrored: Sequence[bool] | None = None) -> Detections:
        """One look at each box, or at its mirror image."""
        regions = cut_regions(frames, boxes.tolist(), 1, self.network.architecture.crop_size, direct=True)
        flips = torch.tensor(mirrored or [False] * len(frames))
        pixels = regions.pixels
        if mirrored and any(mirrored):
            pixels = torch.stack([crop.flip(1) if flip else crop for crop, flip in zip(pixels, mirrored, strict=True)])
        points, errors, presence = self.network(pixels, self.device)
        answers = torch.cat([points, errors[..., None]], dim=-1)
        answers = torch.where(flips[:, None, None], SKELETON.mirrored(answers), answers)
        keypoints = in_pixels(answers, regions.placement, boxes)
        moved = box_for(keypoints)
        move = (moved[:, :2] - boxes[:, :2]).abs().amax(1) / boxes[:, 2]
        last_step = torch.maximum(move / OFF_CENTRE, (moved[:, 2] / boxes[:, 2]).log().abs() / OFF_SIZE)
        return Detections(moved, presence, last_step, regions.pixels, keypoints)

    def align(self, frames: Sequence[Frame], boxes: Boxes) -> Detections:
        """Steps until each box has settled."""
        found = self.step(frames, boxes)
        for _ in range(ALIGNING_STEPS - 1):
            found = self._again(frames, found, found.boxes)
        return found

    def follow(
        self, frames: Sequence[Frame], last: Boxes, expected: Boxes, mirrored: Sequence[bool] | None = None
    ) -> Detections:
        """One step from `expected`, and another where that was far off. A single answer does not set the size."""
        found = self.step(frames, expected, mirrored)
        centres = torch.where(found.presence[:, None] > 0, found.boxes, last)[:, :2]
        far_off = ((centres - expected[:, :2]).abs().amax(1) > OFF_CENTRE * expected[:, 2]) | (found.presence <= 0)
        return self._again(frames, found, torch.cat([centres, expected[:, 2:]], dim=1), far_off)

    def acquire(self, frame: Frame, rough_boxes: Float[Tensor, "N 4"]) -> Detections:
        """For each rough box, the person whose outline fills it best."""
        sizes = rough_boxes.new_tensor([[1, 1, size] for size in (0.75, *START_SIZES)])
        starts = (from_rectangles(rough_boxes)[:, None] * sizes).flatten(0, 1)
        found = self.align([frame] * len(starts), starts)
        fit = _overlap(outline(found.landmarks, frame), rough_boxes.repeat_interleave(len(sizes), 0))
        found = found._replace(presence=found.presence.where(fit > 0, -math.inf))
        best = (fit * found.presence.sigmoid()).view(-1, len(sizes)).argmax(1)
        return found.at(best + len(sizes) * torch.arange(len(best)))

    def look(self, frame: Frame, found: Detections) -> tuple[UInt8[Tensor, "N S S 3"], Float[Tensor, "N J 2"]]:
        """A patch around each person, and their joints from its centre in its sides."""
        boxes = found.boxes * found.boxes.new_tensor([1, 1, 1.2])
        patches = cut_regions([frame] * len(boxes), boxes.tolist(), 1, COLOUR_PATCH, direct=True).pixels
        return patches, ((found.landmarks[..., :2] - boxes[:, None, :2]) / boxes[:, None, 2:]).float()

    def _again(
        self, frames: Sequence[Frame], found: Detections, boxes: Boxes, which: Tensor | None = None
    ) -> Detections:
        rows = (found.last_step >= SETTLED if which is None else which).nonzero()[:, 0]
        if not len(rows):
            return found
        return found.replaced(rows, self.step([frames[row] for row in rows], boxes[rows]))


def in_pixels(answers: Float[Tensor, "N J 4"], placement: Float[Tensor, "N 4"], boxes: Boxes) -> Keypoints:
    """From a network's answers in the sides of its crops, which `cut_regions` placed."""
    centre, extent = placement[:, None].chunk(2, dim=-1)
    middle, side = boxes[:, None].float().split([2, 1], dim=-1)
    plane, depth, error = answers.split([2, 1, 1], dim=-1)
    from_root = depth - depth[:, SKELETON.root, None]
    return torch.cat([middle + side * (2 * plane - centre) / extent, side * from_root, side * error], dim=-1)


def box_for(keypoints: Keypoints) -> Boxes:
    """An unsure answer has short bones, and a box from them would shrink until limbs left it. So doubt is added."""
    starts = keypoints[:, LONG_BONE_STARTS]
    ends = keypoints[:, LONG_BONE_ENDS]
    squares = (ends - starts)[..., :3].square().sum(-1) + (starts[..., 3].square() + ends[..., 3].square()) / 2
    side = TIGHTNESS * SPAN_PER_BONES * squares.sqrt().sum(1, keepdim=True)
    return torch.cat([keypoints[:, SKELETON.root, :2], side], dim=1).double()


def outline(keypoints: Keypoints, frame: Frame) -> Float[Tensor, "N 4"]:
    """The rectangle around what the picture holds of each person: left, top, width and height."""
    points = keypoints[..., :2].double().clamp_min(0).minimum(torch.tensor(frame.size))
    low = points.amin(1)
    size = points.amax(1) - low
    flesh = 0.04 * size.amax(1, keepdim=True) + 1
    return torch.cat([low - flesh, size + 2 * flesh], dim=1)


def _overlap(first: Float[Tensor, "N 4"], second: Float[Tensor, "N 4"]) -> Float[Tensor, " N"]:
    """The intersection over union of rectangles, in pairs."""
    low = first[:, :2].maximum(second[:, :2])
    high = (first[:, :2] + first[:, 2:]).minimum(second[:, :2] + second[:, 2:])
    shared = (high - low).clamp_min(0).prod(1)
    return shared / (first[:, 2:].prod(1) + second[:, 2:].prod(1) - shared)
