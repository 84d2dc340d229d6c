"""Windows over a run of frames. Frame i's window of T is frames i-T/2+1 ... i+T/2; the edge frames repeat."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import TypeVar

import torch
from jaxtyping import Float, Int
from torch import Tensor

Item = TypeVar("Item")


def reach(window: int) -> tuple[int, int]:
    """How many frames a window holds before and after its own."""
    return (window - 1) // 2, window // 2


def rows_around(first: int, end: int, before: int, after: int, count: int) -> Int[Tensor, " rows"]:
    """The rows from `first` to `end`, widened at each side, in a run of `count` that repeats its edges."""
    return torch.arange(first - before, end + after).clamp(0, count - 1)


def with_edges(items: Iterable[Item], before: int, after: int) -> Iterator[Item]:
    """`rows_around` for a stream: its first and last items repeat."""
    seen = False
    for item in items:
        yield from repeat(item, 1 if seen else before + 1)
        seen = True
    if seen:
        yield from repeat(item, after)


def overlapping(items: Iterable[Item], size: int, overlap: int) -> Iterator[list[Item]]:
    """Chunks of up to `size` new items, each behind the `overlap` items that came before."""
    stream = iter(items)
    chunk = list(islice(stream, overlap))
    while fresh := list(islice(stream, size)):
        chunk = chunk[len(chunk) - overlap :] + fresh
        yield chunk


def windows(runs: Float[Tensor, "B N+T-1 ..."], window: int) -> Float[Tensor, "B*N T ..."]:
    """Every window of each run of per-frame features."""
    return runs.unfold(1, window, 1).movedim(-1, 2).flatten(0, 1)
