"""People through videos. All their boxes take each step together."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest

import numpy as np
import torch

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Boxes, Detections
from rstv_lightning.tracking.finding.detection import Follower
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.pursuit import Pursuit
from rstv_lightning.tracking.scene import Scene
from rstv_lightning.tracking.turns import Round

SceneMaker = Callable[[int, Sequence[Person], float], Scene]  # from a video, who is asked for in it, and the others


class Tracks:
    """Follows the `people` who are asked for, in one video or several, and so many `others` in each."""

    def __init__(self, tracker: Follower, scene: SceneMaker, people: Sequence[Person], others: float = 0) -> None:
        self.tracker = tracker
        videos = range(1 + max((person.video for person in people), default=0))
        self.scenes = [scene(video, [one for one in people if one.video == video], others) for video in videos]

    def observe(self, *videos: Iterable[Frame]) -> Iterator[Observation]:
        return (observation for _, observations in self.frames(*videos) for observation in observations)

    def frames(self, *videos: Iterable[Frame]) -> Iterator[tuple[Frame, list[Observation]]]:
        """Each video's frames in order, as soon as it is settled who is in them; see `Ledger`."""
        for _ in self._advance(videos[: len(self.scenes)]):
            for scene in self.scenes:
                yield from scene.ledger.settled()
        for scene in self.scenes:
            scene.finish()
            yield from scene.ledger.settled(ended=True)

    def _advance(self, videos: Sequence[Iterable[Frame]]) -> Iterator[None]:
        """Take a step at a time."""
        for frames in zip_longest(*videos):
            self.step({video: frame for video, frame in enumerate(frames) if frame is not None})
            yield

    def take(self, turns: Round) -> None:
        """A step in the videos whose next frame is looked at. In the others, boxes stay where they are."""
        if frames := {video: turn.frame for video, turn in enumerate(turns) if turn and turn.seen}:
            self.step(frames)
        for scene, turn in zip(self.scenes, turns, strict=True):
            if turn and not turn.seen:
                scene.pass_over(turn.frame)

    @torch.inference_mode()
    def step(self, frames: Mapping[int, Frame]) -> None:
        """Look at the next frame of each video that has one."""
        pursuits = {video: self.scenes[video].pursuits(frames[video].time) for video in frames}
        followed = self._follow({one: frames[video] for video, own in pursuits.items() for one in own.values()})
        for video, own in pursuits.items():
            self.scenes[video].look(frames[video], {trail: followed[one] for trail, one in own.items()})

    def _follow(self, frames: Mapping[Pursuit, Frame]) -> dict[Pursuit, Detections]:
        if not frames:
            return {}
        found = self.tracker.follow([*frames.values()], *last_and_expected(frames))
        return dict(zip(frames, found.rows(), strict=True))


def last_and_expected(frames: Mapping[Pursuit, Frame]) -> tuple[Boxes, Boxes]:
    """Where each box was last, and where its speed puts it in its frame."""
    boxes = np.array([(one.box, one.expected_box(frame.time)) for one, frame in frames.items()], float)
    return torch.from_numpy(boxes[:, 0]), torch.from_numpy(boxes[:, 1])
