"""Training data for the temporal network: windows of the trained encoder's estimates, in neighbouring pairs."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.config import TemporalConfig, VolumeConfig
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.model import PoseModel
from rstv_lightning.nn.heatmaps import UNIT
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.training.data.augmentation import either
from rstv_lightning.training.data.batches import RandomBatches
from rstv_lightning.training.data.rectified_clips import RectifiedClip, Splits
from rstv_lightning.training.data.sources import CachedVolumes, CellTables
from rstv_lightning.training.data.volumes import cached_sources


class PairBatch(NamedTuple):
    estimates: Float[Tensor, "B T+1 J 4"]  # the windows of two consecutive frames, which give a velocity
    poses: Float[Tensor, "B 2 J 3"]  # mm from the root; NaN where missing


def _thinned(clips: list[RectifiedClip], frames: int) -> list[RectifiedClip]:
    """A random choice of clips with about this many frames. The network is tiny, and encoding is what costs."""
    count = math.ceil(len(clips) * frames / max(1, sum(map(len, clips))))
    return [clips[index] for index in torch.randperm(len(clips), generator=generator_for("thinning"))[:count]]


class EstimateDataModule(RandomBatches[CachedVolumes, CellTables]):
    def __init__(
        self,
        clips: Callable[[], Splits],
        model: PoseModel,
        volumes: VolumeConfig,
        config: TemporalConfig,
        cache: Cache,
        seed: int,
    ) -> None:
        super().__init__(config.schedule, seed)
        self.clips = clips
        self.model = model
        self.volumes = volumes
        self.config = config
        self.cache = cache
        self.skeleton = model.skeleton
        self.flips = model.spec.flip_averaging

    def build(self) -> dict[str, CachedVolumes]:
        frames = {"train": self.config.max_frames, "val": self.config.max_frames // 8}
        thinned = {split: _thinned(own, frames[split]) for split, own in self.clips().items()}
        return cached_sources(thinned, self.model, self.volumes, self.cache, self.seed)

    def open(self, split: str) -> CellTables:
        return self.stored[split].open(self.device)

    def draw(self, split: str, generator: torch.Generator) -> PairBatch:
        source = self.sources[split]
        return PairBatch(*source.stretches(source.samples.draw(self.schedule.batch_size, generator), 2))

    def prepare(self, batch: PairBatch, training: bool) -> PairBatch:
        estimates = batch.estimates.float()
        poses = batch.poses
        if not training:
            return PairBatch(estimates, poses)
        # The encoder is steadier on the people that it learned from than it will be on new ones.
        points = estimates[..., :3]
        log_error = estimates[..., 3:]
        spread = 2 * self.config.noise * torch.rand_like(log_error[:, :1, :1]) * UNIT * log_error.exp()
        estimates = torch.cat([self.skeleton.relative(points + spread * torch.randn_like(points)), log_error], dim=-1)
        flip = torch.rand(len(poses), device=poses.device) < self.flips / 2
        return PairBatch(*(either(flip, self.skeleton.mirrored(part), part) for part in (estimates, poses)))
