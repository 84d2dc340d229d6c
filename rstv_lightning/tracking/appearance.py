"""Telling one person from others, by the colour at each of their joints."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.nn.functional import grid_sample

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.tracking.detection import Follower

Colours = Float[Tensor, "*N J 3"]  # RGB from 0 to 1

ALIKE = 0.1  # the `difference` up to which two detections count as one person
LIGHT = 0.8  # the light may change by up to this factor, either way
OTHER_COLOUR = 0.3  # the distance at which a joint is as likely hidden as not
SAMPLES = 16  # across a patch, for its mean colours
SUDDEN = (60.0, 18.0, 18.0)  # of 255: changes of the three `patch_colours` that one person's movement does not make


def joint_colours(tracker: Follower, frame: Frame, found: Detections) -> Colours:
    patches, landmarks = tracker.look(frame, found)
    pictures = patches.permute(0, 3, 1, 2) / 255
    return grid_sample(pictures, 2 * landmarks[:, None], padding_mode="border", align_corners=False)[:, :, 0].mT


def difference(known: Colours, seen: Colours, trusted: float) -> Float[Tensor, "*N"]:
    """The mean distance between the `trusted` share of colours that agree best, after some change of light."""
    gain = (known.mean(-1) / seen.mean(-1).clamp_min(1e-3)).median(-1).values.clamp(LIGHT, 1 / LIGHT)
    distances = (known - gain[..., None, None] * seen).norm(dim=-1).sort().values
    return distances[..., : math.ceil(trusted * distances.shape[-1])].mean(-1)


def colour_visibility(known: Colours, seen: Colours) -> Float[Tensor, "*N J"]:
    """From 1 towards 0. A joint that no longer has its colour is hidden, or misplaced."""
    return 1 / (1 + ((known - seen).norm(dim=-1) / OTHER_COLOUR) ** 4)


def patch_colours(patches: UInt8[Tensor, "N S S 3"]) -> Float[np.ndarray, "N 3 3"]:
    """The mean RGB at the root and in each patch's upper and lower half. It is cheap enough for every frame."""
    stride = max(1, patches.shape[1] // SAMPLES)
    samples = patches.numpy()[:, stride // 2 :: stride, stride // 2 :: stride]
    return _regions(samples.shape[1]) @ samples.reshape(len(patches), -1, 3)


def is_sudden(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]]) -> bool:
    """For the `patch_colours` of consecutive frames."""
    return any(math.dist(*pair) > most for *pair, most in zip(before, after, SUDDEN, strict=True))


@cache
def _regions(size: int) -> Float[np.ndarray, "3 samples"]:
    y, x = np.mgrid[:size, :size].reshape(2, -1) / (size - 1) - 0.5
    masks = np.stack([(abs(x) < 0.1) & (abs(y) < 0.1), y < 0, y > 0])
    return (masks / masks.sum(1, keepdims=True)).astype(np.float32)
