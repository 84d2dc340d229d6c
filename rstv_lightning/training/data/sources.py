"""Where a regressor's training windows come from: the cache, or fresh work on the device."""

import math
from collections.abc import Iterator
from typing import NamedTuple, cast

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.config import VolumeConfig
from rstv_lightning.features.pyramid import Pyramid
from rstv_lightning.features.windows import overlapping, reach, rows_around, windows
from rstv_lightning.io.cache.entries import Cache, Chunk, Entry, fingerprint
from rstv_lightning.model import PoseModel
from rstv_lightning.runtime.ranks import own_share, shared_map, world_size
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.training.data.augmentation import Jitter, random_jitter
from rstv_lightning.training.data.batches import Samples
from rstv_lightning.training.data.rectified_clips import Footage, Run

CHUNK = 16  # frames described at once
STABILISED_STRIDE = 4  # a stabilised window costs T times as much, and its neighbours are nearly alike
POOL_RUNS = 1024  # how many runs built on the fly are kept to draw batches from
POOL_STRIDE = 4  # the pool, too, keeps one window in this many


class WindowBatch(NamedTuple):
    cells: Float[Tensor, "B T bins G G"]
    poses: Float[Tensor, "B J 3"]


class PooledBatch(NamedTuple):
    cells: Float[Tensor, "B C bins G G"]  # already summed into temporal cells
    poses: Float[Tensor, "B J 3"]


class RunBatch(NamedTuple):
    footage: Footage  # all that the windows of these poses read
    poses: Float[Tensor, "N J 3"]


class CachedVolumes:
    """Windows gathered from per-frame features on disk. Each of a run's `copies` has a jitter of its own.

    The entries depend on no setting of the window, so they serve a whole sweep over it.
    """

    def __init__(self, runs: list[Run], model: PoseModel, config: VolumeConfig | None, cache: Cache, seed: int) -> None:
        self.window, self.halo = model.spec.window, model.features.halo
        features = fingerprint(model.features.identity(), self.depends_on(model))

        def copy(which: tuple[int, int]) -> Entry:
            run = runs[which[0]]
            jitter = random_jitter(len(run), config, generator_for(seed, *which))
            stored = run.labelled if self.depends_on(model) else None
            key = fingerprint(run.regions.key, run.labels.key, stored, jitter, features)
            return cache.entry("cells", key, lambda: self.build(run, jitter, model))

        which = [(run, number) for run in range(len(runs)) for number in range(config.copies if config else 1)]
        self.entries, self.lengths = shared_map(copy, which, "Describing frames"), [len(runs[run]) for run, _ in which]
        self.samples = Samples([self.rows(runs[run]) for run, _ in which])

    def depends_on(self, model: PoseModel) -> list[int]:
        """What else, beside the per-frame features' own settings, shapes an entry."""
        return []

    def rows(self, run: Run) -> Tensor:
        return run.labelled

    def build(self, run: Run, jitter: Jitter, model: PoseModel) -> Iterator[Chunk]:
        """Cells for every frame, and for `halo` more at each end, which stand for all repeats of the edge frame."""
        features, padded = model.quick_features(), rows_around(0, len(run), 2 * self.halo, 2 * self.halo, len(run))
        for rows in map(torch.tensor, overlapping(padded.tolist(), CHUNK, 2 * self.halo)):
            yield {"cells": Footage(run.regions_at(rows), jitter.at(rows)).cells(features).half()}
        yield {"poses": run.poses_at(torch.arange(len(run)), jitter)}

    def draw(self, count: int, generator: torch.Generator) -> WindowBatch | PooledBatch:
        return self.gather(self.samples.draw(count, generator))

    def gather(self, picks: list[list[int]]) -> WindowBatch | PooledBatch:
        cells, poses = self.stretches(picks, 1)
        return WindowBatch(cells, poses[:, 0])

    def stretches(
        self, picks: list[list[int]], length: int
    ) -> tuple[Float[Tensor, "B T+length-1 ..."], Float[Tensor, "B length J 3"]]:
        """The cells that the windows of `length` consecutive frames read, and those frames' poses."""
        cells, poses, around = [], [], reach(self.window)
        for number, row in picks:
            entry, count, first = self.entries[number], self.lengths[number], row + self.halo
            cells.append(entry.read("cells", rows_around(first, first + length, *around, count + 2 * self.halo)))
            poses.append(entry.read("poses", rows_around(row, row + length, 0, 0, count)))
        return torch.stack(cells), torch.stack(poses)


class StabilisedVolumes(CachedVolumes):
    """For `motion=flow`, whose windows share no cells: each is described alone, and stored as its temporal cells."""

    def depends_on(self, model: PoseModel) -> list[int]:
        return [self.window, cast(Pyramid, model.features).temporal_cell]

    def rows(self, run: Run) -> Tensor:
        return torch.arange(math.ceil(len(run.labelled) / STABILISED_STRIDE))

    def build(self, run: Run, jitter: Jitter, model: PoseModel) -> Iterator[Chunk]:
        features, (before, after) = cast(Pyramid, model.features), reach(self.window)
        for centres in run.labelled[::STABILISED_STRIDE].split(CHUNK):
            near = centres.diff().le(self.window).all()
            for group in [centres] if near else centres.split(1):  # neighbours still share their flows
                first = int(group[0])
                rows = rows_around(first, int(group[-1]) + 1, before + self.halo, after + self.halo, len(run))
                volumes = windows(Footage(run.regions_at(rows), jitter.at(rows)).cells(features)[None], self.window)
                cells = torch.cat([features.temporal_cells(volumes[row, None]) for row in (group - first).tolist()])
                yield {"cells": cells.half(), "poses": run.poses_at(group, jitter.at(group))}

    def gather(self, picks: list[list[int]]) -> PooledBatch:
        parts = (
            torch.stack([self.entries[number].read(name, row) for number, row in picks]) for name in PooledBatch._fields
        )
        return PooledBatch(*parts)


class FreshVolumes:
    """A newly jittered run for every step. Its windows join a pool on the device, and the batch is drawn from that.

    A batch of one run's windows would be nearly one sample, and a batch of lone volumes T times the work.
    """

    def __init__(self, runs: list[Run], model: PoseModel, config: VolumeConfig | None) -> None:
        self.runs, self.model, self.config = runs, model, config
        self.samples = Samples([run.labelled for run in runs])
        self.pool: list[Tensor] = []
        self.added = 0

    def draw(self, count: int, generator: torch.Generator) -> RunBatch:
        """A run of its own for each rank."""
        [[number, middle]], count = self.samples.draw(world_size(), generator), len(own_share(torch.arange(count)))
        run, halo = self.runs[number], self.model.features.halo
        first = max(0, min(middle - count // 2, len(run) - count))
        before, after = reach(self.model.spec.window)
        rows = rows_around(first, first + count, before + halo, after + halo, len(run))
        own = rows - rows[0]
        jitter = random_jitter(int(own[-1]) + 1, self.config, generator).at(own)
        poses = run.poses_at(rows, jitter)[before + halo : before + halo + count]
        poses[len(run) :] = torch.nan  # a run that is shorter than the batch
        return RunBatch(Footage(run.regions_at(rows), jitter), poses)

    def add(self, batch: RunBatch) -> None:
        stride = min(POOL_STRIDE, len(batch.poses))
        features, keep = cast(Pyramid, self.model.features), slice(self.added % stride, None, stride)
        volumes = windows(batch.footage.cells(features)[None], self.model.spec.window)
        size = len(batch.poses) // stride
        fresh = features.temporal_cells(volumes[keep][:size]).half(), batch.poses[keep][:size].to(volumes.device)
        self.pool = self.pool or [part.new_empty(POOL_RUNS, *part.shape) for part in fresh]
        for stored, part in zip(self.pool, fresh, strict=True):
            stored[self.added % POOL_RUNS] = part
        self.added += 1

    def from_pool(self, count: int) -> PooledBatch:
        held = min(self.added, POOL_RUNS) * self.pool[0].shape[1]
        picks = torch.randint(held, (count,), device=self.pool[0].device)
        return PooledBatch(*(stored.flatten(0, 1)[picks] for stored in self.pool))
