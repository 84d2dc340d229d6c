"""Labelled clips of rectified frames, and the one function that turns them into cells, cached or on the fly."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.features.extractor import Extractor
from rstv_lightning.features.windows import overlapping
from rstv_lightning.geometry.camera import virtual_camera
from rstv_lightning.geometry.timeline import interpolate, ticks
from rstv_lightning.io.cache.entries import Cache, Chunk, Entry
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.model import PoseModel
from rstv_lightning.motion.crops import Regions, as_seen, sample_crops
from rstv_lightning.motion.rectify import rectified
from rstv_lightning.runtime.transfer import sent
from rstv_lightning.training.data.augmentation import Jitter, recoloured
from rstv_lightning.training.data.batches import Samples, Source
from rstv_lightning.training.data.tables import Table


class Footage(NamedTuple):
    """Consecutive frames, with the halo at both ends."""

    regions: Regions
    jitter: Jitter

    @torch.no_grad()
    def cells(self, features: Extractor, sequences: int = 1) -> Float[Tensor, "N ..."]:
        """Per-frame features, computed where `features` is. Several `sequences` have one length, and each its halo."""
        device = device_of(features)
        regions = Regions(*(sent(field, device) for field in self.regions))
        shift, roll, colours = (sent(field, device) for field in self.jitter)
        crops = recoloured(sample_crops(regions, features.crop_size, shift, roll), colours)
        return features.per_frame(crops.unflatten(0, (sequences, -1))).flatten(0, 1)


def device_of(features: Extractor) -> torch.device:
    return next(chain(features.parameters(), features.buffers())).device


@dataclass(frozen=True)
class RectifiedClip:
    """One clip at the model's frame rate, cut around its true boxes. Its pictures and poses stay on disk."""

    regions: Entry
    labels: Entry
    length: int
    labelled: Int[Tensor, " rows"]  # those to train on
    relative_size: bool  # whether poses are scaled with the crop, as the encoder sees them, or keep their true size

    @classmethod
    def of(cls, clip: Clip, boxes: LabelBoxes, model: PoseModel, cache: Cache, stride: int = 1) -> "RectifiedClip":
        root = model.skeleton.root
        rate = model.spec.frame_rate
        size = model.features.crop_size
        usable = clip.in_view(root).nonzero()[:, 0]
        clip = clip.part(int(usable[0]), int(usable[-1]) + 1)
        true = boxes.of(clip)
        aligned = model.spec.aligned

        def build() -> Iterator[Chunk]:
            regions = rectified(zip(clip.frames(), true.tolist(), strict=True), size, rate, aligned)
            return (Regions.stack(chunk)._asdict() for chunk in overlapping(regions, 32, 0))

        regions = cache.entry("regions", fingerprint(code_of(build), clip.identity(), true, size, rate, aligned), build)
        poses = model.skeleton.relative(clip.joints).where(clip.in_view(root)[:, None, None], torch.nan)
        if model.spec.virtual_camera:
            poses = poses @ virtual_camera(clip.joints[:, root])
        if relative_size := model.features.relative_size:
            poses = poses / boxes.stature(clip)
        poses = interpolate(poses, clip.times, ticks(clip.times, rate))
        labels = cache.entry("labels", fingerprint(poses), lambda: [{"poses": poses}])
        return cls(regions, labels, len(poses), poses[:, root, 0].isfinite().nonzero()[::stride, 0], relative_size)

    def __len__(self) -> int:
        return self.length

    def regions_at(self, rows: Int[Tensor, " rows"] | int) -> Regions:
        return Regions(self.regions.read("pixels", rows), self.regions.read("placement", rows))

    def poses(self, rows: Int[Tensor, " rows"] | int | None = None) -> Float[Tensor, "*rows J 3"]:
        """In mm from the root, in the axes that the regressor answers in; NaN where missing."""
        return self.labels.read("poses", rows)

    def poses_at(self, rows: Int[Tensor, " rows"], jitter: Jitter) -> Float[Tensor, "rows J 3"]:
        """The poses that these frames show when they are cut with this jitter."""
        return jittered(self.poses(rows), jitter, self.relative_size)


def jittered(poses: Float[Tensor, "N J 3"], jitter: Jitter, relative_size: bool) -> Float[Tensor, "N J 3"]:
    return as_seen(poses, jitter.shift * torch.tensor([0, 0, relative_size]), jitter.roll)


class ClipTables(Source):
    """Rectified clips, as training reads them."""

    def __init__(self, clips: list[RectifiedClip], device: torch.device) -> None:
        self.pixels = Table([clip.regions for clip in clips], "pixels", device)
        self.placement = Table([clip.regions for clip in clips], "placement")
        self.poses = Table([clip.labels for clip in clips], "poses")
        self.samples = Samples([clip.labelled for clip in clips])

    def regions(self, clips: Int[Tensor, " N"], rows: Int[Tensor, " N"]) -> Regions:
        return Regions(self.pixels.at(clips, rows), self.placement.at(clips, rows))


Splits = dict[str, list[RectifiedClip]]  # train and val


def spread_poses(clips: list[RectifiedClip], count: int) -> Float[Tensor, "N J 3"]:
    """About `count` labelled poses, or all, evenly spread over the clips."""
    stride = max(1, sum(len(clip.labelled) for clip in clips) // count)
    return torch.cat([clip.poses(clip.labelled[::stride]) for clip in clips])
