"""The steps from observations to poses, as streams of records, so that a file and a live camera take the same route.

The records of any number of people and videos may be interleaved. Each tracklet has buffers of its own, so no window
spans a gap or holds another person's frames.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.features.windows import SlidingChunks, window_extent
from rstv_lightning.geometry.timeline import SNAP, interpolate
from rstv_lightning.inference.predictor import Predictor
from rstv_lightning.inference.records import Described, Posed, TrackedFrame, Who
from rstv_lightning.inference.tracklets import by_tracklet
from rstv_lightning.motion.crops import Regions
from rstv_lightning.motion.rectify import Rectifier
from rstv_lightning.runtime.parallel import Backlog
from rstv_lightning.runtime.route import Route
from rstv_lightning.tracking.observation import Observation

MOST_FRAMES = 512  # in a batch of several chunks


class PoseSource(Protocol):
    def poses(self, observations: Iterable[Observation]) -> Iterator[Posed]:
        """Every observation's row, in order for each person."""


@dataclass(frozen=True)
class Pipeline:
    predictor: Predictor
    chunk_size: int  # frames described at once
    window_chunk: int  # windows regressed at once
    route: Route

    def poses(self, observations: Iterable[Observation]) -> Iterator[Posed]:
        return self.regress(self.describe(observations))

    def describe(self, observations: Iterable[Observation]) -> Iterator[Described]:
        """Crop and describe each frame once. None of this depends on the window."""
        submit = self.route.submitter(self.predictor.describe, MOST_FRAMES // self.chunk_size)
        return by_tracklet(observations, partial(_Describing, self, submit), Described.nobody)

    def regress(self, records: Iterable[Described]) -> Iterator[Posed]:
        """Each frame's pose, as soon as its window is whole."""
        tracklets: dict[Who, _Regressing] = {}
        frames = self.window_chunk + self.predictor.model.spec.window - 1
        submit = self.route.submitter(self.predictor.regress, MOST_FRAMES // frames)
        for record in records:
            who = record.video, record.person
            if who not in tracklets and not record.features:
                yield self._nobody(record)
                continue
            if who not in tracklets:
                tracklets[who] = _Regressing(self, submit, who, start=record.frames[0].time)
            yield from tracklets[who].add(record)
            if record.last:
                yield from tracklets.pop(who).finish()

    def _nobody(self, record: Described) -> Posed:
        model = self.predictor.model
        times = [frame.time for frame in record.frames]
        values = 4 if model.regressor.estimates_errors else 3
        return Posed.nobody((record.video, record.person), times, len(model.spec.joints), values)


class _Describing:
    """One tracklet, from observations to features.

    They begin and end with those of `halo` more frames, which stand for all repeats of the edge frame.
    """

    def __init__(self, pipeline: Pipeline, submit: Callable[[list[Regions]], Future[Tensor]], who: Who) -> None:
        spec = pipeline.predictor.model.spec
        halo = pipeline.predictor.model.features.halo
        self.who = who
        self.frames: list[TrackedFrame] = []
        self.rectifier = Rectifier(pipeline.predictor.model.features.crop_size, spec.frame_rate, spec.aligned)
        self.chunks = SlidingChunks[Regions](pipeline.chunk_size, overlap=2 * halo, before=2 * halo, after=2 * halo)
        self.backlog = Backlog(submit, pipeline.route.depth)

    def add(self, observation: Observation) -> Iterator[Described]:
        assert observation.box is not None
        self.frames.append(TrackedFrame(observation.frame.time, observation.box, observation.visibility))
        regions = self.rectifier.add(observation.frame, observation.box)
        if features := self.backlog.add(self.chunks.add(regions)):
            yield self._record(features, last=False)

    def finish(self) -> Iterator[Described]:
        chunks = self.chunks.add(self.rectifier.finish()) + self.chunks.finish()
        yield self._record(self.backlog.add(chunks) + self.backlog.finish(), last=True)

    def _record(self, chunks: list[Tensor], last: bool) -> Described:
        record = Described(*self.who, self.frames, [row for chunk in chunks for row in chunk.unbind()], last)
        self.frames = []
        return record


class _Regressing:
    """One tracklet, from features at the model's frame rate to poses at the video's own times."""

    def __init__(
        self, pipeline: Pipeline, submit: Callable[[list[Tensor]], Future[Tensor]], who: Who, start: float
    ) -> None:
        spec = pipeline.predictor.model.spec
        halo = pipeline.predictor.model.features.halo
        before, after = window_extent(spec.window)
        self.who = who
        self.start = start
        self.rate = spec.frame_rate
        self.waiting: deque[TrackedFrame] = deque()  # frames that have no pose yet
        self.count = 0  # poses so far
        self.latest: list[Tensor] = []  # the last of them, to interpolate from
        # The features already reach `halo` past each end. A window that is narrower leaves the rest out.
        self.chunks = SlidingChunks[Tensor](pipeline.window_chunk, spec.window - 1, before - halo, after - halo)
        self.backlog = Backlog(submit, pipeline.route.depth)

    def add(self, record: Described) -> Iterator[Posed]:
        self.waiting.extend(record.frames)
        for poses in self.backlog.add(self.chunks.add(record.features)):
            yield from self._posed(poses)

    def finish(self) -> Iterator[Posed]:
        for poses in self.backlog.add(self.chunks.finish()) + self.backlog.finish():
            yield from self._posed(poses)
        yield from self._posed(self.latest[0][:0], until=math.inf)

    def _posed(self, fresh: Float[Tensor, "N J values"], until: float | None = None) -> Iterator[Posed]:
        """The waiting frames up to the last of these poses, or `until` a time."""
        poses = torch.cat([*self.latest, fresh])
        self.latest = [poses[-1:]]
        self.count += len(fresh)
        ticks = self.start + torch.arange(self.count - len(poses), self.count, dtype=torch.float64) / self.rate
        until = until or float(ticks[-1]) + SNAP / self.rate
        due = []
        while self.waiting and self.waiting[0].time <= until:
            due.append(self.waiting.popleft())
        if due:
            times = torch.tensor([frame.time for frame in due], dtype=torch.float64)
            boxes = torch.tensor([frame.box for frame in due])
            visibility = torch.from_numpy(np.array([frame.visibility for frame in due], np.float32))
            yield Posed(
                *self.who, times, boxes, interpolate(poses, ticks, times), visibility if visibility.numel() else None
            )
