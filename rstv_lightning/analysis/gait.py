"""From heel strikes and toe-offs to the measures of gait. Lengths are mm and times are seconds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean, pstdev
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from rstv_lightning.analysis.footprints import footprints
from rstv_lightning.analysis.legs import RATE
from rstv_lightning.analysis.movement import SIDES, Movement
from rstv_lightning.analysis.steps import Bout, bouts
from rstv_lightning.geometry.rotations import unit

SLOWEST = 0.2  # leg lengths a second
EVEN = 0.3  # how far the times of steps on a treadmill may spread, over their mean
FEET = list(SIDES)
PER_SIDE = ("step_length", "step_time", "stride_length", "stride_time", "stance_share")


class Event(NamedTuple):
    time: float
    side: str
    name: str  # heel_strike or toe_off


class Footfall(NamedTuple):
    """A heel strike. Its step ends with it, and its stride and stance begin with it. None is what was not seen."""

    time: float
    side: str
    kind: str  # walking or running, perhaps followed by backwards
    treadmill: bool  # or a camera that travels with the person
    step_length: float | None
    step_time: float | None
    stride_length: float | None
    stride_time: float | None
    stance_share: float | None


class _Way(NamedTuple):
    seconds: float
    vector: Float[np.ndarray, "3"]


@dataclass(frozen=True)
class Gait:
    """The lists are empty if the person does not walk or run."""

    events: list[Event]
    footfalls: list[Footfall]
    spans: list[tuple[float, float]]  # the times between which they do

    def summaries(self) -> dict[str, dict[str, Any]]:
        """For each kind of gait."""
        kinds = dict.fromkeys(own.kind for own in self.footfalls)
        return {kind: _summary([own for own in self.footfalls if own.kind == kind]) for kind in kinds}


def measure_gait(movement: Movement, tracklets: Iterable[slice]) -> Gait:
    events: list[Event] = []
    footfalls: list[Footfall] = []
    spans = []
    for bout in (bout for rows in tracklets for bout in bouts(movement, rows)):
        own = list(_footfalls(bout, movement.viewpoint))
        if _gets_somewhere(own, bout.legs.length):
            events += _events(bout)
            footfalls += own
            times = bout.legs.times[bout.steps[0].rows.start : bout.steps[-1].rows.stop]
            spans.append((float(times[0]), float(times[-1])))
    return Gait(sorted(events), sorted(footfalls, key=attrgetter("time")), sorted(spans))


def _gets_somewhere(footfalls: list[Footfall], leg_length: float) -> bool:
    """Footwork on the spot is no gait. It can look like a treadmill's, but that is even."""
    lengths, times = _steps(footfalls)
    if not times or sum(lengths) < SLOWEST * leg_length * sum(times):
        return False
    return not footfalls[0].treadmill or (len(times) >= 2 and pstdev(times) < EVEN * fmean(times) and min(lengths) > 0)


def _steps(footfalls: list[Footfall]) -> tuple[list[float], list[float]]:
    """The lengths and times of those that were seen whole."""
    lengths = [own.step_length for own in footfalls if own.step_length is not None]
    return lengths, [own.step_time for own in footfalls if own.step_time is not None]


def _events(bout: Bout) -> Iterator[Event]:
    for step in bout.steps:
        for row, foot, name in ((step.strike, step.foot, "heel_strike"), (step.other_off, 1 - step.foot, "toe_off")):
            if row is not None:
                yield Event(float(bout.legs.times[row]), FEET[foot], name)


def _footfalls(bout: Bout, viewpoint: Float[np.ndarray, "3"] | None) -> Iterator[Footfall]:
    legs = bout.legs
    prints, treadmill = footprints(bout, viewpoint)

    def way(first: int, last: int) -> _Way | None:
        if first < 0 or last >= len(bout.steps):
            return None
        start, end = bout.steps[first].strike, bout.steps[last].strike
        return None if start is None or end is None else _Way((end - start) / RATE, prints[last] - prints[first])

    for place, own in enumerate(bout.steps):
        if own.strike is None:
            continue
        step, stride = way(place - 1, place), way(place, place + 2)
        # A step's length leaves out its width, so it is measured along the stride that holds it.
        around = way(place - 2, place) or way(place - 1, place + 1)
        progression = unit(around.vector) if around else legs.forward[own.strike]
        off = bout.steps[place + 1].other_off if stride else None
        yield Footfall(
            time=float(legs.times[own.strike]),
            side=FEET[own.foot],
            kind=bout.kind,
            treadmill=treadmill,
            step_length=float(step.vector @ progression) if step else None,
            step_time=step.seconds if step else None,
            stride_length=float(np.linalg.norm(stride.vector)) if stride else None,
            stride_time=stride.seconds if stride else None,
            stance_share=(off - own.strike) / RATE / stride.seconds if stride and off else None,
        )


def _summary(footfalls: list[Footfall]) -> dict[str, Any]:
    """Asymmetry is Robinson's index: left less right, over their mean."""
    lengths, times = _steps(footfalls)
    summary: dict[str, Any] = {
        "steps": len(times),
        "treadmill": fmean(own.treadmill for own in footfalls) > 0.5,
        "cadence": 60 / fmean(times),  # steps a minute
        "speed": sum(lengths) / sum(times),  # mm a second
    }
    for measure in PER_SIDE:
        known = [(own.side, value) for own in footfalls if (value := getattr(own, measure)) is not None]
        values = [value for _, value in known]
        left, right = (_mean([value for own, value in known if own == side]) for side in FEET)
        summary[measure] = {
            "mean": _mean(values),
            "deviation": pstdev(values) if len(values) > 1 else None,
            "left": left,
            "right": right,
            "asymmetry": 2 * (left - right) / (left + right) if left and right else None,
        }
    return summary


def _mean(values: list[float]) -> float | None:
    return fmean(values) if values else None
