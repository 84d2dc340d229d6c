"""Heel strikes and toe-offs, from each ankle's place ahead of the pelvis (Zeni et al., Gait & Posture 2008).

That needs no floor, so it holds on a treadmill and under a moving camera. A walker's foot lands when it is furthest
ahead, and leaves when it is furthest behind. A runner's is already being drawn back, so there contact is the time in
which it moves back quickly.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.ndimage import median_filter

from rstv_lightning.analysis.contacts import in_contact, steadied
from rstv_lightning.analysis.legs import LEG_JOINTS, RATE, UP, Legs, Step, legs_of
from rstv_lightning.analysis.movement import Movement
from rstv_lightning.analysis.swings import Swing, swings

FEWEST_FRAMES = 9.0  # a second; slower video cannot time a step
STEP_TIME = (0.15, 1.6)
SUPPORT_TIME = (-0.15, 0.75)
# Lengths are shares of the leg's.
SHORTEST_STEP = 0.15
SWING_LIFT = 0.025  # how much shorter the swinging leg is than the standing one, as they pass
STRAIGHT = 0.84  # as a leg lands or leaves; a cyclist's and a lunging leg are shorter
STANDING_HEIGHT = 0.75  # of the hip above the standing ankle
EDGE = 0.002  # by which a curve must be seen to fall on both sides of its peak
FEWEST_SWINGS = 3
RUNNING_PACE = 0.39  # seconds a step, below which it is a run's, after these two have been added and taken off:
SUPPORT_WEIGHT = 0.4  # ... times the share of the step on both feet
LIFT_WEIGHT = 0.5  # ... times the swinging leg's lift


class Bout(NamedTuple):
    """Consecutive steps of one kind."""

    running: bool
    backwards: bool
    legs: Legs
    steps: list[Step]

    @property
    def kind(self) -> str:
        return ("running" if self.running else "walking") + " backwards" * self.backwards


def bouts(movement: Movement, rows: slice) -> Iterator[Bout]:
    """Those within one tracklet's `rows`."""
    times = movement.times[rows]
    if not movement.has(*LEG_JOINTS) or len(times) < 2 or np.median(np.diff(times)) > 1 / FEWEST_FRAMES:
        return
    if (legs := legs_of(movement, rows)) is None:
        return
    for own, backwards in ((legs, False), (replace(legs, forward=-legs.forward, ahead=-legs.ahead), True)):
        steps = [_step(own, swing) for swing in swings(own.ahead[:, 0] - own.ahead[:, 1], SHORTEST_STEP * own.length)]
        for chain in filter(partial(_is_gait, own), _chains(own, steps)):
            for running, pairs in groupby(zip(_running(own, chain), chain, strict=True), key=itemgetter(0)):
                alike = [step for _, step in pairs]
                if running:
                    alike = in_contact(own, alike)
                elif movement.estimated:
                    alike = steadied(own, alike)
                yield Bout(running, backwards, own, alike)


def _step(legs: Legs, swing: Swing) -> Step:
    foot = 0 if swing.sign > 0 else 1
    ahead = legs.ahead[swing.rows]
    strike, other_off = (
        _peak(curve, swing.rows.start, EDGE * legs.length) for curve in (ahead[:, foot], -ahead[:, 1 - foot])
    )
    return Step(foot, swing.rows, strike, other_off)


def _peak(curve: Float[np.ndarray, " N"], first_row: int, fall: float) -> int | None:
    top = int(curve.argmax())
    return first_row + top if curve[top] - max(curve[: top + 1].min(), curve[top:].min()) > fall else None


def _chains(legs: Legs, steps: list[Step]) -> Iterator[list[Step]]:
    """Runs of plausible steps that follow each other in a step's time, with the right leg swinging."""
    apart = np.abs(legs.ahead[:, 0] - legs.ahead[:, 1])
    chain: list[Step] = []
    last = 0
    for step in steps:
        widest = step.rows.start + int(apart[step.rows].argmax())
        follows = STEP_TIME[0] < (widest - last) / RATE < STEP_TIME[1] and _lift(legs, step) > -SWING_LIFT
        plausible = legs.sure[step.rows].mean() > 0.5 and SUPPORT_TIME[0] < (step.support or 0) < SUPPORT_TIME[1]
        if chain and not (follows and plausible):
            yield chain
            chain = []
        chain += [step] if plausible else []
        last = widest
    yield chain


def _lift(legs: Legs, step: Step) -> float:
    """How much shorter its leg is than the other, as it passes."""
    extension = legs.extension[step.rows.start]
    return float(extension[1 - step.foot] - extension[step.foot])


def _is_gait(legs: Legs, chain: list[Step]) -> bool:
    """The leg that goes ahead is lifted, the other bears the body, and each lands and leaves nearly straight."""
    landings = [legs.extension[step.strike, step.foot] for step in chain if step.strike is not None]
    leavings = [legs.extension[step.other_off, 1 - step.foot] for step in chain if step.other_off is not None]
    heights = [(legs.hips[s.rows.start] - legs.ankles[s.rows.start])[1 - s.foot] @ UP for s in chain[1:]]
    return bool(
        len(chain) >= FEWEST_SWINGS
        and len(landings) >= 2
        and min(np.median(landings), np.median(leavings or [1])) > STRAIGHT
        and np.median([_lift(legs, step) for step in chain[1:]]) > SWING_LIFT
        and np.median(heights) > STANDING_HEIGHT * legs.length
    )


def _running(legs: Legs, chain: list[Step]) -> list[bool]:
    """Quick steps, with a high heel and little time on both feet. Each is judged together with its neighbours."""
    whole = chain[1:-1]
    times = np.array([(step.rows.stop - step.rows.start) / RATE for step in whole])
    supports = np.array([step.support or 0 for step in whole]) / times
    lifts = np.array([_lift(legs, step) for step in whole])
    pace = median_filter(times + SUPPORT_WEIGHT * supports - LIFT_WEIGHT * lifts, 5, mode="reflect")
    return np.pad(pace < RUNNING_PACE, 1, mode="edge").tolist()
