"""What `Pipeline.describe` made of one person in a clip, into a cache entry and out again."""

import math
from collections.abc import Iterable, Iterator

import torch

from rstv_lightning.inference.records import Described
from rstv_lightning.io.cache.entries import Chunk, Entry

NO_BOX = (math.nan,) * 3


def recorded(records: Iterable[Described]) -> Iterator[Chunk]:
    for record in records:
        frames = [[time, *(box or NO_BOX)] for time, box in record.frames]
        yield {"records": torch.tensor([[len(frames), len(record.features), record.last]])}
        if frames:
            yield {"frames": torch.tensor(frames, dtype=torch.float64)}
        if record.features:
            yield {"features": torch.stack(record.features)}


def replayed(entry: Entry) -> Iterator[Described]:
    rows = entry.read("frames").tolist()
    frames = ((time, None if math.isnan(side) else (u, v, side)) for time, u, v, side in rows)
    done = 0
    for frame_count, feature_count, last in entry.read("records").tolist():
        features = entry.read("features", done + torch.arange(feature_count)).unbind() if feature_count else ()
        done += feature_count
        yield Described(0, 0, [next(frames) for _ in range(frame_count)], list(features), bool(last))
