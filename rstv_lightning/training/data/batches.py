"""Loaders of random batches, each batch a function of the seed, the epoch and its place in the epoch.

Every rank draws the same global batch and loads its own share, so the number of devices does not change what is seen.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from jaxtyping import Int
from pytorch_lightning import LightningDataModule
from torch import Tensor

from rstv_lightning.config import Schedule
from rstv_lightning.runtime.ranks import own_share, rank
from rstv_lightning.runtime.seeds import derive_seed, generator_for
from rstv_lightning.runtime.transfer import CPU, sent
from rstv_lightning.training.data.tables import Table, prefetched, readers_for

VALIDATION_STEPS = 16


class Samples:
    """The rows that may be drawn from each of several cache entries."""

    def __init__(self, rows: Sequence[Int[Tensor, " rows"]]) -> None:
        pairs = [torch.stack([torch.full_like(own, entry), own], dim=1).int() for entry, own in enumerate(rows)]
        self.pairs = torch.cat(pairs) if pairs else torch.empty(0, 2, dtype=torch.int32)

    @classmethod
    def all_of(cls, table: Table) -> "Samples":
        return cls([torch.arange(length) for length in table.lengths.tolist()])

    def __len__(self) -> int:
        return len(self.pairs)

    def draw(self, count: int, generator: torch.Generator) -> Int[Tensor, "2 share"]:
        """This rank's share of `count` samples: their entries' numbers, and their rows in those."""
        return self.pairs[own_share(torch.randint(len(self), (count,), generator=generator))].T


class Source:
    """One split's tables, opened for a device."""

    samples: Samples

    @property
    def streamed(self) -> bool:
        return any(table.streamed for table in vars(self).values() if isinstance(table, Table))


Stored = TypeVar("Stored")
Opened = TypeVar("Opened", bound=Source)


class _Loader:
    batch_sampler = None  # Lightning asks whatever has a sampler

    def __init__(self, batches: Callable[[int], Iterator[Any]], steps: int, fresh: bool) -> None:
        self.batches = batches
        self.steps = steps
        self.fresh = fresh
        self.epoch = 0

    @property
    def sampler(self) -> "_Loader":
        """Where Lightning looks for `set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch if self.fresh else 0

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Any]:
        yield from self.batches(self.epoch)  # lazily, since Lightning may set the epoch after it has called this


class RandomBatches(LightningDataModule, Generic[Stored, Opened]):
    """`build` fills the cache, `open` makes a split's tables, `draw` reads a batch, and `prepare` augments it.

    Only `prepare` computes on the training device, and none of a step's work waits for that.
    """

    def __init__(self, schedule: Schedule, seed: int) -> None:
        super().__init__()
        self.schedule = schedule
        self.seed = seed
        self.device = CPU
        self.stored: dict[str, Stored] = {}  # by split
        self.sources: dict[str, Opened] = {}

    def build(self) -> dict[str, Stored]:
        raise NotImplementedError

    def open(self, split: str) -> Opened:
        raise NotImplementedError

    def draw(self, split: str, generator: torch.Generator) -> Any:
        raise NotImplementedError

    def prepare(self, batch: Any, training: bool) -> Any:
        raise NotImplementedError

    def prepare_data(self) -> None:
        """The ranks share this work, so `fit` calls it on all of them before Lightning does on the first."""
        self.stored = self.stored or self.build()

    def setup(self, stage: str = "fit") -> None:
        self.prepare_data()
        if self.trainer is not None:
            self.device = self.trainer.strategy.root_device
        self.sources = {split: self.open(split) for split in self.stored}

    def teardown(self, stage: str = "fit") -> None:
        """The next stage needs the device's memory."""
        self.sources = {}

    def train_dataloader(self) -> _Loader:
        steps = self.schedule.epoch_steps(len(self.sources["train"].samples))
        return _Loader(partial(self.batches, "train", steps, self.seed), steps, fresh=True)

    def val_dataloader(self) -> _Loader:
        """The same batches in every epoch and under every seed, so that curves can be compared."""
        steps = min(math.ceil(len(self.sources["val"].samples) / self.schedule.batch_size), VALIDATION_STEPS)
        return _Loader(partial(self.batches, "val", steps, 0), steps, fresh=False)

    def batches(self, split: str, steps: int, seed: int, epoch: int) -> Iterator[Any]:
        generators = (generator_for(seed, epoch, step) for step in range(steps))
        workers = readers_for(self.device) if self.sources[split].streamed else 0
        return prefetched(partial(self.draw, split), generators, workers)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """A batch is tensors, in named tuples."""
        if isinstance(batch, Tensor):
            return sent(batch, device)
        return type(batch)(*(self.transfer_batch_to_device(part, device, dataloader_idx) for part in batch))

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if self.trainer is None or not self.trainer.training:
            return self.prepare(batch, training=False)
        # Lightning does not store the random state. Seeding each step makes a resumed run equal an unbroken one.
        seed_device(self.device, derive_seed(self.seed, rank(), self.trainer.fit_loop.total_batch_idx))
        with torch.no_grad():
            return self.prepare(batch, training=True)


def seed_device(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` would visit every kind of device, and note a traceback for each, at every step."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    elif device.type != "meta":  # which draws no numbers
        torch.get_device_module(device).manual_seed(seed)
