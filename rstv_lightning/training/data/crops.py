"""Training data for the learned encoder: single crops, strongly augmented on the training device."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.config import EncoderConfig
from rstv_lightning.model import PoseModel
from rstv_lightning.motion.crops import Regions, as_seen, sample_crops
from rstv_lightning.runtime.ranks import own_share
from rstv_lightning.training.data.augmentation import (
    Jitter,
    either,
    occluded,
    random_colours,
    recoloured,
    repainted,
)
from rstv_lightning.training.data.batches import RandomBatches
from rstv_lightning.training.data.rectified_clips import ClipTables, RectifiedClip, Splits
from rstv_lightning.training.data.splicing import partners, spliced


class FrameBatch(NamedTuple):
    regions: Regions
    jitter: Jitter
    flip: Bool[Tensor, " B"]
    poses: Float[Tensor, "B J 3"]  # mm from the root, at the mean body's size


class CropBatch(NamedTuple):
    crops: Float[Tensor, "B 3 S S"]
    points: Float[Tensor, "B J 3"]  # from the crop's centre, in crop sides; NaN where missing


class CropDataModule(RandomBatches[list[RectifiedClip], ClipTables]):
    def __init__(self, clips: Callable[[], Splits], model: PoseModel, config: EncoderConfig, seed: int) -> None:
        super().__init__(config.schedule, seed)
        self.clips = clips
        self.config = config
        self.skeleton = model.skeleton
        self.crop_span = model.spec.crop_span

    def build(self) -> Splits:
        return self.clips()

    def open(self, split: str) -> ClipTables:
        return ClipTables(self.stored[split], self.device)

    def draw(self, split: str, generator: torch.Generator) -> FrameBatch:
        config = self.config
        count = self.config.schedule.batch_size
        augment = float(split == "train")
        source = self.sources[split]
        picks = source.samples.draw(count, generator)
        spreads = augment * torch.tensor([config.shift, config.shift, config.scale, config.roll])
        error = own_share(spreads * torch.randn(count, 4, generator=generator))
        colours = own_share(random_colours(count, augment * config.recolour, generator))
        return FrameBatch(
            regions=source.regions(*picks),
            jitter=Jitter(error[:, :3], error[:, 3], colours),
            flip=own_share(torch.rand(count, generator=generator)) < augment * bool(self.skeleton.mirror) / 2,
            poses=source.poses.at(*picks),
        )

    def prepare(self, batch: FrameBatch, training: bool) -> CropBatch:
        shift, roll, colours = batch.jitter
        config = self.config
        crops, points = self._cut(batch.regions, batch.poses, shift, roll)
        if count := round(training * config.splice * len(crops)):
            others = partners(batch.poses, count)
            regions = Regions(*(field[others] for field in batch.regions))
            same_place = torch.cat([shift[:count, :2], shift[others, 2:]], dim=1)  # at a size and angle of its own
            upper = self._cut(regions, batch.poses[others], same_place, roll[others])
            pairs = torch.stack([crops[:count], upper.crops]), torch.stack([points[:count], upper.points])
            crops[:count], points[:count] = spliced(*pairs, self.skeleton.root)
        if training:
            crops = occluded(recoloured(repainted(crops, config.repaint), colours), config.occlude)
        return CropBatch(
            either(batch.flip, crops.flip(-1), crops), either(batch.flip, self.skeleton.mirrored(points), points)
        )

    def _cut(self, regions: Regions, poses: Tensor, shift: Tensor, roll: Tensor) -> CropBatch:
        crops = sample_crops(regions, self.config.crop_size, shift, roll)
        return CropBatch(crops, as_seen(poses / self.crop_span, shift, roll))
