"""What `Pipeline.describe` made of one person in a clip, into a cache entry and out again."""

import math
from collections.abc import Iterable, Iterator

import torch

from rstv_lightning.inference.records import Described, TrackedFrame
from rstv_lightning.io.cache.entries import Chunk, Entry

NO_BOX = (math.nan,) * 3


def recorded(records: Iterable[Described]) -> Iterator[Chunk]:
    for record in records:
        frames = [[frame.time, *(frame.box or NO_BOX)] for frame in record.frames]
        yield {"records": torch.tensor([[len(frames), len(record.features), record.last]])}
        if frames:
            yield {"frames": torch.tensor(frames, dtype=torch.float64)}
        if shown := [frame.visibility for frame in record.frames if frame.visibility]:
            yield {"visibility": torch.tensor(shown)}
        if record.features:
            yield {"features": torch.stack(record.features)}


def replayed(entry: Entry) -> Iterator[Described]:
    rows = entry.read("frames").tolist()
    shown = iter(entry.read("visibility").tolist() if "visibility" in entry else ())
    frames = (
        TrackedFrame(time, None) if math.isnan(side) else TrackedFrame(time, (u, v, side), next(shown, ()))
        for time, u, v, side in rows
    )
    done = 0
    for frame_count, feature_count, last in entry.read("records").tolist():
        features = entry.read("features", done + torch.arange(feature_count)).unbind() if feature_count else ()
        done += feature_count
        yield Described(0, 0, [next(frames) for _ in range(frame_count)], list(features), bool(last))
