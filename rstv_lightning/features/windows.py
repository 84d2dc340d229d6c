"""Windows over a sequence of frames. Frame i's window of T is frames i-T/2+1 ... i+T/2; the edge frames repeat."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import torch
from jaxtyping import Float, Int
from torch import Tensor

Item = TypeVar("Item")


def window_extent(window: int) -> tuple[int, int]:
    """How many frames a window holds before and after its own."""
    return (window - 1) // 2, window // 2


def rows_around(first: int, end: int, before: int, after: int, count: int) -> Int[Tensor, " rows"]:
    """The rows from `first` to `end`, widened at each side, in a sequence of `count` that repeats its edges."""
    return torch.arange(first - before, end + after).clamp(0, count - 1)


def windows(sequences: Float[Tensor, "B N+T-1 ..."], window: int) -> Float[Tensor, "B*N T ..."]:
    """Every window of each sequence of per-frame features."""
    return sequences.unfold(1, window, 1).movedim(-1, 2).flatten(0, 1)


class SlidingChunks(Generic[Item]):
    """Cuts a growing sequence into chunks of up to `size` new items, each behind the `overlap` that came before.

    The first item is repeated `before` times and the last `after` times. A negative number leaves out that many.
    """

    def __init__(self, size: int, overlap: int = 0, before: int = 0, after: int = 0) -> None:
        self.size = size
        self.overlap = overlap
        self.before = before
        self.after = after
        self.items: list[Item] = []
        self.last: list[Item] = []

    def add(self, items: Iterable[Item]) -> list[list[Item]]:
        """The chunks that these items complete."""
        for item in items:
            self.items += [item] * max(0, 1 + self.before)
            self.before = min(0, 1 + self.before)
            self.last = [item]
        return self._chunks(fewest=self.size + max(0, -self.after))

    def finish(self) -> list[list[Item]]:
        self.items = self.items[: self.after] if self.after < 0 else self.items + self.last * self.after
        return self._chunks(fewest=1)

    def _chunks(self, fewest: int) -> list[list[Item]]:
        chunks = []
        while len(self.items) >= self.overlap + fewest:
            chunks.append(self.items[: self.overlap + self.size])
            del self.items[: self.size]
        return chunks


def overlapping(items: Iterable[Item], size: int, overlap: int) -> Iterator[list[Item]]:
    """`SlidingChunks` of a whole sequence."""
    chunks = SlidingChunks[Item](size, overlap)
    for item in items:
        yield from chunks.add([item])
    yield from chunks.finish()
