"""Training data for the learned encoder: single crops, strongly augmented on the training device."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.config import EncoderConfig
from rstv_lightning.model import PoseModel
from rstv_lightning.motion.crops import Regions, as_seen, sample_crops
from rstv_lightning.ranks import own_share
from rstv_lightning.training.augmentation import (
    Jitter,
    either,
    occluded,
    random_colours,
    recoloured,
    repainted,
)
from rstv_lightning.training.batches import RandomBatches, Samples
from rstv_lightning.training.runs import Run


class FrameBatch(NamedTuple):
    regions: Regions
    jitter: Jitter
    flip: Bool[Tensor, " B"]
    poses: Float[Tensor, "B J 3"]  # mm from the root, at the mean body's size


class CropBatch(NamedTuple):
    crops: Float[Tensor, "B 3 S S"]
    points: Float[Tensor, "B J 3"]  # from the crop's centre, in crop sides; NaN where missing


class CropDataModule(RandomBatches):
    def __init__(self, runs: dict[str, list[Run]], model: PoseModel, config: EncoderConfig, seed: int) -> None:
        self.runs, self.config, self.skeleton, self.crop_span = runs, config, model.skeleton, model.crop_span
        self.samples = {split: Samples([run.labelled for run in own]) for split, own in runs.items()}
        super().__init__({split: len(own) for split, own in self.samples.items()}, config.schedule, seed)

    def draw(self, split: str, generator: torch.Generator) -> FrameBatch:
        config, count, augment = self.config, self.config.schedule.batch_size, float(split == "train")
        picks = [(self.runs[split][run], row) for run, row in self.samples[split].draw(count, generator)]
        spreads = augment * torch.tensor([config.shift, config.shift, config.scale, config.roll])
        error = own_share(spreads * torch.randn(count, 4, generator=generator))
        colours = own_share(random_colours(count, augment * config.recolour, generator))
        return FrameBatch(
            regions=Regions.stack([run.regions_at(row) for run, row in picks]),
            jitter=Jitter(error[:, :3], error[:, 3], colours),
            flip=own_share(torch.rand(count, generator=generator)) < augment * bool(self.skeleton.mirror) / 2,
            poses=torch.stack([run.poses(row) for run, row in picks]),
        )

    def prepare(self, batch: FrameBatch, training: bool) -> CropBatch:
        shift, roll, colours = batch.jitter
        crops = sample_crops(batch.regions, self.config.crop_size, shift, roll)
        points = as_seen(batch.poses / self.crop_span, shift, roll)
        if training:
            crops = occluded(recoloured(repainted(crops, self.config.repaint), colours), self.config.occlude)
        return CropBatch(
            either(batch.flip, crops.flip(-1), crops), either(batch.flip, self.skeleton.mirrored(points), points)
        )
