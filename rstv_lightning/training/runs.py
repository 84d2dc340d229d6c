"""Labelled runs of rectified frames, and the one function that turns them into cells, cached or on the fly."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from rstv_lightning.cache import Cache, Chunk, Entry, fingerprint
from rstv_lightning.datasets.clip import Clip
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.features.cnn import Encoder
from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.features.windows import overlapping, rows_around
from rstv_lightning.geometry.camera import virtual_camera
from rstv_lightning.geometry.timeline import interpolate, ticks
from rstv_lightning.motion.crops import Regions, sample_crops, turn
from rstv_lightning.motion.rectify import rectified
from rstv_lightning.training.augmentation import Jitter, recoloured


class Footage(NamedTuple):
    """Consecutive frames, with the halo at both ends."""

    regions: Regions
    jitter: Jitter

    @torch.no_grad()
    def cells(self, features: HOG3D | Encoder) -> Float[Tensor, "N ..."]:
        """Per-frame features, computed where `features` is."""
        device = next(features.buffers()).device
        shift, roll, colours = (field.to(device) for field in self.jitter)
        crops = recoloured(sample_crops(self.regions.to(device), features.crop_size, shift, roll), colours)
        return features.per_frame(crops[None])[0]


@dataclass(frozen=True)
class Run:
    """One clip at the model's frame rate, cut around its true boxes."""

    regions: Entry
    poses: Float[Tensor, "N J 3"]  # mm from the root, in the axes that the regressor answers in; NaN where missing
    labelled: Int[Tensor, " rows"]
    relative_size: bool  # whether poses are scaled with the crop, as the encoder sees them, or keep their true size

    @classmethod
    def of(cls, clip: Clip, boxes: LabelBoxes, model: PoseEstimator, cache: Cache) -> "Run":
        root, rate, size = model.skeleton.root, model.spec.frame_rate, model.features.crop_size
        usable = clip.in_view(root).nonzero()[:, 0]
        clip = clip.part(int(usable[0]), int(usable[-1]) + 1)
        true = boxes.of(clip)

        def build() -> Iterator[Chunk]:
            for chunk in overlapping(rectified(zip(clip.frames(), true, strict=True), size, rate), 32, 0):
                yield Regions.stack(chunk)._asdict()

        regions = cache.entry("regions", fingerprint(clip.video, clip.start, true, size, rate), build)
        poses = model.skeleton.relative(clip.joints).where(clip.in_view(root)[:, None, None], torch.nan)
        if model.spec.virtual_camera:
            poses = poses @ virtual_camera(clip.joints[:, root])
        if relative_size := isinstance(model.features, Encoder):
            poses = poses / boxes.stature(clip)
        poses = interpolate(poses, clip.times, ticks(clip.times, rate))
        return cls(regions, poses, poses[:, root, 0].isfinite().nonzero()[:, 0], relative_size)

    def __len__(self) -> int:
        return len(self.poses)

    def regions_at(self, rows: Int[Tensor, " rows"] | int) -> Regions:
        return Regions(self.regions.read("pixels", rows), self.regions.read("placement", rows))

    def poses_at(self, rows: Int[Tensor, " rows"], jitter: Jitter) -> Float[Tensor, "rows J 3"]:
        """The poses that these frames show when they are cut with this jitter."""
        poses = self.poses[rows] / jitter.shift[:, None, 2:].exp() if self.relative_size else self.poses[rows]
        return torch.cat([poses[..., :2] @ turn(jitter.roll), poses[..., 2:]], dim=-1)

    def cached_cells(self, jitter: Jitter, model: PoseEstimator, features: str, cache: Cache) -> Entry:
        """Cells for every frame, and for `halo` more at each end, which stand for all repeats of the edge frame.

        They depend on no setting of the window, so one entry serves a whole sweep over it.
        `features` is the fingerprint of the extractor.
        """
        halo = model.features.halo

        def build() -> Iterator[Chunk]:
            padded = rows_around(0, len(self), 2 * halo, 2 * halo, len(self)).tolist()
            for rows in map(torch.tensor, overlapping(padded, model.chunk_size, 2 * halo)):
                yield {"cells": Footage(self.regions_at(rows), jitter.at(rows)).cells(model.features).half()}

        return cache.entry("cells", fingerprint(self.regions.key, jitter, features), build)
