"""Training data for the DN, KRR and KDE: descriptors of rectified volumes, assembled on the training device."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.config import Schedule, VolumeConfig
from rstv_lightning.features.pyramid import Pyramid
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.model import PoseModel
from rstv_lightning.runtime.ranks import rank
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.training.data.augmentation import cell_noise, either
from rstv_lightning.training.data.batches import RandomBatches
from rstv_lightning.training.data.fresh import FreshVolumes
from rstv_lightning.training.data.rectified_clips import Splits
from rstv_lightning.training.data.sources import CachedVolumes, CellTables, PooledBatch, StabilisedVolumes, WindowBatch


class DescriptorBatch(NamedTuple):
    descriptors: Float[Tensor, "B D"]
    poses: Float[Tensor, "B J 3"]  # mm from the root; NaN where missing


def cached_sources(
    clips: Splits, model: PoseModel, config: VolumeConfig, cache: Cache, seed: int
) -> dict[str, CachedVolumes]:
    kind = StabilisedVolumes if model.spec.stabilised else CachedVolumes
    return {split: kind(own, model, config if split == "train" else None, cache, seed) for split, own in clips.items()}


def temporal_cells(batch: WindowBatch | PooledBatch, model: PoseModel) -> Float[Tensor, "B C bins G G"]:
    if isinstance(batch, PooledBatch):
        return batch.cells.float()
    return cast(Pyramid, model.features).temporal_cells(batch.cells)


def described(cells: Tensor, poses: Tensor, flip: Tensor | None, model: PoseModel) -> DescriptorBatch:
    """Descriptors of temporal cells. Those marked in `flip` are mirrored, with their poses, if the model flips."""
    features = cast(Pyramid, model.features)
    if flip is not None and model.spec.flip_averaging:
        cells = either(flip, features.mirrored(cells), cells)
        poses = either(flip, model.skeleton.mirrored(poses), poses)
    return DescriptorBatch(features.pyramid(cells), poses)


class VolumeDataModule(RandomBatches[Any, CellTables | FreshVolumes]):
    def __init__(
        self,
        clips: Callable[[], Splits],
        model: PoseModel,
        config: VolumeConfig,
        schedule: Schedule,
        cache: Cache,
        seed: int,
    ) -> None:
        super().__init__(schedule, seed)
        self.clips = clips
        self.model = model
        self.config = config
        self.cache = cache
        self.fresh = config.mode == "on_the_fly"

    def build(self) -> Splits | dict[str, CachedVolumes]:
        if self.fresh:
            return self.clips()
        return cached_sources(self.clips(), self.model, self.config, self.cache, self.seed)

    def open(self, split: str) -> CellTables | FreshVolumes:
        if self.fresh:
            return FreshVolumes(self.stored[split], self.model, self.config if split == "train" else None, self.device)
        return self.stored[split].open(self.device)

    def batches(self, split: str, steps: int, seed: int, epoch: int) -> Iterator[WindowBatch | PooledBatch]:
        if isinstance(source := self.sources[split], FreshVolumes):
            if self.trainer is not None and split == "train":  # whose limit may leave most of a pool unused
                steps = int(min(steps, self.trainer.num_training_batches))
            return source.batches(steps, self.schedule.batch_size, generator_for(seed, epoch, rank()))
        return super().batches(split, steps, seed, epoch)

    def draw(self, split: str, generator: torch.Generator) -> WindowBatch | PooledBatch:
        source = cast(CellTables, self.sources[split])
        return source.gather(source.samples.draw(self.schedule.batch_size, generator))

    def prepare(self, batch: WindowBatch | PooledBatch, training: bool) -> DescriptorBatch:
        cells = temporal_cells(batch, self.model)
        if not training:
            return described(cells, batch.poses, None, self.model)
        cells = cell_noise(cells, self.config.gain, self.config.erase)
        return described(cells, batch.poses, torch.rand(len(cells), device=cells.device) < 0.5, self.model)
