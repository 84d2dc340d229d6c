"""Training data for the DN, KRR and KDE: descriptors of rectified volumes, assembled on the training device."""

from typing import NamedTuple, cast

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.config import Schedule, VolumeConfig
from rstv_lightning.features.pyramid import Pyramid
from rstv_lightning.features.windows import windows
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.model import PoseModel
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.training.data.augmentation import cell_noise, either
from rstv_lightning.training.data.batches import RandomBatches
from rstv_lightning.training.data.rectified_clips import Splits
from rstv_lightning.training.data.sources import (
    POOL_SEQUENCES,
    CachedVolumes,
    FreshVolumes,
    PooledBatch,
    SequenceBatch,
    StabilisedVolumes,
    WindowBatch,
)


class DescriptorBatch(NamedTuple):
    descriptors: Float[Tensor, "B D"]
    poses: Float[Tensor, "B J 3"]  # mm from the root; NaN where missing


def cached_sources(
    clips: Splits, model: PoseModel, config: VolumeConfig, cache: Cache, seed: int
) -> dict[str, CachedVolumes]:
    kind = StabilisedVolumes if model.spec.stabilised else CachedVolumes
    return {split: kind(own, model, config if split == "train" else None, cache, seed) for split, own in clips.items()}


def temporal_cells(batch: WindowBatch | PooledBatch | SequenceBatch, model: PoseModel) -> Float[Tensor, "B C bins G G"]:
    features = cast(Pyramid, model.features)
    if isinstance(batch, PooledBatch):
        return batch.cells.float()
    if isinstance(batch, WindowBatch):
        return features.temporal_cells(batch.cells)
    return features.temporal_cells(windows(batch.footage.cells(features)[None], model.spec.window))


def described(cells: Tensor, poses: Tensor, flip: Tensor | None, model: PoseModel) -> DescriptorBatch:
    """Descriptors of temporal cells. Those marked in `flip` are mirrored, with their poses, if the model flips."""
    features = cast(Pyramid, model.features)
    if flip is not None and model.spec.flip_averaging:
        cells = either(flip, features.mirrored(cells), cells)
        poses = either(flip, model.skeleton.mirrored(poses), poses)
    return DescriptorBatch(features.pyramid(cells), poses)


class VolumeDataModule(RandomBatches):
    def __init__(
        self,
        clips: Splits,
        model: PoseModel,
        config: VolumeConfig,
        schedule: Schedule,
        cache: Cache,
        seed: int,
    ) -> None:
        super().__init__(
            {split: sum(len(clip.labelled) for clip in own) for split, own in clips.items()}, schedule, seed
        )
        self.model = model
        self.config = config
        self.sources = (
            cached_sources(clips, model, config, cache, seed)
            if config.mode == "cached"
            else {split: FreshVolumes(own, model, config if split == "train" else None) for split, own in clips.items()}
        )

    def draw(self, split: str, generator: torch.Generator) -> WindowBatch | PooledBatch | SequenceBatch:
        return self.sources[split].draw(self.schedule.batch_size, generator)

    def prepare(self, batch: WindowBatch | PooledBatch | SequenceBatch, training: bool) -> DescriptorBatch:
        if not training:
            return described(temporal_cells(batch, self.model), batch.poses, None, self.model)
        if isinstance(batch, SequenceBatch) and isinstance(source := self.sources["train"], FreshVolumes):
            self._refill(source)
            source.add(batch)
            batch = source.from_pool(len(batch.poses))
        cells = cell_noise(temporal_cells(batch, self.model), self.config.gain, self.config.erase)
        return described(cells, batch.poses, torch.rand(len(cells), device=cells.device) < 0.5, self.model)

    def _refill(self, source: FreshVolumes) -> None:
        """After resuming, build the pool again from the same draws; a checkpoint that held it would be huge."""
        if self.trainer is not None and not source.added:
            steps = int(self.trainer.num_training_batches)
            done = self.trainer.current_epoch * steps
            source.added = max(0, done - POOL_SEQUENCES)
            for step in range(source.added, done):
                source.add(source.draw(self.schedule.batch_size, generator_for(self.seed, *divmod(step, steps))))
