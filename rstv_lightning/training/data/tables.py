"""Cached arrays as training reads them: whole on the device if they fit, and otherwise streamed from their files."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch
from jaxtyping import Int
from torch import Tensor

from rstv_lightning.io.cache.entries import Entry
from rstv_lightning.io.cache.rows import RowReader
from rstv_lightning.runtime.transfer import CPU, sent, spare_bytes

Item = TypeVar("Item")
Result = TypeVar("Result")

READERS = 4  # threads
BLOCK = 2**25  # bytes that are loaded at once


class Table:
    """One array of several cache entries. Labels are small, and stay on the host, where batches are drawn."""

    def __init__(self, entries: Sequence[Entry], name: str, device: torch.device = CPU) -> None:
        self.device = device
        self._reader = RowReader(entries, name)
        self._starts = torch.from_numpy(self._reader.starts)
        self.lengths = self._starts.diff()  # of each entry
        self._held = self._loaded() if len(self._reader) * self._reader.row_bytes <= spare_bytes(device) else None

    @property
    def streamed(self) -> bool:
        return self._held is None

    def at(self, entries: Int[Tensor, "*N"], rows: Int[Tensor, "*N"]) -> Tensor:
        """These rows of these entries, on the device. Beyond an entry's ends, its edge row repeats."""
        rows = self._starts[entries] + rows.clamp_min(0).minimum(self.lengths[entries] - 1)
        if self._held is None:
            return sent(self._reader.read(rows, pinned=self.device.type == "cuda"), self.device)
        return self._held.index_select(0, sent(rows.flatten(), self.device)).unflatten(0, rows.shape)

    def _loaded(self) -> Tensor:
        reader = self._reader
        held = torch.empty(len(reader), *reader.shape, dtype=reader.dtype, device=self.device)
        count = max(1, BLOCK // reader.row_bytes)
        blocks = prefetched(reader.read, torch.arange(len(reader)).split(count), readers_for(self.device))
        for part, block in zip(held.split(count), blocks, strict=True):
            part.copy_(block)
        reader.close()
        return held


def readers_for(device: torch.device) -> int:
    """A CPU with few cores needs them all to train, and reads between its steps."""
    return min(READERS, torch.get_num_threads() // 4) if device.type == "cpu" else READERS


def prefetched(read: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """Results in order. Each worker is up to two items ahead; with none, the caller reads."""
    if not workers:
        yield from map(read, items)
        return
    pool = ThreadPoolExecutor(workers)
    coming: deque[Future[Result]] = deque()
    try:
        for item in items:
            coming.append(pool.submit(read, item))
            if len(coming) > 2 * workers:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
