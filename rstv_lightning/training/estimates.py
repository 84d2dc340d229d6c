"""Training data for the temporal network: windows of the trained encoder's estimates, in neighbouring pairs."""

import math
from functools import partial
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from rstv_lightning.cache import Cache
from rstv_lightning.config import TemporalConfig, VolumeConfig
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.features.cnn import UNIT
from rstv_lightning.seeds import generator_for
from rstv_lightning.training.augmentation import either
from rstv_lightning.training.batches import training_loader, validation_loader
from rstv_lightning.training.runs import Run
from rstv_lightning.training.volumes import CachedVolumes


class PairBatch(NamedTuple):
    estimates: Float[Tensor, "B T+1 J 4"]  # the windows of two consecutive frames, which give a velocity
    poses: Float[Tensor, "B 2 J 3"]  # mm from the root; NaN where missing


def _thinned(runs: list[Run], frames: int) -> list[Run]:
    """A random choice of runs with about this many frames. The network is tiny, and encoding is what costs."""
    count = math.ceil(len(runs) * frames / max(1, sum(map(len, runs))))
    return [runs[index] for index in torch.randperm(len(runs), generator=generator_for("thinning"))[:count]]


class EstimateDataModule(LightningDataModule):
    def __init__(
        self,
        runs: dict[str, list[Run]],
        model: PoseEstimator,
        volumes: VolumeConfig,
        config: TemporalConfig,
        cache: Cache,
        seed: int,
    ) -> None:
        super().__init__()
        self.config, self.seed, self.skeleton, self.flips = config, seed, model.skeleton, model.spec.flip_averaging
        self.sources = {
            split: CachedVolumes(
                _thinned(own, config.max_frames), model, volumes if split == "train" else None, cache, seed
            )
            for split, own in runs.items()
        }

    def train_dataloader(self) -> DataLoader[Any]:
        steps = self.config.schedule.epoch_steps(len(self.sources["train"].samples))
        return training_loader(partial(self.draw, "train"), steps, self.seed)

    def val_dataloader(self) -> DataLoader[Any]:
        steps = math.ceil(len(self.sources["val"].samples) / self.config.schedule.batch_size)
        return validation_loader(partial(self.draw, "val"), steps)

    def draw(self, split: str, generator: torch.Generator) -> PairBatch:
        return PairBatch(*self.sources[split].draw_stretches(self.config.schedule.batch_size, 2, generator))

    def on_after_batch_transfer(self, batch: PairBatch, dataloader_idx: int) -> PairBatch:
        estimates, poses = batch.estimates.float(), batch.poses
        if self.trainer is None or not self.trainer.training:
            return PairBatch(estimates, poses)
        # The encoder is steadier on the people that it learned from than it will be on new ones.
        points, log_error = estimates[..., :3], estimates[..., 3:]
        spread = 2 * self.config.noise * torch.rand_like(log_error[:, :1, :1]) * UNIT * log_error.exp()
        estimates = torch.cat([self.skeleton.relative(points + spread * torch.randn_like(points)), log_error], dim=-1)
        flip = torch.rand(len(poses), device=poses.device) < self.flips / 2
        return PairBatch(*(either(flip, self.skeleton.mirrored(part), part) for part in (estimates, poses)))
