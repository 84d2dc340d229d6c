"""Where each foot stood on the ground, which on a treadmill is the belt."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float

from rstv_lightning.analysis.legs import RATE, UP
from rstv_lightning.analysis.steps import Bout

# Each pair is for walking and for running.
FOOT_FLAT = ((0.2, 0.65), (0.05, 0.3))  # shares of a step's time after its strike
PLANTED = (0.75, 1.0)  # the quantile of an ankle's backward speed in a step that is the ground's; otherwise it rolls on
TREADMILL = 0.5  # the ground's speed over the body's above it, from which the ground is taken to move
FLOOR_SHARE = 0.7  # how far a footprint's distance is taken from the floor, and not from the body's apparent size
LEVEL = 0.08  # the share of the camera's height by which footprints differ, beyond which the ground is not level


def footprints(bout: Bout, viewpoint: Float[np.ndarray, "3"] | None) -> tuple[Float[np.ndarray, "steps 3"], bool]:
    """In mm, with y zero and NaN for a step without a strike; and whether the ground moves."""
    legs = bout.legs
    usual = np.median([step.rows.stop - step.rows.start for step in bout.steps])
    after = np.round(usual * np.array(FOOT_FLAT[bout.running])).astype(int)
    ankles = np.full((len(bout.steps), 3), np.nan)
    rows = np.zeros(len(bout.steps), int)
    for place, step in enumerate(bout.steps):
        if step.strike is not None:
            first, last = np.minimum(step.strike + after, len(legs.times) - 1)
            ankles[place] = legs.ankles[first : last + 1, step.foot].mean(0)
            rows[place] = (first + last) // 2
    if belt := _belt_speed(bout):
        ankles += belt * np.cumsum(legs.forward, axis=0)[rows] / RATE
    elif viewpoint is not None and np.isfinite(ankles).any():
        ankles = _on_one_level(ankles, viewpoint)
    return ankles * (1 - UP), belt > 0


def _belt_speed(bout: Bout) -> float:
    """How fast standing feet move backwards, in mm a second; zero over the ground."""
    legs = bout.legs
    slips, speeds = [], []
    for step, following in pairwise(bout.steps):
        if step.strike is not None and following.strike is not None and following.strike > step.strike + 1:
            rows = slice(step.strike, following.strike)
            ankle, pelvis = (
                RATE * (np.gradient(path, axis=0) * legs.forward[rows]).sum(1)
                for path in (legs.ankles[rows, step.foot], legs.hips[rows].mean(1))
            )
            slips.append(np.quantile(-ankle, PLANTED[bout.running]))
            speeds.append(pelvis.mean())
    slip, speed = float(np.median(slips or [0])), float(np.median(speeds or [0]))
    return slip if slip > max(0, TREADMILL * (slip + speed)) else 0.0


def _on_one_level(ankles: Float[np.ndarray, "N 3"], viewpoint: Float[np.ndarray, "3"]) -> Float[np.ndarray, "N 3"]:
    """Standing ankles are all equally high, which tells how far along its ray each one is."""
    rays = ankles - viewpoint
    excess = np.nanmedian(rays @ UP) / (rays @ UP) - 1
    return ankles + FLOOR_SHARE * excess[:, None] * rays if np.nanmax(np.abs(excess)) < LEVEL else ankles
