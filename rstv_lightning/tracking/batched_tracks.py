"""`Tracks` on the batched route, where a stretch of each video is at hand before its first frame is tracked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.tracking.finding.detection import Follower
from rstv_lightning.tracking.foresight import Foresight
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.pursuit import Pursuit
from rstv_lightning.tracking.tracks import SceneMaker, Tracks
from rstv_lightning.tracking.turns import Turn, turns_at

# A stretch ends at the first of these.
LONGEST = 2.0  # seconds
MOST_FRAMES = 128
MOST_PIXELS = 48_000_000


def stretch_frames(frame: Frame) -> int:
    """The most frames of this size in a stretch."""
    return min(MOST_FRAMES, 1 + MOST_PIXELS // (frame.size[0] * frame.size[1]))


class BatchedTracks(Tracks):
    """The tracker looks at about `rate` frames a second; see `Foresight`."""

    def __init__(
        self, tracker: Follower, scene: SceneMaker, people: Sequence[Person], others: float, rate: float
    ) -> None:
        super().__init__(tracker, scene, people, others)
        self.rate = rate
        self.foresight = Foresight(tracker)

    def _advance(self, videos: Sequence[Iterable[Frame]]) -> Iterator[None]:
        for stretches in zip_longest(*(_stretches(turns_at(frames, self.rate)) for frames in videos), fillvalue=()):
            self.foresight.show(stretches)
            for turns in zip_longest(*stretches):
                self.take(turns)
                yield

    def _follow(self, frames: Mapping[Pursuit, Frame]) -> dict[Pursuit, Detections]:
        idle = (trail.pursuit for scene in self.scenes for trail in scene.trails if scene.is_idle(trail))
        return self.foresight.follow(frames, seldom=idle)


def _stretches(turns: Iterable[Turn]) -> Iterator[list[Turn]]:
    stretch: list[Turn] = []
    for turn in turns:
        if stretch and (
            turn.frame.time - stretch[0].frame.time >= LONGEST or len(stretch) >= stretch_frames(turn.frame)
        ):
            yield stretch
            stretch = []
        stretch.append(turn)
    if stretch:
        yield stretch
