"""`Tracks` for a ready model, whose network is slow enough that two frames must be worked on at once."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

import torch

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Boxes, Detections
from rstv_lightning.ready.skeleton import LIMBS, SKELETON
from rstv_lightning.runtime.parallel import Workers
from rstv_lightning.tracking.appearance import ALIKE
from rstv_lightning.tracking.association import most_alike
from rstv_lightning.tracking.detection import SURE, Detector
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.person import Person
from rstv_lightning.tracking.pose_tracker import PoseTracker, box_fit
from rstv_lightning.tracking.tracks import GRACE, Tracks, last_and_expected

AHEAD = 0.14  # seconds over which a box may be predicted from a person's speed while an answer is still to come
COASTING = 0.5  # seconds after a loss in which a person is looked for where their speed would have taken them
RECENT = 1.0  # seconds after a loss in which it still matters where they were
NEAR = 0.75  # box sides
SPEED = 1.5  # box sides a second: a jog
GOOD_FIT = 0.5  # of a person's outline to a rough box, from which nobody else can fit better
SIZE_LAG = 0.5  # seconds over which the box's size is averaged
ROOM = 2.0  # a box's side is at least this many times the way from the root to the furthest joint


class _Turn(NamedTuple):
    frame: Frame
    seen: bool  # whether the network looks at it
    mirrored: bool  # every other look is at the mirror image, so that smoothing averages the two at no cost


Round = tuple[_Turn | None, ...]  # the next frame of each video that has one


class ReadyTracks(Tracks):
    """The network looks at about `rate` frames a second. The others take the last box, and have no keypoints.

    A look starts before the one in front of it is answered. That order is fixed, so the cores do not matter.
    """

    tracker: PoseTracker
    suspicious = 2 * ALIKE  # real people change that much as they turn

    def __init__(
        self, tracker: PoseTracker, detector: Detector, people: Sequence[Person], rate: float, workers: Workers
    ) -> None:
        super().__init__(tracker, detector, people)
        self.rate = rate
        self.workers = workers
        self.started: dict[tuple[Person, Frame], tuple[Future[Detections], int]] = {}  # a batch, and a row in it

    def observe(self, *videos: Iterable[Frame]) -> Iterator[Observation]:
        waiting: deque[Round] = deque()
        for turns in zip_longest(*map(self._turns, videos)):
            while waiting and not self._may_start(turns, waiting):
                yield from self._finish(waiting.popleft())
            self._start(turns)
            waiting.append(turns)
        for turns in waiting:
            yield from self._finish(turns)

    def _turns(self, frames: Iterable[Frame]) -> Iterator[_Turn]:
        looks = 0
        last_look = -math.inf
        for frame, following in pairwise(chain(frames, [None])):
            assert frame is not None
            # The frame that is nearest to the time of the next look.
            seen = following is None or (frame.time + following.time) / 2 >= last_look + 1 / self.rate
            yield _Turn(frame, seen, mirrored=looks % 2 == 1)
            if seen:
                looks += 1
                last_look = frame.time

    def _looks(self, turns: Round) -> list[tuple[Person, _Turn]]:
        return [(person, turn) for person in self.people if (turn := turns[person.video]) and turn.seen]

    def _may_start(self, turns: Round, waiting: Iterable[Round]) -> bool:
        for person, turn in self._looks(turns):
            unanswered = sum(1 for earlier in waiting if (own := earlier[person.video]) and own.seen)
            if unanswered > 1 or (unanswered and not (person.held and turn.frame.time - person.seen_at <= AHEAD)):
                return False
        return True

    def _start(self, turns: Round) -> None:
        looks = [(person, turn) for person, turn in self._looks(turns) if person.held]
        # A GPU takes them as one batch, and each core one at a time.
        batches = [[look] for look in looks] if self.tracker.device.type == "cpu" else [looks] * bool(looks)
        for batch in batches:
            frames = [turn.frame for _, turn in batch]
            boxes = last_and_expected([person for person, _ in batch], frames)
            answer = self.workers.submit(self._look, frames, *boxes, [turn.mirrored for _, turn in batch])
            self.started |= {(person, turn.frame): (answer, row) for row, (person, turn) in enumerate(batch)}

    @torch.inference_mode()
    def _look(self, frames: list[Frame], last: Boxes, expected: Boxes, mirrored: list[bool]) -> Detections:
        return self.tracker.follow(frames, last, expected, mirrored)

    def _finish(self, turns: Round) -> Iterator[Observation]:
        if frames := {video: turn.frame for video, turn in enumerate(turns) if turn and turn.seen}:
            yield from self.step(frames)
        for person in self.people:
            if (turn := turns[person.video]) and not turn.seen:
                yield person.observation(turn.frame)

    def _follow(self, people: list[Person], frames: list[Frame]) -> None:
        for person, frame in zip(people, frames, strict=True):
            if (person, frame) in self.started:
                answer, row = self.started.pop((person, frame))
                self._update([person], [frame], answer.result().at(slice(row, row + 1)))
            else:
                super()._follow([person], [frame])

    def _find(self, person: Person, frame: Frame) -> Detections | None:
        self.started = {key: look for key, look in self.started.items() if key[0] is not person}
        if person.has_only_rough_box:
            return self._in_rough_box(person, frame)
        absence = frame.time - person.seen_at
        if absence <= COASTING:
            found = self.tracker.follow([frame], *last_and_expected([person], [frame]))
            if found.presence > (0 if absence <= GRACE else SURE):
                return found
        return super()._find(person, frame)

    def _search(self, person: Person, frame: Frame, within: float) -> Detections | None:
        """Soon after a loss, whoever is too far away is someone else, and whoever is near need be less alike."""
        absence = frame.time - person.seen_at
        if person.held or person.box is None or person.colours is None or absence > RECENT:
            return super()._search(person, frame, within)
        u, v, side = person.box
        rounds = list(self.detector(self.tracker, frame))
        for reach, tolerance in ((NEAR, 2 * within), (NEAR + SPEED * absence, within)):
            near = [one.at((one.boxes[:, :2] - torch.tensor([u, v])).norm(dim=1) < reach * side) for one in rounds]
            if found := most_alike(near, frame, self.tracker, person.colours, tolerance):
                return found
        return None

    def _in_rough_box(self, person: Person, frame: Frame) -> Detections | None:
        """The detector helps where the box is loose, or holds several people."""
        rough_box = torch.tensor([person.rough_box], dtype=torch.float64)
        best = self.tracker.acquire(frame, rough_box)
        best_fit = float(box_fit(best, frame, rough_box))
        if best_fit < GOOD_FIT and self.searches[person].is_due(frame, person.seen_at):
            for found in self.detector(self.tracker, frame):
                fit, row = box_fit(found, frame, rough_box).max(0)
                if fit > best_fit:
                    best = found.at(row[None])
                    best_fit = float(fit)
        return best if best_fit > 0 else None

    def _move(self, person: Person, box: list[float], frame: Frame, found: Detections, row: int) -> None:
        """The size follows sure frames, and leaves room for every joint."""
        person.keypoints = found.landmarks[row]
        keypoints = person.keypoints.numpy()
        weight = float(box[2] / keypoints[LIMBS, 3].mean()) ** 2
        reach = float(abs(keypoints[:, :2] - keypoints[SKELETON.root, :2]).max())
        side = person.size.add(box[2], frame.time, weight, SIZE_LAG)
        person.move_to((box[0], box[1], max(side, ROOM * reach)), frame.time)
