"""The steps from frames to poses, as streams, so that a file and a live camera take the same route.

Each stream carries a run's items at the model's frame rate, and a None for each frame in which nobody was found. No
step reads across a None.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, TypeVar

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.features.windows import overlapping, reach, windows, with_edges
from rstv_lightning.inference.assembly import Timeline
from rstv_lightning.io.frames import Frame
from rstv_lightning.model import PoseModel
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.motion.rectify import rectified
from rstv_lightning.tracking.tracks import Locator

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


@dataclass(frozen=True)
class Pipeline:
    model: PoseModel
    chunk_size: int  # frames described at once
    window_chunk: int  # windows regressed at once
    mapper: Mapper = map  # applies a step to each chunk, in order

    def observe(self, frames: Iterable[Frame], locate: Locator, timeline: Timeline) -> Iterator[Tensor | None]:
        """Track, crop and describe each frame once, noting it in `timeline`. None of this depends on the window."""

        def tracked() -> Iterator[Any]:
            for frame in frames:
                timeline.append((frame.time, box := locate(frame)))
                yield None if box is None else (frame, box)

        spec, size = self.model.spec, self.model.features.crop_size
        return by_run(lambda run: self.describe(rectified(run, size, spec.frame_rate, spec.aligned)), tracked())

    def describe(self, regions: Iterable[Regions]) -> Iterator[Tensor]:
        """Features of each region, and of `halo` more at each end, which stand for all repeats of the edge frame."""
        features, device = self.model.quick_features(), self.model.device

        @torch.inference_mode()
        def per_frame(chunk: list[Regions]) -> Tensor:
            return features.per_frame(sample_crops(Regions.stack(chunk).to(device), features.crop_size)[None])[0]

        halos = 2 * features.halo
        for chunk in self.mapper(per_frame, overlapping(with_edges(regions, halos, halos), self.chunk_size, halos)):
            yield from chunk

    def regress(self, observed: Iterable[Tensor | None]) -> Iterator[Float[Tensor, "N J values"] | None]:
        """Chunks of poses, on the CPU; see `PoseModel.poses`."""
        window, halo = self.model.spec.window, self.model.features.halo
        (before, after), regressor = (frames - halo for frames in reach(window)), self.model.quick_regressor()

        @torch.inference_mode()
        def per_window(chunk: list[Tensor]) -> Tensor:
            return self.model.poses(windows(torch.stack(chunk)[None].to(self.model.device), window), regressor).cpu()

        def poses(run: Iterable[Tensor]) -> Iterator[Tensor]:
            padded = with_edges(run, max(before, 0), max(after, 0))
            if min(before, after) < 0:  # the window is narrower than the halo
                padded = (chunk[0] for chunk in overlapping(islice(padded, max(-before, 0), None), 1, max(-after, 0)))
            return self.mapper(per_window, overlapping(padded, self.window_chunk, window - 1))

        return by_run(poses, observed)


def by_run(step: Callable[[Any], Iterable[Result]], items: Iterable[Item | None]) -> Iterator[Result | None]:
    """Apply a step to each run of items, and pass on the Nones between them."""
    for present, run in groupby(items, lambda item: item is not None):
        yield from step(run) if present else (None for _ in run)  # noqa: B031 (one branch runs)
