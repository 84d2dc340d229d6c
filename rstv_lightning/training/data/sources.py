"""Where a regressor's training windows come from: the cache, or fresh work on the device."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, cast

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.config import VolumeConfig
from rstv_lightning.features.extractor import Extractor
from rstv_lightning.features.pyramid import Pyramid
from rstv_lightning.features.windows import overlapping, rows_around, window_extent, windows
from rstv_lightning.io.cache.entries import Cache, Chunk, Entry
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.model import PoseModel
from rstv_lightning.runtime.ranks import own_share, shared_map, world_size
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.training.data.augmentation import Jitter, random_jitter
from rstv_lightning.training.data.batches import Samples
from rstv_lightning.training.data.rectified_clips import Footage, RectifiedClip

CHUNK = 16  # frames described at once
STABILISED_STRIDE = 4  # a stabilised window costs T times as much, and its neighbours are nearly alike
POOL_SEQUENCES = 1024  # how many sequences built on the fly are kept to draw batches from
POOL_STRIDE = 4  # the pool, too, keeps one window in this many


class WindowBatch(NamedTuple):
    cells: Float[Tensor, "B T bins G G"]
    poses: Float[Tensor, "B J 3"]


class PooledBatch(NamedTuple):
    cells: Float[Tensor, "B C bins G G"]  # already summed into temporal cells
    poses: Float[Tensor, "B J 3"]


class SequenceBatch(NamedTuple):
    footage: Footage  # all that the windows of these poses read
    poses: Float[Tensor, "N J 3"]


class CachedVolumes:
    """Windows gathered from per-frame features on disk. Each of a clip's `copies` has a jitter of its own.

    The entries depend on no setting of the window, so they serve a whole sweep over it.
    """

    def __init__(
        self, clips: list[RectifiedClip], model: PoseModel, config: VolumeConfig | None, cache: Cache, seed: int
    ) -> None:
        self.window = model.spec.window
        self.halo = model.features.halo
        features = model.features.folded()
        describer = fingerprint(code_of(self), model.features_key(), self.depends_on(model))

        def describe(copy: tuple[int, int]) -> Entry:
            clip = clips[copy[0]]
            jitter = random_jitter(len(clip), config, generator_for(seed, *copy))
            stored = clip.labelled if self.depends_on(model) else None
            key = fingerprint(clip.regions.key, clip.labels.key, stored, jitter, describer)
            return cache.entry("cells", key, lambda: self.build(clip, jitter, features))

        copies = list(product(range(len(clips)), range(config.copies if config else 1)))
        self.entries = shared_map(describe, copies, "Describing frames")
        self.lengths = [len(clips[number]) for number, _ in copies]
        self.samples = Samples([self.rows(clips[number]) for number, _ in copies])

    def depends_on(self, model: PoseModel) -> list[int]:
        """What else, beside the per-frame features' own settings, shapes an entry."""
        return []

    def rows(self, clip: RectifiedClip) -> Tensor:
        return clip.labelled

    def build(self, clip: RectifiedClip, jitter: Jitter, features: Extractor) -> Iterator[Chunk]:
        """Cells for every frame, and for `halo` more at each end, which stand for all repeats of the edge frame."""
        padded = rows_around(0, len(clip), 2 * self.halo, 2 * self.halo, len(clip))
        for rows in map(torch.tensor, overlapping(padded.tolist(), CHUNK, 2 * self.halo)):
            yield {"cells": Footage(clip.regions_at(rows), jitter.at(rows)).cells(features).half()}
        yield {"poses": clip.poses_at(torch.arange(len(clip)), jitter)}

    def draw(self, count: int, generator: torch.Generator) -> WindowBatch | PooledBatch:
        return self.gather(self.samples.draw(count, generator))

    def gather(self, picks: list[list[int]]) -> WindowBatch | PooledBatch:
        cells, poses = self.stretches(picks, 1)
        return WindowBatch(cells, poses[:, 0])

    def stretches(
        self, picks: list[list[int]], length: int
    ) -> tuple[Float[Tensor, "B T+length-1 ..."], Float[Tensor, "B length J 3"]]:
        """The cells that the windows of `length` consecutive frames read, and those frames' poses."""
        cells = []
        poses = []
        around = window_extent(self.window)
        for number, row in picks:
            entry = self.entries[number]
            count = self.lengths[number]
            first = row + self.halo
            cells.append(entry.read("cells", rows_around(first, first + length, *around, count + 2 * self.halo)))
            poses.append(entry.read("poses", rows_around(row, row + length, 0, 0, count)))
        return torch.stack(cells), torch.stack(poses)


class StabilisedVolumes(CachedVolumes):
    """For `motion=flow`, whose windows share no cells: each is described alone, and stored as its temporal cells."""

    def depends_on(self, model: PoseModel) -> list[int]:
        return [self.window, cast(Pyramid, model.features).temporal_cell]

    def rows(self, clip: RectifiedClip) -> Tensor:
        return torch.arange(math.ceil(len(clip.labelled) / STABILISED_STRIDE))

    def build(self, clip: RectifiedClip, jitter: Jitter, features: Extractor) -> Iterator[Chunk]:
        pyramid = cast(Pyramid, features)
        before, after = window_extent(self.window)
        for centres in clip.labelled[::STABILISED_STRIDE].split(CHUNK):
            near = centres.diff().le(self.window).all()
            for group in [centres] if near else centres.split(1):  # neighbours still share their flows
                first = int(group[0])
                rows = rows_around(first, int(group[-1]) + 1, before + self.halo, after + self.halo, len(clip))
                volumes = windows(Footage(clip.regions_at(rows), jitter.at(rows)).cells(features)[None], self.window)
                cells = torch.cat([pyramid.temporal_cells(volumes[row, None]) for row in (group - first).tolist()])
                yield {"cells": cells.half(), "poses": clip.poses_at(group, jitter.at(group))}

    def gather(self, picks: list[list[int]]) -> PooledBatch:
        parts = (
            torch.stack([self.entries[number].read(name, row) for number, row in picks]) for name in PooledBatch._fields
        )
        return PooledBatch(*parts)


class FreshVolumes:
    """A newly jittered sequence for every step. Its windows join a pool on the device, from which the batch is drawn.

    A batch of one sequence's windows would be nearly one sample, and a batch of lone volumes T times the work.
    """

    def __init__(self, clips: list[RectifiedClip], model: PoseModel, config: VolumeConfig | None) -> None:
        self.clips = clips
        self.model = model
        self.config = config
        self.samples = Samples([clip.labelled for clip in clips])
        self.pool: list[Tensor] = []
        self.added = 0

    def draw(self, count: int, generator: torch.Generator) -> SequenceBatch:
        """A sequence of its own for each rank."""
        [[number, middle]] = self.samples.draw(world_size(), generator)
        count = len(own_share(torch.arange(count)))
        clip = self.clips[number]
        halo = self.model.features.halo
        first = max(0, min(middle - count // 2, len(clip) - count))
        before, after = window_extent(self.model.spec.window)
        rows = rows_around(first, first + count, before + halo, after + halo, len(clip))
        own = rows - rows[0]
        jitter = random_jitter(int(own[-1]) + 1, self.config, generator).at(own)
        poses = clip.poses_at(rows, jitter)[before + halo : before + halo + count]
        poses[len(clip) :] = torch.nan  # a clip that is shorter than the batch
        return SequenceBatch(Footage(clip.regions_at(rows), jitter), poses)

    def add(self, batch: SequenceBatch) -> None:
        stride = min(POOL_STRIDE, len(batch.poses))
        features = cast(Pyramid, self.model.features)
        keep = slice(self.added % stride, None, stride)
        volumes = windows(batch.footage.cells(features)[None], self.model.spec.window)
        size = len(batch.poses) // stride
        fresh = features.temporal_cells(volumes[keep][:size]).half(), batch.poses[keep][:size].to(volumes.device)
        self.pool = self.pool or [part.new_empty(POOL_SEQUENCES, *part.shape) for part in fresh]
        for stored, part in zip(self.pool, fresh, strict=True):
            stored[self.added % POOL_SEQUENCES] = part
        self.added += 1

    def from_pool(self, count: int) -> PooledBatch:
        held = min(self.added, POOL_SEQUENCES) * self.pool[0].shape[1]
        picks = torch.randint(held, (count,), device=self.pool[0].device)
        return PooledBatch(*(stored.flatten(0, 1)[picks] for stored in self.pool))
