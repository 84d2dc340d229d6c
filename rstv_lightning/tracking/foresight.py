"""Following bodies through many frames in one batch, though each frame's box depends on the answer before it.

Scouts look at a few of the frames to come, and the boxes between them are interpolated. The tracker then looks in all
those boxes at once. As each frame's turn comes, its answer is used only if its box is about where following frame by
frame would have put it. Otherwise the way from there is scouted again.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from jaxtyping import Float

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.tracking.finding.detection import Follower, plausible_box
from rstv_lightning.tracking.pursuit import Pursuit
from rstv_lightning.tracking.turns import Turn

# Times are seconds.
SPACING = 0.155  # between scouts. A line between them misses a body in free fall by 30 mm
MOMENTUM = 0.6  # for which a body is taken to keep its speed
LEAST_REACH = 0.3  # of the first plan for a body, and of any
GROWTH = 6  # a plan reaches this many times as far as the last ones have held

ROUNDS = 3  # of scouting. Each goes on from the last scout who was sure
# Each is in box sides, and the logarithm of size.
SURE_STEP = (0.15, 0.25)  # a scout whose box moved no further is sure
SWERVE = (0.3, 0.4)  # a scout who is further than this from where the others point has found someone else
TOLERANCE = (0.06, 0.12)  # between a planned box and the one that its frame turns out to need


def is_near(box: Box, other: Box, limits: tuple[float, float]) -> bool:
    return math.dist(box[:2], other[:2]) < limits[0] * other[2] and abs(math.log(box[2] / other[2])) < limits[1]


class _Answer(NamedTuple):
    planned: Box
    found: Detections


class _Plan(NamedTuple):
    answers: dict[Frame, _Answer]  # that are still to be used
    whole: bool  # whether the scouts came as far as they were sent
    sound_since: float  # when this plan began, or the first of those before it that were whole and held


class _Scouting:
    """The way of one body through some frames."""

    def __init__(self, pursuit: Pursuit, turns: Sequence[Turn]) -> None:
        self.turns = turns
        self.pursuit = copy(pursuit)  # at the last scout who was sure
        self.last = pursuit.box
        self.way = {turns[0].frame.time: pursuit.expected_box(turns[0].frame.time)}
        self.posts: list[Frame] = []  # those at which no scout is sure yet
        previous = turns[0].frame
        for frame, *_ in turns[1:]:
            if frame.time - previous.time >= SPACING or frame is turns[-1].frame:
                self.posts.append(previous := frame)
        self.reports: dict[Frame, Detections] = {}

    def guesses(self) -> dict[Frame, Box]:
        """Where scouts are to look. One who has found a body, but from afar, looks again there."""
        guesses = {}
        for frame in self.posts:
            found = self.reports.get(frame)
            ahead = self._ahead(frame.time)
            if found is None:
                guesses[frame] = ahead
            elif box := plausible_box(found, frame):
                guesses |= {} if _began_near(found, box) else {frame: box}
            elif not _began_near(found, ahead):
                guesses[frame] = ahead
        return guesses

    def advance(self) -> None:
        """Over the scouts who are sure, and in line."""
        while self.posts:
            frame = self.posts[0]
            found = self.reports[frame]
            box = plausible_box(found, frame)
            if box and not is_near(box, self._ahead(frame.time), SWERVE):
                del self.reports[frame]
                return
            if not box or not _began_near(found, box):
                return
            before = copy(self.pursuit)
            self.pursuit.move_to(box, frame.time, found)
            elapsed = frame.time - before.time
            self.pursuit.velocity = (box[0] - before.box[0]) / elapsed, (box[1] - before.box[1]) / elapsed
            self.way[self.posts.pop(0).time] = self.pursuit.box

    def _ahead(self, time: float) -> Box:
        """Nobody goes on rising or falling for long."""
        u, _, side = self.pursuit.expected_box(min(time, self.pursuit.time + MOMENTUM))
        return u, self.pursuit.expected_box(min(time, self.pursuit.time + SPACING))[1], side

    def boxes(self) -> Float[np.ndarray, "N 3"]:
        """For the first of its frames, as far as the way is known."""
        end = max(self.way)
        times = [turn.frame.time for turn in self.turns if turn.frame.time <= end]
        return np.stack([np.interp(times, list(self.way), axis) for axis in zip(*self.way.values(), strict=True)], 1)


def _began_near(found: Detections, box: Box) -> bool:
    return is_near(tuple(found.given[0].tolist()), box, SURE_STEP)


class Foresight:
    def __init__(self, tracker: Follower) -> None:
        self.tracker = tracker
        self.coming: dict[Frame, Sequence[Turn]] = {}  # each frame's look, and those after it
        self.plans: WeakKeyDictionary[Pursuit, _Plan] = WeakKeyDictionary()

    def show(self, stretches: Iterable[Sequence[Turn]]) -> None:
        """The next frames of each video."""
        looks = [[turn for turn in stretch if turn.seen] for stretch in stretches]
        self.coming = {turn.frame: own[row:] for own in looks for row, turn in enumerate(own)}

    def follow(self, frames: Mapping[Pursuit, Frame], seldom: Iterable[Pursuit] = ()) -> dict[Pursuit, Detections]:
        """Each body in its frame. Nothing is planned for those who are `seldom` looked at."""
        if astray := {one: frame for one, frame in frames.items() if not self._holds(one, frame)}:
            self._plan(astray, set(seldom))
        return {one: self.plans[one].answers.pop(frame).found for one, frame in frames.items()}

    def _holds(self, pursuit: Pursuit, frame: Frame) -> bool:
        answer = pursuit in self.plans and self.plans[pursuit].answers.get(frame)
        return bool(answer and is_near(answer.planned, pursuit.expected_box(frame.time), TOLERANCE))

    def _plan(self, frames: Mapping[Pursuit, Frame], seldom: set[Pursuit]) -> None:
        since = {one: self.plans[one].sound_since if one in self.plans else frame.time for one, frame in frames.items()}
        ways = {}
        for one, frame in frames.items():
            reach = 0 if one in seldom else max(LEAST_REACH, GROWTH * (frame.time - since[one]))
            ways[one] = _Scouting(one, [turn for turn in self.coming[frame] if turn.frame.time <= frame.time + reach])
        self._scout(list(ways.values()))
        boxes = {one: way.boxes() for one, way in ways.items()}
        turns = [turn for one, way in ways.items() for turn in way.turns[: len(boxes[one])]]
        expected = np.concatenate(list(boxes.values()))
        last = np.concatenate([[one.box, *own[:-1]] for one, own in boxes.items()])
        found = self.tracker.follow_plan(
            [turn.frame for turn in turns],
            torch.from_numpy(last),
            torch.from_numpy(expected),
            [turn.mirrored for turn in turns],
        )
        answers = zip((turn.frame for turn in turns), map(_Answer, expected.tolist(), found.rows()), strict=True)
        for one, frame in frames.items():
            before = self.plans.get(one)
            sound_since = since[one] if before and before.whole and not before.answers else frame.time
            self.plans[one] = _Plan(dict(islice(answers, len(boxes[one]))), not ways[one].posts, sound_since)

    def _scout(self, ways: list[_Scouting]) -> None:
        for _ in range(ROUNDS):
            looks = [(way, frame, box) for way in ways for frame, box in way.guesses().items()]
            if not looks:
                return
            boxes = torch.tensor([box for *_, box in looks], dtype=torch.float64)
            found = self.tracker.scout([frame for _, frame, _ in looks], boxes)
            for (way, frame, _), report in zip(looks, found.rows(), strict=True):
                way.reports[frame] = report
            for way in ways:
                way.advance()
