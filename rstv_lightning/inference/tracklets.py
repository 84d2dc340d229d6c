"""Sorting interleaved observations into tracklets."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from rstv_lightning.inference.records import Who
from rstv_lightning.tracking.observation import Observation

Record = TypeVar("Record", covariant=True)


class TrackletStep(Protocol[Record]):
    def add(self, observation: Observation) -> Iterator[Record]: ...

    def finish(self) -> Iterator[Record]: ...


def by_tracklet(
    observations: Iterable[Observation],
    begin: Callable[[Who], TrackletStep[Record]],
    nobody: Callable[[Who, float], Record],
) -> Iterator[Record]:
    """Give each tracklet a step of its own. `nobody` makes the record of a time at which a person was not found."""
    steps: dict[Who, TrackletStep[Record]] = {}
    for observation in observations:
        who = observation.video, observation.person
        if who in steps and (observation.after_pause or observation.box is None):
            yield from steps.pop(who).finish()
        if observation.box is None:
            yield nobody(who, observation.frame.time)
        else:
            if who not in steps:
                steps[who] = begin(who)
            yield from steps[who].add(observation)
    for step in steps.values():
        yield from step.finish()
