"""A regressor's training windows, from per-frame features that are kept in the cache."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, cast

import torch
from jaxtyping import Float, Int
from torch import Tensor

from rstv_lightning.config import VolumeConfig
from rstv_lightning.features.extractor import Extractor
from rstv_lightning.features.pyramid import Pyramid
from rstv_lightning.features.windows import overlapping, rows_around, window_extent, windows
from rstv_lightning.io.cache.entries import Cache, Chunk, Entry
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.model import PoseModel
from rstv_lightning.runtime.ranks import shared_map
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.training.data.augmentation import Jitter, random_jitter
from rstv_lightning.training.data.batches import Samples, Source
from rstv_lightning.training.data.rectified_clips import Footage, RectifiedClip
from rstv_lightning.training.data.tables import Table

CHUNK = 16  # frames described at once, which stay in a core's cache
GPU_CHUNK = 512  # ... which are worth a GPU's launches
STABILISED_STRIDE = 4  # a stabilised window costs T times as much, and its neighbours are nearly alike


class WindowBatch(NamedTuple):
    cells: Float[Tensor, "B T bins G G"]
    poses: Float[Tensor, "B J 3"]


class PooledBatch(NamedTuple):
    cells: Float[Tensor, "B C bins G G"]  # already summed into temporal cells
    poses: Float[Tensor, "B J 3"]


class CachedVolumes:
    """Windows gathered from per-frame features on disk. Each of a clip's `copies` has a jitter of its own.

    The entries depend on no setting of the window, so they serve a whole sweep over it.
    """

    def __init__(
        self, clips: list[RectifiedClip], model: PoseModel, config: VolumeConfig | None, cache: Cache, seed: int
    ) -> None:
        self.window = model.spec.window
        self.halo = model.features.halo
        self.on_cpu = model.device.type == "cpu"
        features = model.features.folded()
        describer = fingerprint(code_of(self), model.features_key(), self.depends_on(model))

        def describe(copy: tuple[int, int]) -> Entry:
            clip = clips[copy[0]]
            jitter = random_jitter(1, len(clip), config, generator_for(seed, *copy))
            stored = clip.labelled if self.depends_on(model) else None
            key = fingerprint(clip.regions.key, clip.labels.key, stored, jitter, describer)
            return cache.entry("cells", key, lambda: self.build(clip, jitter, features))

        copies = list(product(range(len(clips)), range(config.copies if config else 1)))
        self.entries = shared_map(describe, copies, "Describing frames", fork=self.on_cpu)
        self.samples = Samples([self.rows(clips[number]) for number, _ in copies])

    def depends_on(self, model: PoseModel) -> list[int]:
        """What else, beside the per-frame features' own settings, shapes an entry."""
        return []

    def rows(self, clip: RectifiedClip) -> Tensor:
        return clip.labelled

    def build(self, clip: RectifiedClip, jitter: Jitter, features: Extractor) -> Iterator[Chunk]:
        """Cells for every frame, and for `halo` more at each end, which stand for all repeats of the edge frame."""
        padded = rows_around(0, len(clip), 2 * self.halo, 2 * self.halo, len(clip))
        chunk = CHUNK if self.on_cpu else GPU_CHUNK
        for rows in map(torch.tensor, overlapping(padded.tolist(), chunk, 2 * self.halo)):
            yield {"cells": Footage(clip.regions_at(rows), jitter.at(rows)).cells(features).half()}
        yield {"poses": clip.poses_at(torch.arange(len(clip)), jitter)}

    def open(self, device: torch.device) -> "CellTables":
        return CellTables(self, device)


class CellTables(Source):
    """Cached volumes, as training reads them. Picks are entries' numbers, and rows in those."""

    def __init__(self, volumes: CachedVolumes, device: torch.device) -> None:
        self.cells = Table(volumes.entries, "cells", device)
        self.poses = Table(volumes.entries, "poses")
        self.samples = volumes.samples
        self.window = volumes.window
        self.halo = volumes.halo

    def gather(self, picks: Int[Tensor, "2 B"]) -> WindowBatch | PooledBatch:
        cells, poses = self.stretches(picks, 1)
        return WindowBatch(cells, poses[:, 0])

    def stretches(
        self, picks: Int[Tensor, "2 B"], length: int
    ) -> tuple[Float[Tensor, "B T+length-1 ..."], Float[Tensor, "B length J 3"]]:
        """The cells that the windows of `length` consecutive frames read, and those frames' poses."""
        entries, rows = picks[..., None]
        before, after = window_extent(self.window)
        cells = self.cells.at(entries, rows + self.halo + torch.arange(-before, length + after))
        return cells, self.poses.at(entries, rows + torch.arange(length))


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

    def open(self, device: torch.device) -> CellTables:
        return _PooledTables(self, device)


class _PooledTables(CellTables):
    def gather(self, picks: Int[Tensor, "2 B"]) -> PooledBatch:
        return PooledBatch(self.cells.at(*picks), self.poses.at(*picks))
