"""A ready pose network as its own shift CNN: its answer in one box places the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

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
FEWEST_INSIDE = 7  # joints in the picture; with fewer, a person has left it
ALIGNING_STEPS = 3
COLOUR_PATCH = 64  # pixels


def _between(*pairs: tuple[str, str, float]) -> Float[Tensor, "places J"]:
    """Weights of the joints for places that lie a share of the way from one to another, on each side."""
    weights = torch.zeros(2, len(pairs), len(SKELETON.names))
    for row, (start, end, share) in enumerate(pairs):
        weights[0, row, SKELETON.names.index(start)] = 1 - share
        weights[0, row, SKELETON.names.index(end)] = share
    weights[1] = weights[0][:, SKELETON.opposite]
    return weights.flatten(0, 1)


# Joints lie on edges, where a small error gives the background's colour, and many are on the head. These are inside.
CLOTHES = _between(
    ("head", "left_ear", 0.5),
    ("spine", "left_shoulder", 0.7),
    ("spine", "left_shoulder", 0.35),
    ("spine", "left_hip", 0.15),
    ("spine", "left_hip", 0.55),
    ("left_shoulder", "left_elbow", 0.4),
    ("left_hip", "left_knee", 0.25),
    ("left_hip", "left_knee", 0.65),
    ("left_knee", "left_ankle", 0.35),
)

Keypoints = Float[Tensor, "*N J 4"]  # u, v, the depth from the root and the expected error, all in pixels


@dataclass(frozen=True)
class PoseTracker:
    """The `landmarks` of its detections are `Keypoints`."""

    trusted_share: ClassVar[float] = 0.8

    network: StoredNetwork
    device: torch.device
    second_opinion: "PoseTracker | None" = None  # which is asked where this network sees nobody

    def __post_init__(self) -> None:
        self.network.prepare(self.device)

    def step(
        self, frames: Sequence[Frame], boxes: Boxes, mirrored: Sequence[bool] | None = None, enhanced: bool = False
    ) -> Detections:
        """One look at each box, or at its mirror image, or with its contrast `enhanced`."""
        regions = cut_regions(frames, boxes.tolist(), 1, self.network.architecture.crop_size, direct=True)
        flips = torch.tensor(mirrored or [False] * len(frames))
        pixels = _stretched(regions.pixels) if enhanced else regions.pixels
        if mirrored and any(mirrored):
            pixels = torch.stack([crop.flip(1) if flip else crop for crop, flip in zip(pixels, mirrored, strict=True)])
        points, errors, presence = self.network(pixels, self.device)
        answers = torch.cat([points, errors[..., None]], dim=-1)
        answers = torch.where(flips[:, None, None], SKELETON.mirrored(answers), answers)
        keypoints = in_pixels(answers, regions.placement, boxes)
        sizes = torch.tensor([frame.size for frame in frames])[:, None]
        inside = ((keypoints[..., :2] >= 0) & (keypoints[..., :2] < sizes)).all(-1).sum(1)
        presence = presence.where(inside >= FEWEST_INSIDE, -math.inf)
        moved = box_for(keypoints)
        move = (moved[:, :2] - boxes[:, :2]).abs().amax(1) / boxes[:, 2]
        last_step = torch.maximum(move / OFF_CENTRE, (moved[:, 2] / boxes[:, 2]).log().abs() / OFF_SIZE)
        return Detections(moved, presence, last_step, regions.pixels, keypoints)

    def align(self, frames: Sequence[Frame], boxes: Boxes) -> Detections:
        """Steps until each box has settled."""
        found = self.step(frames, boxes)
        for _ in range(ALIGNING_STEPS - 1):
            if len(rows := (found.last_step >= SETTLED).nonzero()[:, 0]):
                found = found.replaced(rows, self.step([frames[row] for row in rows], found.boxes[rows]))
        return found

    def follow(
        self, frames: Sequence[Frame], last: Boxes, expected: Boxes, mirrored: Sequence[bool] | None = None
    ) -> Detections:
        """One step from `expected`, and another where that was far off. A single answer does not set the size."""
        found = self.step(frames, expected, mirrored)
        moves = (found.boxes - expected)[:, :2].abs().amax(1)
        if len(rows := ((moves > OFF_CENTRE * expected[:, 2]) & (found.presence > 0)).nonzero()[:, 0]):
            again = torch.cat([found.boxes[rows, :2], expected[rows, 2:]], dim=1)
            found = found.replaced(rows, self.step([frames[row] for row in rows], again))
        # Nobody is given up before a harder look where they should be, and then where they were.
        for boxes in (expected, last):
            if len(rows := (found.presence <= 0).nonzero()[:, 0]):
                harder = (self.second_opinion or self).step([frames[row] for row in rows], boxes[rows], enhanced=True)
                found = found.replaced(rows, harder._replace(patches=found.patches[rows]))
        return found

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
        """A patch around each person, and places on their clothes from its centre in its sides."""
        boxes = found.boxes * found.boxes.new_tensor([1, 1, 1.2])
        patches = cut_regions([frame] * len(boxes), boxes.tolist(), 1, COLOUR_PATCH, direct=True).pixels
        places = CLOTHES @ found.landmarks[..., :2]
        return patches, ((places - boxes[:, None, :2]) / boxes[:, None, 2:]).float()


def _stretched(crops: UInt8[Tensor, "N S S 3"]) -> UInt8[Tensor, "N S S 3"]:
    """So that each colour spans its range in the middle of the crop. It undoes glare, haze and darkness."""
    edge = crops.shape[1] // 4
    middle = crops[:, edge:-edge, edge:-edge].flatten(1, 2).float()
    low, high = middle.quantile(torch.tensor([0.01, 0.95]), dim=1)[:, :, None, None]
    return (230 * (crops - low) / (high - low).clamp_min(50)).clamp(0, 255).byte()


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
