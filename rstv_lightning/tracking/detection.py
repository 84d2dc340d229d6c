"""Finding people in a whole frame, where the paper ran a DPM detector."""

import math
from collections.abc import Iterator
from typing import Protocol

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import Regions, cut_region, sample_crops
from rstv_lightning.motion.tracker import REACH, Fix, Tracker

SCAN = "scan"
# The sides of the boxes that a scan tries, over the geometric mean of the frame's. The last round is most of the work.
ROUNDS = ((1.1, 0.63, 0.36), (0.2,))
STRIDE = 0.4  # between those boxes, in their sides
CANDIDATES = 6
SURE = 3.0  # the logit of presence that a person found by scanning must reach
SETTLED = 0.5  # ... and the largest last step; on things that only resemble a person, the box keeps wandering


class Detector(Protocol):
    interval: float  # seconds of video between searches, while nobody is found

    def __call__(self, tracker: Tracker, frame: Frame) -> Iterator[list[Fix]]:
        """The people found in each round of a search. Later rounds look for smaller ones."""


def detector_named(name: str, device: torch.device) -> Detector:
    """`scan`, or an object detector's name on the Hugging Face hub, or its folder."""
    return Scan() if name == SCAN else PretrainedDetector(name, device)


def is_sure(fix: Fix) -> bool:
    return fix.presence > SURE and fix.last_step < SETTLED


class Scan:
    """Slides the coarse shift CNN over the frame at several sizes, and aligns its best few answers."""

    interval = 0.2

    def __call__(self, tracker: Tracker, frame: Frame) -> Iterator[list[Fix]]:
        unit = math.sqrt(math.prod(frame.size))
        for shares in ROUNDS:
            yield _aligned(tracker, frame, torch.cat([_slide(tracker, frame, share * unit) for share in shares]))


def _aligned(tracker: Tracker, frame: Frame, found: Float[Tensor, "boxes 4"]) -> list[Fix]:
    """The people at the likeliest boxes that are not nearly the same."""
    found, fixes = found[found[:, 3] > 0], list[Fix]()
    while len(found) and len(fixes) < CANDIDATES:
        best = found[found[:, 3].argmax()]
        u, v, side = best[:3].tolist()
        fixes.append(tracker.align(frame, (u, v, side)))
        found = found[((found[:, :2] - best[:2]).norm(dim=1) > 0.2 * side) | ((found[:, 2] / side).log().abs() > 0.4)]
    return list(filter(is_sure, fixes))


def _slide(tracker: Tracker, frame: Frame, side: float) -> Float[Tensor, "boxes 4"]:
    """The box after one coarse step from each place on a grid, and the logit that someone was there."""
    patch, (width, height) = REACH["coarse"].view * side, frame.size
    middle, margin = torch.tensor([width - 1, height - 1]) / 2, max(width, height) / patch + 1
    counts = [math.ceil(length / (STRIDE * side)) for length in frame.size]
    axes = [((torch.arange(n) + 0.5) / n - 0.5) * length for n, length in zip(counts, frame.size, strict=True)]
    places = torch.nn.functional.pad(torch.cartesian_prod(*axes), (0, 1)) / patch
    region = cut_region(frame, (*middle.tolist(), patch), margin, round(1.2 * margin * tracker.patch_size))
    device = tracker.blank.device
    patches = sample_crops(Regions.stack([region]).to(device), tracker.patch_size, places.to(device))
    sighting = tracker.networks["coarse"](patches)
    shift = sighting.shift.cpu().clamp(-0.5, 0.5)
    centres = middle + patch * (places + shift)[:, :2]
    return torch.cat([centres, side * shift[:, 2:].exp(), sighting.presence.cpu()[:, None]], dim=1)


class PretrainedDetector:
    """People from a model such as facebook/detr-resnet-50. The tracker must still recognise them."""

    interval = 0.5

    def __init__(self, name: str, device: torch.device) -> None:
        try:
            from transformers import pipeline
        except ImportError:
            raise InputError(f"the detector '{name}' needs the extra: pip install '.[detector]' in a clone") from None
        try:
            self.model = pipeline("object-detection", name, device=device)
        except Exception as error:  # transformers and the hub's client raise many kinds
            cause = str(error).partition("\n")[0][:200]
            raise InputError(f"the detector '{name}' cannot be loaded ({cause}); use {SCAN}, or check it") from None

    def __call__(self, tracker: Tracker, frame: Frame) -> Iterator[list[Fix]]:
        from PIL import Image as Pillow

        things = self.model(Pillow.fromarray(frame.image), threshold=0.7)
        corners = [thing["box"] for thing in things if thing["label"].lower() == "person"]
        boxes = [(c["xmin"], c["ymin"], max(2, c["xmax"] - c["xmin"]), max(2, c["ymax"] - c["ymin"])) for c in corners]
        yield [fix for box in boxes if (fix := tracker.acquire(frame, box)).presence > 0]
