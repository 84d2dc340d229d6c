"""`Tracks` for a ready model, whose network is slow enough that two frames must be worked on at once."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

import torch

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Boxes, Detections
from rstv_lightning.runtime.parallel import Workers
from rstv_lightning.tracking.eyes import ReadyEyes
from rstv_lightning.tracking.finding.detection import Detector
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.pose_tracker import PoseTracker
from rstv_lightning.tracking.pursuit import Pursuit
from rstv_lightning.tracking.scene import Scene
from rstv_lightning.tracking.tracks import Tracks, last_and_expected

AHEAD = 0.14  # seconds over which a box may be predicted from a person's speed while an answer is still to come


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

    def __init__(
        self,
        tracker: PoseTracker,
        detector: Detector,
        people: Sequence[Person],
        others: float,
        rate: float,
        workers: Workers,
    ) -> None:
        super().__init__(tracker, partial(Scene, ReadyEyes(tracker), detector), people, others)
        self.rate = rate
        self.workers = workers
        self.started: dict[Frame, dict[Pursuit, tuple[Future[Detections], int]]] = {}  # a batch, and a row in it

    def _advance(self, videos: Sequence[Iterable[Frame]]) -> Iterator[None]:
        waiting: deque[Round] = deque()
        for turns in zip_longest(*map(self._turns, videos)):
            while waiting and not self._may_start(turns, waiting):
                self._finish(waiting.popleft())
                yield
            self._start(turns)
            waiting.append(turns)
        for turns in waiting:
            self._finish(turns)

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

    def _may_start(self, turns: Round, waiting: Iterable[Round]) -> bool:
        for scene, turn in zip(self.scenes, turns, strict=True):
            if turn and turn.seen:
                unanswered = sum(1 for earlier in waiting if (own := earlier[scene.video]) and own.seen)
                if unanswered > 1 or (unanswered and not (scene.trails and turn.frame.time - scene.time <= AHEAD)):
                    return False
        return True

    def _start(self, turns: Round) -> None:
        pairs = zip(self.scenes, turns, strict=True)
        looks = [
            (trail.pursuit, turn)
            for scene, turn in pairs
            if turn and turn.seen
            for trail in scene.trails
            if not scene.is_idle(trail)
        ]
        # A GPU takes them as one batch, and each core one at a time.
        batches = [[look] for look in looks] if self.tracker.device.type == "cpu" else [looks] * bool(looks)
        for batch in batches:
            frames = {pursuit: turn.frame for pursuit, turn in batch}
            mirrored = [turn.mirrored for _, turn in batch]
            answer = self.workers.submit(self._look, [*frames.values()], *last_and_expected(frames), mirrored)
            for row, (pursuit, frame) in enumerate(frames.items()):
                self.started.setdefault(frame, {})[pursuit] = answer, row

    @torch.inference_mode()
    def _look(self, frames: list[Frame], last: Boxes, expected: Boxes, mirrored: list[bool]) -> Detections:
        return self.tracker.follow(frames, last, expected, mirrored)

    def _finish(self, turns: Round) -> None:
        if frames := {video: turn.frame for video, turn in enumerate(turns) if turn and turn.seen}:
            self.step(frames)
        for scene, turn in zip(self.scenes, turns, strict=True):
            if turn:
                self.started.pop(turn.frame, None)
            if turn and not turn.seen:
                scene.pass_over(turn.frame)

    def _follow(self, frames: Mapping[Pursuit, Frame]) -> dict[Pursuit, Detections]:
        started = {one: look for one, frame in frames.items() if (look := self.started.get(frame, {}).get(one))}
        others = super()._follow({one: frame for one, frame in frames.items() if one not in started})
        return others | {one: answer.result().rows()[row] for one, (answer, row) in started.items()}
