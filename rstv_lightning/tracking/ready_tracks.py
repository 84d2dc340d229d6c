"""`Tracks` for a ready model on the CPU's route, where network is so slow that two frames are worked on at once."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from itertools import zip_longest

import torch

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Boxes, Detections
from rstv_lightning.runtime.parallel import Workers
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.pose_tracker import PoseTracker
from rstv_lightning.tracking.pursuit import Pursuit
from rstv_lightning.tracking.tracks import SceneMaker, Tracks, last_and_expected
from rstv_lightning.tracking.turns import Round, turns_at

AHEAD = 0.14  # seconds over which a box may be predicted from a person's speed while an answer is still to come


class ReadyTracks(Tracks):
    """The network looks at about `rate` frames a second. The others take the last box, and have no keypoints.

    A look starts before the one in front of it is answered. That order is fixed, so the cores do not matter.
    """

    tracker: PoseTracker

    def __init__(
        self,
        tracker: PoseTracker,
        scene: SceneMaker,
        people: Sequence[Person],
        others: float,
        rate: float,
        workers: Workers,
    ) -> None:
        super().__init__(tracker, scene, people, others)
        self.rate = rate
        self.workers = workers
        self.started: dict[Frame, dict[Pursuit, Future[Detections]]] = {}

    def _advance(self, videos: Sequence[Iterable[Frame]]) -> Iterator[None]:
        waiting: deque[Round] = deque()
        for turns in zip_longest(*(turns_at(frames, self.rate) for frames in videos)):
            while waiting and not self._may_start(turns, waiting):
                self._finish(waiting.popleft())
                yield
            self._start(turns)
            waiting.append(turns)
        for turns in waiting:
            self._finish(turns)

    def _may_start(self, turns: Round, waiting: Iterable[Round]) -> bool:
        for scene, turn in zip(self.scenes, turns, strict=True):
            if turn and turn.seen:
                unanswered = sum(1 for earlier in waiting if (own := earlier[scene.video]) and own.seen)
                if unanswered > 1 or (unanswered and not (scene.trails and turn.frame.time - scene.time <= AHEAD)):
                    return False
        return True

    def _start(self, turns: Round) -> None:
        for scene, turn in zip(self.scenes, turns, strict=True):
            if turn and turn.seen:
                self.started[turn.frame] = {
                    trail.pursuit: self.workers.submit(
                        self._look, [turn.frame], *last_and_expected({trail.pursuit: turn.frame}), [turn.mirrored]
                    )
                    for trail in scene.trails
                    if not scene.is_idle(trail)
                }

    @torch.inference_mode()
    def _look(self, frames: list[Frame], last: Boxes, expected: Boxes, mirrored: list[bool]) -> Detections:
        return self.tracker.follow(frames, last, expected, mirrored)

    def _finish(self, turns: Round) -> None:
        self.take(turns)
        for turn in filter(None, turns):
            self.started.pop(turn.frame, None)

    def _follow(self, frames: Mapping[Pursuit, Frame]) -> dict[Pursuit, Detections]:
        started = {one: look for one, frame in frames.items() if (look := self.started.get(frame, {}).get(one))}
        others = super()._follow({one: frame for one, frame in frames.items() if one not in started})
        return others | {one: answer.result() for one, answer in started.items()}
