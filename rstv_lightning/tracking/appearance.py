"""Telling the chosen person from others, by the colour at each of their joints."""

import math

from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import grid_sample

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Tracker

Colours = Float[Tensor, "J 3"]

ALIKE = 0.1  # the `difference` up to which two sightings count as one person
TRUSTED = 0.6  # the share of joints that count; the rest may be hidden or misplaced


def colours_at(tracker: Tracker, frame: Frame, box: Box) -> Colours:
    """RGB from 0 to 1."""
    patch, sighting = tracker.look("fine", frame, box)
    picture, places = patch.pixels[None].permute(0, 3, 1, 2) / 255, 2 * sighting.landmarks[None].cpu()
    return grid_sample(picture, places, padding_mode="border", align_corners=False)[0, :, 0].T


def difference(known: Colours, seen: Colours) -> float:
    """The mean distance between colours, after allowing for some change of light."""
    gain = (known.mean(1) / seen.mean(1).clamp_min(1e-3)).median().clamp(0.8, 1 / 0.8)
    distances = (known - gain * seen).norm(dim=1).sort().values
    return float(distances[: math.ceil(TRUSTED * len(distances))].mean())
