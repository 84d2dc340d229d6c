"""Finding people in a whole frame, where the paper ran a DPM detector."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from jaxtyping import Bool, Float
from kornia.geometry.bbox import nms  # the same as torchvision's, which takes a second to import
from torch import Tensor
from torch.nn.functional import pad

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.boxes import Box, as_corners, shifted
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import Regions, cut_region, sample_crops
from rstv_lightning.motion.tracker import LARGEST_SHIFT, PATCHES, Boxes, Detections, Tracker

# The detectors that have names. Any other name is that of a `PretrainedDetector`.
AUTO = "auto"  # the next for a model of people, and the last for any other
PEOPLE = "people"
SCAN = "scan"
NAMED = (AUTO, PEOPLE, SCAN)

# The sides of the boxes that a scan tries, over the geometric mean of the frame's. The last round is most of the work.
ROUNDS = ((1.1, 0.63, 0.36), (0.2,))
STRIDE = 0.4  # between those boxes, in their sides
SAME_PLACE = 0.55  # the intersection over union from which the less likely of two boxes is dropped
FOLLOWED = 0.12  # box sides from a body that is followed, within which a candidate of its size is that body
SURE = 3.0  # the logit of presence that a person found by scanning must reach
SETTLED = 0.5  # ... and the largest last step; on things that only resemble a person, the box keeps wandering
SMALLEST_SIDE = 8.0  # pixels
STILL = 20  # of 255: a picture that has changed less since a search found nobody is not searched again


class Follower(Protocol):
    """What places boxes: the shift CNNs, or a ready pose network. `Tracker` says what each method does."""

    def align(self, frames: Sequence[Frame], boxes: Boxes) -> Detections: ...

    def scout(self, frames: Sequence[Frame], boxes: Boxes) -> Detections: ...

    def follow(self, frames: Sequence[Frame], last: Boxes, expected: Boxes) -> Detections: ...

    def follow_plan(
        self, frames: Sequence[Frame], last: Boxes, planned: Boxes, mirrored: Sequence[bool]
    ) -> Detections: ...

    def acquire(self, frame: Frame, rough_boxes: Float[Tensor, "N 4"]) -> Detections: ...

    def prominence(self, frame: Frame, found: Detections) -> Float[Tensor, " N"]: ...

    def box_fit(self, found: Detections, frame: Frame, rough_boxes: Float[Tensor, "N 4"]) -> Float[Tensor, " N"]: ...

    def joints(self, found: Detections) -> tuple[Box, Float[np.ndarray, "J 2"], Float[np.ndarray, " J"] | None]: ...


class Search(NamedTuple):
    """Whom a detector is to find."""

    followed: Sequence[Box] = ()  # not these
    most: int = 8  # in each round
    urgent: bool = False  # whether someone who is asked for is missing
    thorough: bool = True  # whether it takes the later rounds, which are slow
    least_side: float = 0.0  # pixels
    around: Sequence[Box] = ()  # if there are any, only those near them
    reach: float = 0.0  # ... in their sides

    def wanted(self, candidates: Boxes) -> Boxes:
        """Of candidates that come best first."""
        return candidates[[self._wants(box) for box in candidates.tolist()] or slice(0)][: self.most]

    def _wants(self, box: list[float]) -> bool:
        *centre, side = box
        if any(math.dist(centre, (u, v)) < FOLLOWED * own and 0.7 < side / own < 1.4 for u, v, own in self.followed):
            return False
        near = any(math.dist(centre, (u, v)) < self.reach * own for u, v, own in self.around)
        return side >= self.least_side and (near or not self.around)


class Detector(Protocol):
    interval: float  # seconds of video between searches for someone who is wanted
    watch_interval: float  # ... and for bystanders

    def __call__(self, tracker: Follower, frame: Frame, search: Search) -> Iterator[Detections]:
        """The people found in each round of a search. Later rounds look for smaller ones."""


def is_sure(found: Detections) -> Bool[Tensor, " N"]:
    return (found.presence > SURE) & (found.last_step < SETTLED)


def plausible_box(found: Detections, frame: Frame) -> Box | None:
    """One row's box, if someone is there, of a possible size, in the picture or at its edge."""
    [[u, v, side]] = found.boxes.tolist()
    width, height = frame.size
    near = -side / 4 < u < width + side / 4 and -side / 4 < v < height + side / 4
    plausible = float(found.presence) > 0 and near and SMALLEST_SIDE < side < 8 * max(width, height)
    return (u, v, side) if plausible else None


class Scan:
    """Slides the coarse shift CNN over the frame at several sizes, and aligns its best few answers."""

    interval = 0.2
    watch_interval = 1.0

    def __call__(self, tracker: Follower, frame: Frame, search: Search) -> Iterator[Detections]:
        assert isinstance(tracker, Tracker)
        unit = math.sqrt(math.prod(frame.size))
        for shares in ROUNDS if search.thorough else ROUNDS[:1]:
            boxes, presence = map(
                torch.cat, zip(*(_slide(tracker, frame, share * unit) for share in shares), strict=True)
            )
            someone = presence > 0
            if someone.any():
                kept = nms(as_corners(boxes[someone]), presence[someone], SAME_PLACE)
                if len(candidates := search.wanted(boxes[someone][kept].double())):
                    found = tracker.align([frame] * len(candidates), candidates)
                    yield found.at(is_sure(found))


def _slide(tracker: Tracker, frame: Frame, side: float) -> tuple[Boxes, Float[Tensor, " N"]]:
    """The box after one coarse step from each place on a grid, and the logit that someone was there."""
    view = PATCHES["coarse"].view
    patch_side = view * side
    middle = (torch.tensor(frame.size) - 1) / 2
    counts = [math.ceil(length / (STRIDE * side)) for length in frame.size]
    axes = [((torch.arange(n) + 0.5) / n - 0.5) * length for n, length in zip(counts, frame.size, strict=True)]
    offsets = torch.cartesian_prod(*axes)  # pixels from the middle

    margin = max(frame.size) / patch_side + 1
    whole = cut_region(frame, (*middle.tolist(), patch_side), margin, round(1.2 * margin * tracker.patch_size))
    places = pad(offsets, (0, 1)) / patch_side
    estimate = tracker.scan(sample_crops(Regions.stack([whole]), tracker.patch_size, places))
    shift = estimate.shift.clamp(-LARGEST_SHIFT, LARGEST_SHIFT) * torch.tensor([view, view, 1])
    return shifted(pad(middle + offsets, (0, 1), value=side), shift), estimate.presence


class PretrainedDetector:
    """People from a model such as facebook/detr-resnet-50. The tracker must still recognise them."""

    interval = 0.5
    watch_interval = math.inf

    def __init__(self, name: str, device: torch.device) -> None:
        try:
            from transformers import pipeline
        except ImportError:
            raise InputError(f"the detector '{name}' needs the extra: pip install '.[detector]' in a clone") from None
        try:
            self.model = pipeline("object-detection", name, device=device)
        except Exception as error:  # transformers and the hub's client raise many kinds
            cause = str(error).partition("\n")[0][:200]
            raise InputError(f"the detector '{name}' cannot be loaded ({cause}); use {AUTO}, or check it") from None

    def __call__(self, tracker: Follower, frame: Frame, search: Search) -> Iterator[Detections]:
        from PIL import Image as Pillow

        things = self.model(Pillow.fromarray(frame.image), threshold=0.7)
        corners = [thing["box"] for thing in things if thing["label"].lower() == "person"]
        boxes = [(c["xmin"], c["ymin"], max(2, c["xmax"] - c["xmin"]), max(2, c["ymax"] - c["ymin"])) for c in corners]
        if boxes:
            yield tracker.acquire(frame, torch.tensor(boxes[: search.most], dtype=torch.float64))


class SearchSchedule:
    """When the picture is searched for someone who is lost: often at first, then every `interval` seconds."""

    def __init__(self) -> None:
        self.began = math.inf  # seconds, of the present search
        self.last = -math.inf
        self.in_vain: np.ndarray | None = None  # a thumbnail of the last picture in which nobody was found

    def is_due(self, frame: Frame, last_seen: float, interval: float) -> bool:
        self.began = max(last_seen, min(self.began, frame.time))
        if frame.time - self.last < min(interval, (frame.time - self.began) / 2):
            return False
        self.last = frame.time
        thumbnail = _thumbnail(frame)
        if self.in_vain is None or self.in_vain.shape != thumbnail.shape:
            return True
        return bool(np.abs(thumbnail - self.in_vain).max() >= STILL)

    def note(self, frame: Frame, found: bool) -> None:
        self.in_vain = None if found else _thumbnail(frame)


def _thumbnail(frame: Frame) -> np.ndarray:
    return frame.reduced(1 + max(frame.size) // 128).astype(np.int16)
