"""Labelled crops at the boxes that the ready model tracks, cached as its network's features."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.config import ReadyConfig, Schedule
from rstv_lightning.geometry.boxes import shifted
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.inference.ready_pipeline import LARGE_VIEW
from rstv_lightning.io.cache.entries import Cache, Chunk, Entry
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.motion.crops import Regions, as_seen, cut_region, sample_crops
from rstv_lightning.ready.networks import LargeNetwork
from rstv_lightning.ready.skeleton import SPAN
from rstv_lightning.ready.steps import TIGHTNESS
from rstv_lightning.runtime.ranks import shared_map
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.runtime.transfer import sent
from rstv_lightning.tracking.pursuit import ROOM
from rstv_lightning.training.data.augmentation import either, random_colours, recoloured
from rstv_lightning.training.data.batches import RandomBatches, Samples, Source
from rstv_lightning.training.data.tables import Table
from rstv_lightning.training.ready_tuning.answers import Answer
from rstv_lightning.training.ready_tuning.levels import Level, PoseNetwork, estimate_from, frozen_features

BATCH = 8  # crops that go through the network at once
GPU_BATCH = 64
MARGIN = 1.25  # crop sides that are cut, so that a crop can be turned
DETAIL = 1.6  # ... and the pixels that they get, over the crop's, so that turning blurs little
SHIFT = 0.025  # the spread of a training box's error in centre, in its sides
SCALE = 0.05  # ... and in size, as a logarithm


class FeatureBatch(NamedTuple):
    """Lengths are in crop sides."""

    features: Tensor
    labels: Float[Tensor, "B J 3"]  # from the root: across and down in the picture, and along the ray; NaN if missing
    side: Float[Tensor, " B"]  # mm
    # What the network answered before it was tuned:
    points: Float[Tensor, "B 28 3"]
    expected_error: Float[Tensor, "B 28"]
    presence: Float[Tensor, " B"]


@dataclass(frozen=True)
class CropMaker:
    network: PoseNetwork
    skeleton: Skeleton
    config: ReadyConfig
    symmetric: Bool[Tensor, " J"]  # the joints that mirrored crops teach
    half_precision: bool
    cache: Cache

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def entries(self, answers: list[Answer], count: int, seed: int | None) -> list[Entry]:
        """About `count` crops, evenly spread. With a `seed` they are augmented, and a frame may give several."""
        total = sum(int(answer.usable.sum()) for answer in answers)
        count = count if seed is not None else min(count, total)
        settings = (
            self.config.recolour,
            self.config.roll,
            self.symmetric,
            self.half_precision,
            self.skeleton.opposite,
            self.device.type,
            seed,
        )
        maker = fingerprint(code_of(self), self.network.state_dict(), settings)

        def entry(answer: Answer) -> Entry:
            usable = answer.usable.nonzero()[:, 0]
            share = math.ceil(count * len(usable) / total)
            rows = usable[((torch.arange(share) + 0.5) * len(usable) / share).long()]
            clip = answer.clip
            boxes = self._boxes(answer, rows)
            labels = in_pixels(clip.joints[rows], clip.camera, self.skeleton.root)
            key = fingerprint(maker, clip.identity(), rows, boxes, labels, answer.true_size)
            return self.cache.entry("ready_crops", key, lambda: self._chunks(answer, rows, boxes, labels, seed))

        return shared_map(entry, answers, f"Describing {'validation' if seed is None else 'training'} crops")

    def _boxes(self, answer: Answer, rows: Tensor) -> Float[Tensor, "N 3"]:
        """As tracking gives them to this network."""
        boxes = answer.record.boxes[rows]
        reach = (answer.record.poses[rows, :, :2] - boxes[:, None, :2]).abs().amax((1, 2))
        view = LARGE_VIEW if isinstance(self.network, LargeNetwork) else 1
        return torch.cat([boxes[:, :2], view * (TIGHTNESS * boxes[:, 2]).maximum(ROOM * reach)[:, None]], dim=1)

    def _chunks(self, answer: Answer, rows: Tensor, boxes: Tensor, labels: Tensor, seed: int | None) -> Iterator[Chunk]:
        clip = answer.clip
        generator = generator_for(seed or 0, clip.video.name, clip.subject, clip.start)
        augment = float(seed is not None)
        errors = augment * torch.tensor([SHIFT, SHIFT, SCALE]) * torch.randn(len(rows), 3, generator=generator)
        boxes = shifted(boxes, errors)
        flipped = torch.rand(len(rows), generator=generator) < augment * self.symmetric.any() / 2
        colours = random_colours(len(rows), augment * self.config.recolour, generator)
        rolls = augment * self.config.roll * torch.randn(len(rows), generator=generator)
        labels = as_seen(labels / boxes[:, None, 2:], torch.zeros(len(rows), 3), rolls)
        labels = either(flipped, self.skeleton.mirrored(labels).where(self.symmetric[:, None], torch.nan), labels)
        sides = answer.true_size * SPAN * boxes[:, 2] / answer.record.boxes[rows, 2]

        copies = Counter(rows.tolist())
        frames = (frame for row, frame in enumerate(clip.frames()) for _ in range(copies[row]))
        size = self.network.crop_size
        places = zip(boxes.tolist(), frames, strict=False)
        cuts = (cut_region(frame, box, MARGIN, round(DETAIL * size)) for box, frame in places)
        device = self.device
        for part in torch.arange(len(rows)).split(BATCH if device.type == "cpu" else GPU_BATCH):
            regions = Regions(*(sent(field, device) for field in Regions.stack(list(islice(cuts, len(part))))))
            roll, colour, flip = (sent(field[part], device) for field in (rolls, colours, flipped))
            crops = recoloured(sample_crops(regions, size, roll=roll), colour).clamp(0, 1)
            answers = self._described(either(flip, crops.flip(-1), crops))
            yield answers | {"labels": labels[part], "side": sides[part]}

    @torch.no_grad()
    def _described(self, crops: Float[Tensor, "B 3 S S"]) -> dict[str, Tensor]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half_precision):
            features = frozen_features(self.network, crops)
        estimate = estimate_from(self.network, "heads", features["heads"].float())
        return {level: own.half() for level, own in features.items()} | estimate._asdict()


def in_pixels(joints: Float[Tensor, "N J 3"], camera: Camera, root: int) -> Float[Tensor, "N J 3"]:
    """From the root, as the ready networks answer: the inverse of `ready_assembly.lifted`."""
    centre = joints[:, root]
    ray = centre / centre.norm(dim=-1, keepdim=True)
    pixels = camera.project(joints)
    along = ((joints - centre[:, None]) * ray[:, None]).sum(-1)
    depths = along * (camera.magnification(centre) / ray[:, 2].sqrt())[:, None]
    return torch.cat([pixels - pixels[:, root, None], depths[..., None]], dim=-1)


def batches_of(entry: Entry, level: Level) -> Iterator[FeatureBatch]:
    for rows in torch.arange(len(entry.read("side"))).split(2 * BATCH):
        yield FeatureBatch(*(entry.read(name, rows) for name in (level, *FeatureBatch._fields[1:])))


class _Features(Source):
    def __init__(self, entries: list[Entry], level: Level, device: torch.device) -> None:
        self.features = Table(entries, level, device)
        self.others = [Table(entries, name) for name in FeatureBatch._fields[1:]]
        self.samples = Samples.all_of(self.features)


class FeatureDataModule(RandomBatches[list[Entry], _Features]):
    """`entries` makes the crops' features, which both levels share."""

    def __init__(
        self, entries: Callable[[], dict[str, list[Entry]]], level: Level, schedule: Schedule, seed: int
    ) -> None:
        super().__init__(schedule, seed)
        self.entries = entries
        self.level: Level = level

    def build(self) -> dict[str, list[Entry]]:
        return self.entries()

    def open(self, split: str) -> _Features:
        return _Features(self.stored[split], self.level, self.device)

    def draw(self, split: str, generator: torch.Generator) -> FeatureBatch:
        source = self.sources[split]
        picks = source.samples.draw(self.schedule.batch_size, generator)
        return FeatureBatch(*(table.at(*picks) for table in (source.features, *source.others)))

    def prepare(self, batch: FeatureBatch, training: bool) -> FeatureBatch:
        return batch
