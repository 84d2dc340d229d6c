"""Training data for the regressor: descriptors of rectified volumes, assembled on the training device."""

import math
from typing import Any, NamedTuple, cast

import torch
from jaxtyping import Float
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from rstv_lightning.cache import Cache, Entry, fingerprint
from rstv_lightning.config import Schedule, VolumeConfig
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.features.windows import reach, rows_around, windows
from rstv_lightning.parallel import parallel_map
from rstv_lightning.seeds import generator_for
from rstv_lightning.training.augmentation import cell_noise, either, random_jitter
from rstv_lightning.training.batches import Samples, training_loader, validation_loader
from rstv_lightning.training.runs import Footage, Run

POOL_RUNS = 1024  # how many runs built on the fly are kept to draw batches from
POOL_STRIDE = 4  # neighbouring windows are nearly alike, so the pool keeps one in this many


class WindowBatch(NamedTuple):
    cells: Float[Tensor, "B T bins G G"]
    poses: Float[Tensor, "B J 3"]


class RunBatch(NamedTuple):
    footage: Footage  # all that the windows of these poses read
    poses: Float[Tensor, "N J 3"]


class DescriptorBatch(NamedTuple):
    descriptors: Float[Tensor, "B D"]
    poses: Float[Tensor, "B J 3"]  # mm from the root; NaN where missing


class CachedVolumes:
    """Windows gathered from cells on disk. Each of a run's `copies` has a jitter of its own."""

    def __init__(
        self, runs: list[Run], model: PoseEstimator, config: VolumeConfig | None, cache: Cache, seed: int
    ) -> None:
        def copy(which: tuple[int, int]) -> tuple[Entry, Tensor]:
            run = runs[which[0]]
            jitter = random_jitter(len(run), config, generator_for(seed, *which))
            return run.cached_cells(jitter, model, features, cache), run.poses_at(torch.arange(len(run)), jitter)

        features = fingerprint(model.features.identity())
        which = [(run, number) for run in range(len(runs)) for number in range(config.copies if config else 1)]
        self.copies = parallel_map(copy, which, "Describing frames")
        self.samples = Samples([runs[run].labelled for run, _ in which])
        self.window, self.halo = model.spec.window, model.features.halo

    def draw(self, count: int, generator: torch.Generator) -> WindowBatch:
        cells, poses = self.draw_stretches(count, 1, generator)
        return WindowBatch(cells, poses[:, 0])

    def draw_stretches(
        self, count: int, length: int, generator: torch.Generator
    ) -> tuple[Float[Tensor, "B T+length-1 ..."], Float[Tensor, "B length J 3"]]:
        """The cells that the windows of `length` consecutive frames read, and those frames' poses."""
        cells, poses = [], []
        for number, row in self.samples.draw(count, generator):
            entry, labels = self.copies[number]
            first, stored = row + self.halo, len(labels) + 2 * self.halo
            cells.append(entry.read("cells", rows_around(first, first + length, *reach(self.window), stored)))
            poses.append(labels[rows_around(row, row + length, 0, 0, len(labels))])
        return torch.stack(cells), torch.stack(poses)


class FreshVolumes:
    """A newly jittered run for every step. Its windows join a pool on the device, and the batch is drawn from that.

    A batch of one run's windows would be nearly one sample, and a batch of lone volumes T times the work.
    """

    def __init__(self, runs: list[Run], model: PoseEstimator, config: VolumeConfig | None) -> None:
        self.runs, self.model, self.config = runs, model, config
        self.samples = Samples([run.labelled for run in runs])
        self.pool: list[Tensor] = []
        self.added = 0

    def draw(self, count: int, generator: torch.Generator) -> RunBatch:
        [[number, middle]] = self.samples.draw(1, generator)
        run, halo = self.runs[number], self.model.features.halo
        first = max(0, min(middle - count // 2, len(run) - count))
        before, after = reach(self.model.spec.window)
        rows = rows_around(first, first + count, before + halo, after + halo, len(run))
        own = rows - rows[0]
        jitter = random_jitter(int(own[-1]) + 1, self.config, generator).at(own)
        centres = slice(before + halo, before + halo + count)
        poses = run.poses_at(rows, jitter)[centres]
        poses[len(run) :] = torch.nan  # a run that is shorter than the batch
        return RunBatch(Footage(run.regions_at(rows), jitter), poses)

    def through_pool(self, batch: RunBatch) -> tuple[Float[Tensor, "B C bins G G"], Float[Tensor, "B J 3"]]:
        stride = min(POOL_STRIDE, len(batch.poses))
        features, keep = cast(HOG3D, self.model.features), slice(self.added % stride, None, stride)
        volumes = windows(batch.footage.cells(features)[None], self.model.spec.window)
        size = len(batch.poses) // stride
        fresh = features.temporal_cells(volumes[keep][:size]).half(), batch.poses[keep][:size]
        self.pool = self.pool or [part.new_empty(POOL_RUNS, *part.shape) for part in fresh]
        for stored, part in zip(self.pool, fresh, strict=True):
            stored[self.added % POOL_RUNS] = part
        self.added += 1
        picks = torch.randint(min(self.added, POOL_RUNS) * size, (len(batch.poses),), device=batch.poses.device)
        cells, poses = (stored.flatten(0, 1)[picks] for stored in self.pool)
        return cells.float(), poses


class VolumeDataModule(LightningDataModule):
    def __init__(
        self,
        runs: dict[str, list[Run]],
        model: PoseEstimator,
        config: VolumeConfig,
        schedule: Schedule,
        cache: Cache,
        seed: int,
    ) -> None:
        super().__init__()
        self.model, self.config, self.schedule, self.seed = model, config, schedule, seed
        self.frames = {split: sum(len(run.labelled) for run in own) for split, own in runs.items()}
        self.sources: dict[str, CachedVolumes | FreshVolumes] = {
            split: CachedVolumes(own, model, jitter, cache, seed)
            if config.mode == "cached"
            else FreshVolumes(own, model, jitter)
            for (split, own), jitter in zip(runs.items(), (config, None), strict=True)
        }

    def train_dataloader(self) -> DataLoader[Any]:
        source, steps = self.sources["train"], self.schedule.epoch_steps(self.frames["train"])
        return training_loader(lambda generator: source.draw(self.schedule.batch_size, generator), steps, self.seed)

    def val_dataloader(self) -> DataLoader[Any]:
        source, steps = self.sources["val"], math.ceil(self.frames["val"] / self.schedule.batch_size)
        return validation_loader(lambda generator: source.draw(self.schedule.batch_size, generator), steps)

    def on_after_batch_transfer(self, batch: WindowBatch | RunBatch, dataloader_idx: int) -> DescriptorBatch:
        return self.describe(batch, training=self.trainer is not None and self.trainer.training)

    @torch.no_grad()
    def describe(self, batch: WindowBatch | RunBatch, training: bool) -> DescriptorBatch:
        features, source, poses = cast(HOG3D, self.model.features), self.sources["train"], batch.poses
        if isinstance(batch, WindowBatch):
            cells = features.temporal_cells(batch.cells)
        elif training and isinstance(source, FreshVolumes):
            cells, poses = source.through_pool(batch)
        else:
            cells = features.temporal_cells(windows(batch.footage.cells(features)[None], self.model.spec.window))
        if training:
            cells = cell_noise(cells, self.config.gain, self.config.erase)
        if training and self.model.spec.flip_averaging:
            flip = torch.rand(len(cells), device=cells.device) < 0.5
            cells = either(flip, features.mirrored(cells), cells)
            poses = either(flip, self.model.skeleton.mirrored(poses), poses)
        return DescriptorBatch(features.pyramid(cells), poses)
