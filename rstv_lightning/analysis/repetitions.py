"""Counting an exercise's repetitions, from the joint that moves most."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from rstv_lightning.analysis.angles import Angles
from rstv_lightning.analysis.movement import SIDES, Movement
from rstv_lightning.analysis.swings import swings

WATCHED = ("knee_flexion", "hip_flexion", "elbow_flexion", "shoulder_elevation")
SMALLEST = 30.0  # degrees of one repetition
REACH = 0.2  # of the whole range: how far beyond its middle each turning point lies
DURATION = (0.3, 20.0)  # seconds
FEWEST = 2  # one excursion could be anything
ALIKE = 0.35  # how far the ranges of an exercise's repetitions may spread, over their mean
RESTING = 0.1  # of a repetition's range: how near to its starting angle it begins and ends
TRAVELLING = 500.0  # mm a second, from which someone is taking steps even if no gait is found
LEGS_FIRST = 1.5  # arms swing far in a squat, so they must move this many times as far as the legs to name it


class Repetition(NamedTuple):
    start: float  # seconds
    turn: float
    end: float
    low: float  # degrees
    high: float


class Exercise(NamedTuple):
    """The repetitions that one angle shows."""

    angle: str
    repetitions: list[Repetition]

    @property
    def range_of_motion(self) -> float:
        return float(np.mean([own.high - own.low for own in self.repetitions]))


def count_repetitions(
    movement: Movement, angles: Angles, tracklets: Sequence[slice], gait: Iterable[tuple[float, float]]
) -> list[Exercise]:
    """Each angle that repeats, with the most telling first. Steps, in the spans of `gait`, are no repetitions."""
    times = movement.times
    stepping = _travel(movement) > TRAVELLING
    for start, end in gait:
        stepping |= (times >= start) & (times <= end)
    exercises = []
    for name in (f"{side}_{angle}" for angle in WATCHED for side in SIDES):
        if name in angles:
            found = [own for rows in tracklets for own in _repetitions(times[rows], angles[name][rows], stepping[rows])]
            ranges = [own.high - own.low for own in found]
            if len(found) >= FEWEST and np.std(ranges) < ALIKE * np.mean(ranges):
                exercises.append(Exercise(name, found))
    return sorted(exercises, key=_weight, reverse=True)


def _travel(movement: Movement) -> Float[np.ndarray, " N"]:
    """The level distance that the body covers in the second around each frame, mm."""
    middles = movement.joints.mean(1)[:, [0, 2]]
    known = np.isfinite(middles).all(1)
    if not known.any():
        return np.zeros(len(known))
    before, after = (
        np.stack([np.interp(movement.times + lag, movement.times[known], axis) for axis in middles[known].T])
        for lag in (-0.5, 0.5)
    )
    return np.linalg.norm(after - before, axis=0)


def _weight(exercise: Exercise) -> float:
    return exercise.range_of_motion * (LEGS_FIRST if "knee" in exercise.angle else 1)


def _repetitions(
    times: Float[np.ndarray, " N"], curve: Float[np.ndarray, " N"], stepping: np.ndarray
) -> list[Repetition]:
    """A squat starts straight, and a sit-to-stand bent: it takes whichever is seen whole more often."""
    known = np.isfinite(curve) & ~stepping
    if known.sum() < 3:
        return []
    times, curve = times[known], curve[known]
    low, high = np.quantile(curve, [0.01, 0.99])
    if high - low < SMALLEST:
        return []
    found = swings(curve - (low + high) / 2, REACH * (high - low))
    turns = [own.rows.start + int((own.sign * curve[own.rows]).argmax()) for own in found]
    by_sign: dict[int, list[Repetition]] = {1: [], -1: []}
    for swing, before, turn, after in zip(found[1:], turns, turns[1:], turns[2:], strict=False):
        start = turn - _rows_to_rest(curve[before : turn + 1][::-1])
        end = turn + _rows_to_rest(curve[turn : after + 1])
        own = curve[before : after + 1]
        if np.ptp(own) >= SMALLEST and DURATION[0] <= times[end] - times[start] <= DURATION[1]:
            values = np.r_[times[[start, turn, end]], own.min(), own.max()]
            by_sign[swing.sign].append(Repetition(*values.tolist()))
    return max(by_sign.values(), key=len)


def _rows_to_rest(curve: Float[np.ndarray, " N"]) -> int:
    """From a turning point until the curve is nearly at its last value."""
    return int(np.argmax(np.abs(curve - curve[-1]) <= RESTING * abs(curve[0] - curve[-1])))
