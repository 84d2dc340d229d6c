"""Training data for a shift CNN: randomly shifted patches around the person, and patches of nobody."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.config import TrackerConfig
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.cache.entries import Cache, Chunk, Entry
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.motion.crops import Regions, as_seen, cut_region, sample_crops
from rstv_lightning.motion.tracker import PATCHES, PatchGeometry
from rstv_lightning.runtime.ranks import own_share, shared_map
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.training.data.augmentation import either, random_colours, recoloured
from rstv_lightning.training.data.batches import RandomBatches, Samples, Source
from rstv_lightning.training.data.tables import Table

EMPTY_EVERY = 5  # frames with the person, for each patch of nobody
EMPTY_DISTANCE = 0.6  # box sides from the root, along x or y, beyond which a patch holds nobody
EMPTY_SIZES = (0.22, 1.4)  # of such a patch, over the true one
PART = 0.4  # the size below which a patch on the person counts as nobody
OVERSAMPLING = 1.2  # region pixels for each patch pixel
ROLL = 0.08  # radians
GAMMA = 0.25  # the spread of its logarithm


class RegionBatch(NamedTuple):
    regions: Regions
    landmarks: Float[Tensor, "B J 2"]  # from the true patch's centre, in its sides; NaN in a region of nobody
    shift: Float[Tensor, "B 3"]
    roll: Float[Tensor, " B"]
    flip: Bool[Tensor, " B"]
    gamma: Float[Tensor, " B"]
    colours: Float[Tensor, "B 3 3"]


class PatchBatch(NamedTuple):
    patches: Float[Tensor, "B 3 S S"]
    shift: Float[Tensor, "B 3"]  # what takes each patch back to the true one; NaN for nobody
    landmarks: Float[Tensor, "B J 2"]  # from the patch's centre, in its sides


def cut_patches(batch: RegionBatch, size: int, skeleton: Skeleton) -> PatchBatch:
    patches = sample_crops(batch.regions, size, batch.shift, batch.roll)
    # kornia's `adjust_gamma` would make a GPU wait.
    patches = recoloured(patches.pow_(batch.gamma[:, None, None, None]).clamp_max_(1), batch.colours)
    landmarks = as_seen(batch.landmarks, batch.shift, batch.roll)
    patches = either(batch.flip, patches.flip(-1), patches)
    landmarks = either(batch.flip, skeleton.mirrored(landmarks), landmarks)
    root = landmarks[:, skeleton.root]
    return PatchBatch(patches, torch.cat([root, 0 * root[:, :1] - batch.shift[:, 2:]], dim=1), landmarks)


def cache_regions(dataset: Dataset, boxes: LabelBoxes, config: TrackerConfig, cache: Cache) -> dict[str, list[Entry]]:
    """Decode the training and validation clips once, for both networks."""
    stride = math.ceil(sum(map(len, dataset.split("train"))) / config.max_frames)
    code = code_of(_regions)

    def entry(clip: Clip) -> Entry:
        true = boxes.of(clip)
        rows = clip.in_view(dataset.skeleton.root).nonzero()[::stride, 0]
        landmarks = (clip.camera.project(clip.joints) - true[:, None, :2]) / true[:, None, 2:]
        key = fingerprint(code, clip.identity(), true, landmarks, rows, config.patch_size)
        return cache.entry("patches", key, partial(_regions, clip, true, landmarks, rows.tolist(), config.patch_size))

    return {
        split: shared_map(entry, dataset.split(split), f"Cutting {split} patches", fork=True)
        for split in ("train", "val")
    }


def _regions(clip: Clip, boxes: Tensor, landmarks: Tensor, rows: list[int], patch_size: int) -> Iterator[Chunk]:
    with_person = set(rows)
    with_nobody = set(rows[::EMPTY_EVERY])
    generator = generator_for(clip.video.name, clip.start)
    for row, frame in enumerate(clip.frames()):
        wanted = [(boxes[row], landmarks[row])] if row in with_person else []
        if row in with_nobody:
            wanted.append((_elsewhere(boxes[row], frame.size, generator), landmarks[row] * torch.nan))
        for box, points in wanted:
            chunk = {"landmarks": points[None]}
            u, v, side = box.tolist()
            for name, geometry in PATCHES.items():
                size = round(OVERSAMPLING * geometry.margin * patch_size)
                pixels, placement = cut_region(frame, (u, v, side * geometry.view), geometry.margin, size)
                chunk |= {f"{name}.pixels": pixels[None], f"{name}.placement": placement[None]}
            yield chunk


def _elsewhere(box: Float[Tensor, "3"], size: tuple[int, int], generator: torch.Generator) -> Float[Tensor, "3"]:
    """A box such as a scan tries, but of nobody: away from the person, or so small that it holds just a part."""
    smallest, largest = EMPTY_SIZES
    log_size = math.log(smallest) + math.log(largest / smallest) * torch.rand(1, generator=generator)
    side = box[2:] * log_size.exp()
    if side < PART * box[2] and torch.rand((), generator=generator) < 0.4:
        return torch.cat([box[:2] + 0.15 * box[2] * torch.randn(2, generator=generator), side])
    centres = torch.cat([torch.rand(32, 2, generator=generator) * torch.tensor(size), box[None, :2] + 2 * box[2]])
    clear = (centres - box[:2]).abs().amax(1) > EMPTY_DISTANCE * side.maximum(box[2] / 2)
    return torch.cat([centres[clear][0], side])


class _Patches(Source):
    def __init__(self, entries: list[Entry], network: str, device: torch.device) -> None:
        self.pixels = Table(entries, f"{network}.pixels", device)
        self.placement = Table(entries, f"{network}.placement")
        self.landmarks = Table(entries, "landmarks")
        self.samples = Samples.all_of(self.landmarks)


class PatchDataModule(RandomBatches[list[Entry], _Patches]):
    """`regions` is `cache_regions`, which the two networks share."""

    def __init__(
        self,
        name: str,
        regions: Callable[[], dict[str, list[Entry]]],
        skeleton: Skeleton,
        config: TrackerConfig,
        seed: int,
    ) -> None:
        super().__init__(getattr(config, name), seed)
        self.network = name
        self.regions = regions
        self.skeleton = skeleton
        self.config = config

    def build(self) -> dict[str, list[Entry]]:
        return self.regions()

    def open(self, split: str) -> _Patches:
        return _Patches(self.stored[split], self.network, self.device)

    def draw(self, split: str, generator: torch.Generator) -> RegionBatch:
        source = self.sources[split]
        count = self.schedule.batch_size
        augment = float(split == "train")
        picks = source.samples.draw(count, generator)
        landmarks = source.landmarks.at(*picks) / PATCHES[self.network].view
        roll = own_share(augment * ROLL * torch.randn(count, generator=generator))
        # One room has few backgrounds, and turning them makes more.
        quarter_turns = own_share(augment * torch.randint(-3, 4, (count,), generator=generator).relu())
        return RegionBatch(
            regions=Regions(source.pixels.at(*picks), source.placement.at(*picks)),
            landmarks=landmarks,
            shift=own_share(_random_shifts(count, PATCHES[self.network], generator)),
            roll=roll + quarter_turns * math.pi / 2 * landmarks.isnan().flatten(1).all(1),
            flip=own_share(torch.rand(count, generator=generator) < augment * bool(self.skeleton.mirror) / 2),
            gamma=own_share((augment * GAMMA * torch.randn(count, generator=generator)).exp()),
            colours=own_share(random_colours(count, augment * self.config.recolour, generator)),
        )

    def prepare(self, batch: RegionBatch, training: bool) -> PatchBatch:
        return cut_patches(batch, self.config.patch_size, self.skeleton)


def _random_shifts(count: int, geometry: PatchGeometry, generator: torch.Generator) -> Float[Tensor, "count 3"]:
    limits = torch.tensor([geometry.shift / geometry.view, geometry.shift / geometry.view, geometry.scale])
    return limits * (2 * torch.rand(count, 3, generator=generator) - 1)
