"""The steps from observations to poses for a ready model. Tracking has already given each frame's keypoints."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch

from rstv_lightning.geometry.timeline import interpolate
from rstv_lightning.inference.records import Posed, Who
from rstv_lightning.inference.tracklets import by_tracklet
from rstv_lightning.ready.skeleton import LIMBS, SKELETON, span_of
from rstv_lightning.ready.steps import Keypoints
from rstv_lightning.regressors.filter import Looks, PoseFilter
from rstv_lightning.runtime.route import Route
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.pose_tracker import PoseTracker

LARGE_VIEW = 0.93  # the large network's crop over the box
HARD = 0.05  # the small network's expected error, in spans, above which the large one looks sooner
SOONER = 0.55  # ... after this share of its usual interval
MOST_CORRECTIONS = 64  # in a batch. Their frames are kept meanwhile
NOT_SEEN = torch.full((len(SKELETON.names), 4), torch.nan)


@dataclass(frozen=True)
class ReadyPipeline:
    """Its poses are `Keypoints`, and its boxes are the root's place and the body's span, all in pixels."""

    small: PoseTracker
    large: PoseTracker | None
    large_rate: float
    filter: PoseFilter
    chunk: float  # seconds that are filtered at once; it sets speed and delay, and never the result
    route: Route

    def poses(self, observations: Iterable[Observation]) -> Iterator[Posed]:
        def nobody(who: Who, time: float) -> Posed:
            return Posed.nobody(who, [time], *NOT_SEEN.shape)

        submit = self.route.submitter(self._corrections, MOST_CORRECTIONS)
        return by_tracklet(observations, partial(_Tracklet, self, submit), nobody)

    def _corrections(self, observations: list[Observation]) -> list[Keypoints]:
        assert self.large is not None
        return _keypoints(self.large, observations, LARGE_VIEW)


class _Look(NamedTuple):
    time: float
    small: Keypoints
    large: Future[Keypoints] | None


class _Tracklet:
    def __init__(self, pipeline: ReadyPipeline, submit: Callable[[Observation], Future[Keypoints]], who: Who) -> None:
        self.pipeline = pipeline
        self.submit = submit
        self.who = who
        self.looks: deque[_Look] = deque()
        self.waiting: deque[float] = deque()  # the times of frames that have no pose yet
        self.corrections: deque[Future[Keypoints]] = deque()  # that may still be worked on
        self.correction_due = -torch.inf
        self.latest: Observation | None = None  # the last look, unless the large network has it too

    def add(self, observation: Observation) -> Iterator[Posed]:
        time = observation.frame.time
        self.waiting.append(time)
        small = observation.keypoints
        if small is None and (observation.given or not self.looks):
            [small] = _keypoints(self.pipeline.small, [observation])
        if small is None:
            return
        self.latest = observation
        self.looks.append(_Look(time, small, None))
        if time >= self.correction_due:
            self._correct()
        if time - self.pipeline.filter.ahead >= self.waiting[0] + self.pipeline.chunk:
            yield self._posed(until=time - self.pipeline.filter.ahead)

    def finish(self) -> Iterator[Posed]:
        """The large network also sees the last look, if that is nearer to the next correction than to the last."""
        if self.latest and self.pipeline.large_rate * (self.correction_due - self.latest.frame.time) < 0.5:
            self._correct()
        if self.waiting:
            yield self._posed(until=torch.inf)

    def _correct(self) -> None:
        """Have the large network look at the latest observation, while tracking goes on."""
        pipeline = self.pipeline
        if pipeline.large is None or self.latest is None:
            return
        small = self.looks[-1].small
        hard = small[LIMBS, 3].mean() > HARD * span_of(small[:, :3])
        # The usual interval is a little short too, since timestamps are rounded.
        self.correction_due = self.latest.frame.time + (SOONER if hard else 0.95) / pipeline.large_rate
        self.corrections.append(self.submit(self.latest))
        self.looks[-1] = self.looks[-1]._replace(large=self.corrections[-1])
        self.latest = None
        if len(self.corrections) > (MOST_CORRECTIONS if pipeline.route.gathers else pipeline.route.depth):
            self.corrections.popleft().result()

    @torch.inference_mode()
    def _posed(self, until: float) -> Posed:
        while len(self.looks) > 1 and self.looks[1].time < self.waiting[0] - self.pipeline.filter.behind:
            self.looks.popleft()
        looks = Looks(
            times=torch.tensor([look.time for look in self.looks], dtype=torch.float64),
            small=torch.stack([look.small for look in self.looks]),
            large=torch.stack([look.large.result() if look.large else NOT_SEEN for look in self.looks]),
        )
        keypoints, spans = self.pipeline.filter(looks)
        due = [self.waiting.popleft() for _ in range(sum(time <= until for time in self.waiting))]
        times = torch.tensor(due, dtype=torch.float64)
        boxes = torch.cat([keypoints[:, SKELETON.root, :2], spans[:, None]], dim=1)
        return Posed(*self.who, times, *(interpolate(rows, looks.times, times) for rows in (boxes, keypoints)))


@torch.inference_mode()
def _keypoints(network: PoseTracker, observations: list[Observation], view: float = 1.0) -> list[Keypoints]:
    boxes = torch.tensor([observation.box for observation in observations], dtype=torch.float64)
    boxes[:, 2] *= view
    return list(network.step([observation.frame for observation in observations], boxes).landmarks.unbind())
