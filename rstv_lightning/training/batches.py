"""Loaders of random batches, each batch a function of the seed, the epoch and its place in the epoch."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from jaxtyping import Int
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from rstv_lightning.seeds import generator_for

VALIDATION_STEPS = 16


class _Steps(Sampler[tuple[int, int]]):
    def __init__(self, steps: int, fresh: bool) -> None:
        self.steps, self.fresh, self.epoch = steps, fresh, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch if self.fresh else 0

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return ((self.epoch, step) for step in range(self.steps))


class _Batches(Dataset[Any]):
    def __init__(self, draw: Callable[[torch.Generator], Any], seed: int) -> None:
        self.draw, self.seed = draw, seed

    def __getitem__(self, step: tuple[int, int]) -> Any:
        return self.draw(generator_for(self.seed, *step))


def training_loader(draw: Callable[[torch.Generator], Any], steps: int, seed: int) -> DataLoader[Any]:
    return DataLoader(_Batches(draw, seed), batch_size=None, sampler=_Steps(steps, fresh=True))


def validation_loader(draw: Callable[[torch.Generator], Any], steps: int) -> DataLoader[Any]:
    """The same batches in every epoch and under every seed, so that curves can be compared."""
    return DataLoader(_Batches(draw, 0), batch_size=None, sampler=_Steps(min(steps, VALIDATION_STEPS), fresh=False))


class Samples:
    """The rows that may be drawn from each of several cache entries."""

    def __init__(self, rows: Sequence[Int[Tensor, " rows"]]) -> None:
        pairs = [torch.stack([torch.full_like(own, entry), own], dim=1) for entry, own in enumerate(rows)]
        self.pairs = torch.cat(pairs) if pairs else torch.empty(0, 2)

    def __len__(self) -> int:
        return len(self.pairs)

    def draw(self, count: int, generator: torch.Generator) -> list[list[int]]:
        """Pairs of an entry's number and a row in it."""
        return self.pairs[torch.randint(len(self), (count,), generator=generator)].tolist()
