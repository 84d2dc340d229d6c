"""Loaders of random batches, each batch a function of the seed, the epoch and its place in the epoch.

Every rank draws the same global batch and loads its own share, so the number of devices does not change what is seen.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from jaxtyping import Int
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from rstv_lightning.config import Schedule
from rstv_lightning.runtime.ranks import own_share, rank
from rstv_lightning.runtime.seeds import derive_seed, generator_for

VALIDATION_STEPS = 16


class _Steps(Sampler[tuple[int, int]]):
    def __init__(self, steps: int, fresh: bool) -> None:
        self.steps = steps
        self.fresh = fresh
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch if self.fresh else 0

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return ((self.epoch, step) for step in range(self.steps))


class _Batches(Dataset[Any]):
    def __init__(self, draw: Callable[[torch.Generator], Any], seed: int) -> None:
        self.draw = draw
        self.seed = seed

    def __getitem__(self, step: tuple[int, int]) -> Any:
        return self.draw(generator_for(self.seed, *step))


class RandomBatches(LightningDataModule):
    """`draw` reads a batch as it is stored, and `prepare` cuts and augments it on the training device.

    `frames` is how many each split has to draw from.
    """

    def __init__(self, frames: dict[str, int], schedule: Schedule, seed: int) -> None:
        super().__init__()
        self.frames = frames
        self.schedule = schedule
        self.seed = seed

    def draw(self, split: str, generator: torch.Generator) -> Any:
        raise NotImplementedError

    def prepare(self, batch: Any, training: bool) -> Any:
        raise NotImplementedError

    def train_dataloader(self) -> DataLoader[Any]:
        return self._loader("train", self.seed, _Steps(self.schedule.epoch_steps(self.frames["train"]), fresh=True))

    def val_dataloader(self) -> DataLoader[Any]:
        """The same batches in every epoch and under every seed, so that curves can be compared."""
        steps = min(math.ceil(self.frames["val"] / self.schedule.batch_size), VALIDATION_STEPS)
        return self._loader("val", 0, _Steps(steps, fresh=False))

    def _loader(self, split: str, seed: int, steps: _Steps) -> DataLoader[Any]:
        pinned = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        return DataLoader(_Batches(partial(self.draw, split), seed), None, sampler=steps, pin_memory=pinned)

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if self.trainer is None or not self.trainer.training:
            return self.prepare(batch, training=False)
        # Lightning does not store the random state. Seeding each step makes a resumed run equal an unbroken one.
        seed = derive_seed(self.seed, rank(), self.trainer.fit_loop.total_batch_idx)
        _seed_device(self.trainer.strategy.root_device, seed)
        with torch.no_grad():
            return self.prepare(batch, training=True)


def _seed_device(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` would visit every kind of device, and note a traceback for each, at every step."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.get_device_module(device).manual_seed(seed)


class Samples:
    """The rows that may be drawn from each of several cache entries."""

    def __init__(self, rows: Sequence[Int[Tensor, " rows"]]) -> None:
        pairs = [torch.stack([torch.full_like(own, entry), own], dim=1).int() for entry, own in enumerate(rows)]
        self.pairs = torch.cat(pairs) if pairs else torch.empty(0, 2)

    def __len__(self) -> int:
        return len(self.pairs)

    def draw(self, count: int, generator: torch.Generator) -> list[list[int]]:
        """This rank's share of `count` pairs of an entry's number and a row in it."""
        return self.pairs[own_share(torch.randint(len(self), (count,), generator=generator))].tolist()
