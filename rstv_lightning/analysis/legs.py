"""The curves that steps are read from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d

from rstv_lightning.analysis.movement import SIDES, Movement
from rstv_lightning.geometry.rotations import unit

RATE = 200.0  # samples a second of the even clock on which events are found
SMOOTHING = 0.02  # seconds
HEADING_SMOOTHING = 0.3  # the hips swing with every step
LEG_JOINTS = [f"{side}_{part}" for side in SIDES for part in ("hip", "knee", "ankle")]
UP = np.array([0.0, 1.0, 0.0])


@dataclass(frozen=True)
class Legs:
    """An unbroken stretch on an even clock, in mm. Of each pair, the left comes first."""

    times: Float[np.ndarray, " N"]
    hips: Float[np.ndarray, "N 2 3"]
    ankles: Float[np.ndarray, "N 2 3"]
    forward: Float[np.ndarray, "N 3"]  # the way of the steps: level, and of unit length
    ahead: Float[np.ndarray, "N 2"]  # each ankle, of the pelvis
    extension: Float[np.ndarray, "N 2"]  # from hip to ankle, over the length
    sure: Bool[np.ndarray, " N"]
    length: float


class Step(NamedTuple):
    """The time in which one foot is ahead of the other. An event is None if the recording does not show it."""

    foot: int  # 0 for the left
    rows: slice
    strike: int | None  # the row
    other_off: int | None

    @property
    def support(self) -> float | None:
        """The seconds on both feet."""
        return None if self.strike is None or self.other_off is None else (self.other_off - self.strike) / RATE


def legs_of(movement: Movement, rows: slice) -> Legs | None:
    places = [movement.places[name] for name in LEG_JOINTS]
    known = np.isfinite(movement.joints[rows, places]).all((1, 2))
    if known.sum() < 2:
        return None
    seen = movement.times[rows][known]
    times = np.arange(seen[0], seen[-1], 1 / RATE)
    columns = movement.joints[rows, places][known].reshape(len(seen), -1).T
    points = np.stack([np.interp(times, seen, column) for column in columns], axis=1).reshape(-1, 2, 3, 3)
    points = gaussian_filter1d(points, SMOOTHING * RATE, axis=0, mode="nearest")
    hips, ankles = points[:, :, 0], points[:, :, 2]
    right = gaussian_filter1d(hips[:, 1] - hips[:, 0], HEADING_SMOOTHING * RATE, axis=0)
    forward = np.nan_to_num(unit(np.cross(UP, right)))
    ahead = ((ankles - hips.mean(1, keepdims=True)) * forward[:, None]).sum(-1)
    sure = np.interp(times, movement.times[rows], movement.sure[rows, places].all(1)) > 0.5
    length = float(np.median(np.linalg.norm(np.diff(points, axis=2), axis=-1).sum(-1)))
    if not length > 0:
        return None
    return Legs(times, hips, ankles, forward, ahead, np.linalg.norm(hips - ankles, axis=-1) / length, sure, length)
