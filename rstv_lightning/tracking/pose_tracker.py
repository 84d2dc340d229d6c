"""A ready pose network as its own shift CNN: its answer in one box places the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from rstv_lightning.geometry.boxes import Box, outline_fit
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import cut_regions
from rstv_lightning.motion.tracker import START_SIZES, Boxes, Detections, starting_boxes
from rstv_lightning.ready.skeleton import SKELETON, span_of
from rstv_lightning.ready.steps import OFF_CENTRE, Keypoints, in_picture
from rstv_lightning.ready.stored import StoredNetwork
from rstv_lightning.runtime.route import Runner
from rstv_lightning.tracking.finding.detection import SETTLED
from rstv_lightning.tracking.identity.sighting import parts_between

ALIGNING_STEPS = 3
HOPELESS = -5.0  # the logit of presence from which further steps find nobody
HIDDEN = (0.075, 0.2)  # expected errors in spans, from which a joint begins to count as hidden, and is so for certain


def _place(**weights: float) -> Float[np.ndarray, " J"]:
    """A mean of joints, on the left side."""
    return np.array([weights.get(name.removeprefix("left_"), 0.0) for name in SKELETON.names])


# Joints lie on edges, where a small error gives the background's colour. These lines are inside.
PARTS = parts_between(
    SKELETON,
    [
        (_place(head_top=0.7, head=0.3), _place(head_top=0.35, head=0.15, ear=0.5)),
        (_place(head=0.5, neck=0.5), _place(head=0.2, neck=0.2, ear=0.6)),
        (_place(spine=0.45, neck=0.45, shoulder=0.1), _place(spine=0.15, neck=0.15, shoulder=0.7)),
        (_place(spine=1), _place(spine=0.3, shoulder=0.35, hip=0.35)),
        (_place(spine=0.5, pelvis=0.5), _place(spine=0.15, pelvis=0.15, hip=0.5, shoulder=0.2)),
        (_place(shoulder=0.9, elbow=0.1), _place(shoulder=0.5, elbow=0.5)),
        (_place(elbow=0.9, wrist=0.1), _place(elbow=0.3, wrist=0.7)),
        (_place(hip=0.95, knee=0.05), _place(hip=0.65, knee=0.35)),
        (_place(hip=0.5, knee=0.5), _place(hip=0.15, knee=0.85)),
        (_place(knee=0.85, ankle=0.15), _place(knee=0.35, ankle=0.65)),
        (_place(ankle=0.45, heel=0.45, big_toe=0.1), _place(ankle=0.15, heel=0.15, big_toe=0.7)),
    ],
)


@dataclass(frozen=True)
class PoseTracker:
    """The `landmarks` of its detections are `Keypoints`."""

    network: StoredNetwork
    run: Runner | None = None  # on the batched route
    second_opinion: "PoseTracker | None" = None  # which is asked where this network sees nobody

    def __post_init__(self) -> None:
        if self.run is None:
            self.network.prepare()

    def step(
        self, frames: Sequence[Frame], boxes: Boxes, mirrored: Sequence[bool] | None = None, enhanced: bool = False
    ) -> Detections:
        """One look at each box, or at its mirror image, or with its contrast `enhanced`."""
        regions = cut_regions(frames, boxes.tolist(), 1, self.network.architecture.crop_size, direct=True)
        crops = _stretched(regions.pixels) if enhanced else regions.pixels
        flips = np.array(mirrored or [False] * len(frames))
        if flips.any():
            crops = torch.stack([crop.flip(1) if flip else crop for crop, flip in zip(crops, flips, strict=True)])
        sizes = np.array([frame.size for frame in frames], np.float32)
        inputs = crops, regions.placement, boxes.float(), torch.from_numpy(sizes), torch.from_numpy(flips)
        moved, presence, step_size, keypoints = self.network.step(self.run, *inputs)
        return Detections(moved.double(), presence, step_size, regions.pixels, keypoints, boxes)

    def align(self, frames: Sequence[Frame], boxes: Boxes) -> Detections:
        """Steps until each box has settled."""
        found = self.step(frames, boxes)
        for _ in range(ALIGNING_STEPS - 1):
            if len(rows := ((found.last_step >= SETTLED) & (found.presence > HOPELESS)).nonzero()[:, 0]):
                found = found.replaced(rows, self.step([frames[row] for row in rows], found.boxes[rows]))
        return found

    def scout(self, frames: Sequence[Frame], boxes: Boxes) -> Detections:
        return self.step(frames, boxes)

    def follow(
        self, frames: Sequence[Frame], last: Boxes, expected: Boxes, mirrored: Sequence[bool] | None = None
    ) -> Detections:
        """One step from `expected`, and another where that was far off. A single answer does not set the size."""
        found = self.step(frames, expected, mirrored)
        if min(found.presence.tolist()) > 0 and max(found.last_step.tolist()) <= 1:
            return found
        moves = (found.boxes - expected)[:, :2].abs().amax(1)
        if len(rows := ((moves > OFF_CENTRE * expected[:, 2]) & (found.presence > 0)).nonzero()[:, 0]):
            again = torch.cat([found.boxes[rows, :2], expected[rows, 2:]], dim=1)
            found = found.replaced(rows, self.step([frames[row] for row in rows], again))
        # Nobody is given up before a harder look where they should be, and then where they were.
        for boxes in (expected, last):
            if len(rows := (found.presence <= 0).nonzero()[:, 0]):
                harder = (self.second_opinion or self).step([frames[row] for row in rows], boxes[rows], enhanced=True)
                found = found.replaced(rows, harder._replace(patches=found.patches[rows], given=found.given[rows]))
        return found

    def follow_plan(self, frames: Sequence[Frame], last: Boxes, planned: Boxes, mirrored: Sequence[bool]) -> Detections:
        return self.follow(frames, last, planned, mirrored)

    def acquire(self, frame: Frame, rough_boxes: Float[Tensor, "N 4"]) -> Detections:
        """For each rough box, the person whose outline fills it best."""
        sizes = (0.75, *START_SIZES)
        starts = starting_boxes(rough_boxes, sizes)
        found = self.align([frame] * len(starts), starts)
        fit = self.box_fit(found, frame, rough_boxes.repeat_interleave(len(sizes), 0))
        found = found._replace(presence=found.presence.where(fit > 0, -math.inf))
        return found.best_of_each(len(sizes), fit)

    def prominence(self, frame: Frame, found: Detections) -> Float[Tensor, " N"]:
        """Someone who is seen whole comes before a larger shape at the picture's edge."""
        return span_of(found.landmarks[..., :3]) * shown_share(found.landmarks, frame) ** 2

    def box_fit(self, found: Detections, frame: Frame, rough_boxes: Float[Tensor, "N 4"]) -> Float[Tensor, " N"]:
        """It is less, the more of a person is guessed."""
        fit = outline_fit(found.landmarks[..., :2], frame.size, rough_boxes)
        return (found.presence > 0) * fit * shown_share(found.landmarks, frame) ** 2

    def joints(self, found: Detections) -> tuple[Box, Float[np.ndarray, "J 2"], Float[np.ndarray, " J"]]:
        [[u, v, side]] = found.given.tolist()
        [keypoints] = found.landmarks.numpy()
        return (u, v, side), keypoints[:, :2], keypoints[:, 3]


def _stretched(crops: UInt8[Tensor, "N S S 3"]) -> UInt8[Tensor, "N S S 3"]:
    """So that each colour spans its range in the middle of the crop. It undoes glare, haze and darkness."""
    edge = crops.shape[1] // 4
    middle = crops[:, edge:-edge, edge:-edge].flatten(1, 2).float()
    low, high = middle.quantile(torch.tensor([0.01, 0.95]), dim=1)[:, :, None, None]
    return (230 * (crops - low) / (high - low).clamp_min(50)).clamp(0, 255).byte()


def visibility(errors: Float[Tensor, "*N"]) -> Float[Tensor, "*N"]:
    """From 1 to 0.05, for a pose network's expected errors in spans. They are several times larger where it guesses."""
    return 1 - 0.95 * ((errors - HIDDEN[0]) / (HIDDEN[1] - HIDDEN[0])).clamp(0, 1).sqrt()


def shown_share(keypoints: Keypoints, frame: Frame) -> Float[Tensor, " N"]:
    """The share of each person's joints that are inside the picture and not guessed."""
    inside = in_picture(keypoints, torch.tensor(frame.size))
    return (inside * visibility(keypoints[..., 3] / span_of(keypoints[..., :3])[:, None])).mean(1)
