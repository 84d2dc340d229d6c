"""What `Pipeline.observe` saw of a clip, into a cache entry and out again."""

import math
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from rstv_lightning.features.windows import overlapping
from rstv_lightning.inference.assembly import Timeline
from rstv_lightning.inference.pipeline import Pipeline
from rstv_lightning.io.cache.entries import Chunk, Entry
from rstv_lightning.io.frames import Frame
from rstv_lightning.tracking.tracks import Locator

BLOCK = 256  # rows written or read at once


def recorded(pipeline: Pipeline, frames: Iterable[Frame], locate: Locator) -> Iterator[Chunk]:
    timeline = Timeline()
    for block in overlapping(pipeline.observe(frames, locate, timeline), BLOCK, 0):
        yield {"present": torch.tensor([item is not None for item in block])}
        if features := [item for item in block if item is not None]:
            yield {"features": torch.stack(features)}
    yield {"timeline": torch.tensor([[time, *(box or [math.nan] * 3)] for time, box in timeline], dtype=torch.float64)}


def replayed(entry: Entry) -> tuple[Iterator[Tensor | None], Timeline]:
    present, rows = entry.read("present"), entry.read("timeline").tolist()
    features = (row for block in torch.arange(int(present.sum())).split(BLOCK) for row in entry.read("features", block))
    timeline = Timeline((time, None if math.isnan(side) else (u, v, side)) for time, u, v, side in rows)
    return (next(features) if there else None for there in present.tolist()), timeline
