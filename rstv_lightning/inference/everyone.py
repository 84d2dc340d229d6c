"""From the interleaved records of several people to a prediction for each."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from rstv_lightning.errors import MAX_PEOPLE, InputError
from rstv_lightning.inference.pipeline import PoseSource
from rstv_lightning.inference.records import Posed
from rstv_lightning.inference.site import SitedAssembly
from rstv_lightning.io.frames import Frame
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.tracking.observation import Observation

People = int | Literal["all"]
Frames = Iterable[tuple[Frame, list[Observation]]]
Assemblies = Callable[[int], SitedAssembly]  # makes the one for a person's number

CLOCK = 0  # the number of nobody, whose records mark the frames even when they are empty
FIRST = 1


def checked_count(people: People) -> float:
    if people == "all":
        return math.inf
    if isinstance(people, bool) or not isinstance(people, int | np.integer) or not 1 <= people <= MAX_PEOPLE:
        raise InputError(f"people is {people!r}; give all, or a number from 1 to the limit of {MAX_PEOPLE}")
    return int(people)


def whole_video(
    frames: Frames, pipeline: PoseSource, assemblies: Assemblies, count: float, keep_first: bool
) -> list[Prediction]:
    """The `count` people who are seen largest and longest, numbered in the order in which they appear."""
    times: list[float] = []
    records: dict[int, list[Posed]] = defaultdict(list)
    for record in pipeline.poses(_with_clock(frames)):
        if record.person == CLOCK:
            times += record.times.tolist()
        elif record.boxes.isfinite().any():
            records[record.person].append(record)
        if len(records) > MAX_PEOPLE and count > MAX_PEOPLE:
            raise InputError(
                f"more than {MAX_PEOPLE} people have been seen by {times[-1]:g} s, which is the limit; "
                "ask for a number of people, or for a shorter part with start and end"
            )

    def prominence(number: int) -> float:
        if keep_first and number == FIRST:
            return math.inf
        return sum(float(record.boxes[:, 2].nansum()) for record in records[number])

    chosen = sorted(sorted(records, key=prominence, reverse=True)[: int(min(count, len(records)))])
    start = FIRST + (keep_first and FIRST not in chosen)
    return [
        replace(assemblies(number).whole(records.pop(number)).at_times(np.array(times)), person=place)
        for place, number in enumerate(chosen, start)
    ]


def frame_by_frame(frames: Frames, pipeline: PoseSource, assemblies: Assemblies) -> Iterator[dict[int, Prediction]]:
    """For each frame, the row of everyone who is tracked in it."""
    expected: deque[list[int]] = deque()
    rows: dict[int, deque[Prediction]] = defaultdict(deque)
    made: dict[int, SitedAssembly] = {}

    def noted() -> Frames:
        for frame, observations in frames:
            expected.append([observation.person for observation in observations if observation.box])
            yield frame, observations

    for record in pipeline.poses(_with_clock(noted())):
        number = record.person
        if record.boxes.isfinite().any():
            made[number] = made.get(number) or assemblies(number)
            rows[number].extend(replace(made[number](record), person=number).rows())
        while expected and all(rows[number] for number in expected[0]):
            yield {number: rows[number].popleft() for number in expected.popleft()}


def _with_clock(frames: Frames) -> Iterator[Observation]:
    for frame, observations in frames:
        yield Observation(0, CLOCK, frame, None)
        yield from observations
