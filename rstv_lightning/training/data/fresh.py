"""A regressor's training windows, built afresh on the training device. No volume is seen twice.

A batch of one sequence's windows would be nearly one sample, and a batch of lone volumes T times the work. So many
newly jittered sequences are described into a pool, whose windows are then dealt out in random order.
"""

import math
from collections.abc import Iterator
from typing import cast

import torch
from jaxtyping import Float, Int
from torch import Tensor

from rstv_lightning.config import VolumeConfig
from rstv_lightning.features.pyramid import Pyramid
from rstv_lightning.features.windows import window_extent
from rstv_lightning.model import PoseModel
from rstv_lightning.runtime.ranks import own_share
from rstv_lightning.runtime.transfer import sent
from rstv_lightning.training.data.augmentation import Jitter, random_jitter
from rstv_lightning.training.data.rectified_clips import ClipTables, Footage, RectifiedClip, jittered
from rstv_lightning.training.data.sources import GPU_CHUNK, WindowBatch
from rstv_lightning.training.data.tables import prefetched, readers_for

SEQUENCE = 64  # windows that share a jitter, or twice the window if that is more
POOL_BYTES = 2**29


class FreshVolumes(ClipTables):
    """Each clip is divided into sequences of `length` windows, which read `frames` frames."""

    def __init__(
        self, clips: list[RectifiedClip], model: PoseModel, config: VolumeConfig | None, device: torch.device
    ) -> None:
        super().__init__(clips, device)
        self.features = cast(Pyramid, model.features)
        self.config = config
        self.device = device
        self.window = model.spec.window
        self.length = min(max(SEQUENCE, 2 * self.window), max(map(len, clips), default=1))
        self.before = window_extent(self.window)[0] + self.features.halo
        self.cell_rows = self.length + self.window - 1
        self.frames = self.cell_rows + 2 * self.features.halo

        clip, row = self.samples.pairs.long().T
        per_clip = max(map(len, clips), default=0) // self.length + 1
        numbers, sequence = (clip * per_clip + row // self.length).unique(return_inverse=True)
        self.clip = numbers // per_clip
        self.first = numbers % per_clip * self.length
        self.labelled = torch.zeros(len(numbers), self.length, dtype=torch.bool)
        self.labelled[sequence, row % self.length] = True

    def batches(self, steps: int, batch_size: int, generator: torch.Generator) -> Iterator[WindowBatch]:
        """This rank's share of each batch, from pools of its own."""
        count = len(own_share(torch.arange(batch_size)))
        sequence_bytes = 2 * self.cell_rows * len(self.features.axes) * self.features.levels[-1] ** 2
        sequences = steps * count * len(self.clip) / max(1, len(self.samples))
        pools = min(steps, math.ceil(sequences * sequence_bytes / POOL_BYTES))
        for pool in range(pools):
            yield from self._dealt(len(range(pool, steps, pools)), count, generator)

    def _dealt(self, steps: int, count: int, generator: torch.Generator) -> Iterator[WindowBatch]:
        chosen = self._sequences(steps * count, generator)
        clips = self.clip[chosen, None]
        starts = self.first[chosen, None] - self.before
        rows = (starts + torch.arange(self.frames)).clamp_min(0).minimum(self.pixels.lengths[clips] - 1)
        # A repeated edge frame keeps its jitter, as it does in prediction.
        places = rows - starts + self.frames * torch.arange(len(chosen))[:, None]
        jitter = random_jitter(len(chosen), self.frames, self.config, generator).at(places)
        cells = self._described(clips.expand_as(rows), rows, jitter)

        labelled = self.labelled[chosen].nonzero()
        sequence, offset = labelled[torch.randperm(len(labelled), generator=generator)[: steps * count]].T
        centre = sequence, offset + self.before
        poses = self.poses.at(clips[sequence, 0], rows[centre])
        poses = jittered(poses, Jitter(*(field[centre] for field in jitter)), self.features.relative_size)
        firsts = sent(sequence * self.cell_rows + offset, self.device)
        lags = torch.arange(self.window, device=self.device)
        for first, own in zip(firsts.split(count), sent(poses, self.device).split(count), strict=True):
            yield WindowBatch(cells.index_select(0, (first[:, None] + lags).flatten()).unflatten(0, (count, -1)), own)

    def _sequences(self, windows: int, generator: torch.Generator) -> Int[Tensor, " K"]:
        """Enough for so many labelled windows. None comes twice before all have come."""
        passes = math.ceil(windows / len(self.samples))
        order = torch.cat([torch.randperm(len(self.clip), generator=generator) for _ in range(passes)])
        return order[: int((self.labelled.sum(1)[order].cumsum(0) < windows).sum()) + 1]

    def _described(
        self, clips: Int[Tensor, "K frames"], rows: Int[Tensor, "K frames"], jitter: Jitter
    ) -> Float[Tensor, "K*cell_rows bins G G"]:
        count = 1 if self.device.type == "cpu" else max(1, GPU_CHUNK // self.frames)

        def read(first: int) -> Footage:
            clip, row, *own = (field[first : first + count].flatten(0, 1) for field in (clips, rows, *jitter))
            return Footage(self.regions(clip, row), Jitter(*own))

        grid = self.features.levels[-1]
        shape = len(rows) * self.cell_rows, len(self.features.axes), grid, grid
        cells = torch.empty(shape, dtype=torch.half, device=self.device)
        footage = prefetched(read, range(0, len(rows), count), readers_for(self.device) if self.streamed else 0)
        for part, own in zip(cells.split(count * self.cell_rows), footage, strict=True):
            part.copy_(own.cells(self.features, len(part) // self.cell_rows))
        return cells
