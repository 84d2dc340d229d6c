"""Training data for the learned encoder: single crops, strongly augmented on the training device."""

import math
from functools import partial
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from rstv_lightning.config import EncoderConfig
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.motion.crops import Regions, sample_crops, turn
from rstv_lightning.training.augmentation import Jitter, either, occluded, random_colours, recoloured, repainted
from rstv_lightning.training.batches import Samples, training_loader, validation_loader
from rstv_lightning.training.runs import Run


class FrameBatch(NamedTuple):
    regions: Regions
    jitter: Jitter
    flip: Bool[Tensor, " B"]
    poses: Float[Tensor, "B J 3"]  # mm from the root, at the mean body's size


class CropBatch(NamedTuple):
    crops: Float[Tensor, "B 3 S S"]
    points: Float[Tensor, "B J 3"]  # from the crop's centre, in crop sides; NaN where missing


class CropDataModule(LightningDataModule):
    def __init__(self, runs: dict[str, list[Run]], model: PoseEstimator, config: EncoderConfig, seed: int) -> None:
        super().__init__()
        self.runs, self.config, self.seed = runs, config, seed
        self.skeleton, self.crop_span = model.skeleton, model.crop_span
        self.samples = {split: Samples([run.labelled for run in own]) for split, own in runs.items()}

    def train_dataloader(self) -> DataLoader[Any]:
        steps = self.config.schedule.epoch_steps(len(self.samples["train"]))
        return training_loader(partial(self.draw, "train"), steps, self.seed)

    def val_dataloader(self) -> DataLoader[Any]:
        steps = math.ceil(len(self.samples["val"]) / self.config.schedule.batch_size)
        return validation_loader(partial(self.draw, "val"), steps)

    def draw(self, split: str, generator: torch.Generator) -> FrameBatch:
        config, count, augment = self.config, self.config.schedule.batch_size, float(split == "train")
        picks = [(self.runs[split][run], row) for run, row in self.samples[split].draw(count, generator)]
        spreads = augment * torch.tensor([config.shift, config.shift, config.scale, config.roll])
        error = spreads * torch.randn(count, 4, generator=generator)
        return FrameBatch(
            regions=Regions.stack([run.regions_at(row) for run, row in picks]),
            jitter=Jitter(error[:, :3], error[:, 3], random_colours(count, augment * config.recolour, generator)),
            flip=torch.rand(count, generator=generator) < augment * bool(self.skeleton.mirror) / 2,
            poses=torch.stack([run.poses[row] for run, row in picks]),
        )

    def on_after_batch_transfer(self, batch: FrameBatch, dataloader_idx: int) -> CropBatch:
        return self.cut(batch, training=self.trainer is not None and self.trainer.training)

    def cut(self, batch: FrameBatch, training: bool) -> CropBatch:
        shift, roll, colours = batch.jitter
        crops = sample_crops(batch.regions, self.config.crop_size, shift, roll)
        if training:
            crops = occluded(recoloured(repainted(crops, self.config.repaint), colours), self.config.occlude)
        points = batch.poses / self.crop_span
        points = torch.cat([(points[..., :2] - shift[:, None, :2]) @ turn(roll), points[..., 2:]], dim=-1)
        points = points / shift[:, None, 2:].exp()
        return CropBatch(
            either(batch.flip, crops.flip(-1), crops), either(batch.flip, self.skeleton.mirrored(points), points)
        )
