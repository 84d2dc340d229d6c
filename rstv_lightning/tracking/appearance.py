"""Telling one person from others, by the colour at each of their joints."""

import math

import numpy as np
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.nn.functional import grid_sample

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Boxes, Tracker

Colours = Float[Tensor, "*N J 3"]  # RGB from 0 to 1

ALIKE = 0.1  # the `difference` up to which two detections count as one person
TRUSTED = 0.6  # the share of joints that count; the rest may be hidden or misplaced
LIGHT = 0.8  # the light may change by up to this factor, either way


def joint_colours(tracker: Tracker, frame: Frame, boxes: Boxes) -> Colours:
    patches = tracker.cut("fine", [frame] * len(boxes), boxes).pixels
    landmarks = tracker.estimate("fine", patches).landmarks.cpu()
    pictures = patches.permute(0, 3, 1, 2) / 255
    return grid_sample(pictures, 2 * landmarks[:, None], padding_mode="border", align_corners=False)[:, :, 0].mT


def difference(known: Colours, seen: Colours) -> Float[Tensor, "*N"]:
    """The mean distance between colours, after allowing for some change of light."""
    gain = (known.mean(-1) / seen.mean(-1).clamp_min(1e-3)).median(-1).values.clamp(LIGHT, 1 / LIGHT)
    distances = (known - gain[..., None, None] * seen).norm(dim=-1).sort().values
    return distances[..., : math.ceil(TRUSTED * distances.shape[-1])].mean(-1)


def root_colours(patches: UInt8[Tensor, "N S S 3"]) -> Float[np.ndarray, "N 3"]:
    """The mean RGB in the middle of each patch, from 0 to 255. It is cheap enough to watch in every frame."""
    size = patches.shape[1]
    middle = slice(5 * size // 12, 7 * size // 12, 2)
    samples = patches.numpy()[:, middle, middle].reshape(len(patches), -1, 3)
    return samples.sum(1) / samples.shape[1]
