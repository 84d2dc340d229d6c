"""Reading scattered rows of many cache entries, from files that stay open."""

import math
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache
from io import FileIO

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from rstv_lightning.io.cache.entries import Entry

READERS_AT_ONCE = 8  # which share the process's limit on open files
OPEN_FILES = 8192 if sys.platform != "linux" else 2**17  # the most that are asked for


class RowReader:
    """One array of several entries, with their rows numbered through. Threads may share it.

    Mapping the files would count all that was ever read as the process's memory.
    """

    def __init__(self, entries: Sequence[Entry], name: str) -> None:
        layouts = [entry.layout(name) for entry in entries]
        dtype, (_, *self.shape) = layouts[0] if layouts else (np.dtype(np.uint8), [0])
        self.dtype = torch.from_numpy(np.empty(0, dtype)).dtype
        self.row_bytes = math.prod(self.shape) * dtype.itemsize
        self.starts = np.cumsum([0, *(shape[0] for _, shape in layouts)])  # each entry's first row, and the end
        self._paths = [str(entry.folder / name) for entry in entries]
        self._locks = [threading.Lock() for _ in entries]
        files = ExitStack()
        self.close = weakref.finalize(self, files.close)
        self._files = [files.enter_context(FileIO(path)) for path in self._paths[: _open_files() // READERS_AT_ONCE]]

    def __len__(self) -> int:
        return int(self.starts[-1])

    def read(self, rows: Int[Tensor, "*N"], pinned: bool = False) -> Tensor:
        """Neighbouring rows are one read."""
        block = torch.empty(*rows.shape, *self.shape, dtype=self.dtype, pin_memory=pinned)
        wanted = rows.flatten().numpy()
        if not len(wanted):
            return block
        entries = self.starts.searchsorted(wanted, "right") - 1
        firsts = np.flatnonzero(np.r_[True, (np.diff(wanted) != 1) | (np.diff(entries) != 0)])
        offsets = (wanted - self.starts[entries])[firsts] * self.row_bytes
        edges = (np.r_[firsts, len(wanted)] * self.row_bytes).tolist()
        memory = block.numpy().data.cast("B")
        for entry, offset, low, high in zip(entries[firsts].tolist(), offsets.tolist(), edges, edges[1:], strict=False):
            if entry < len(self._files):
                with self._locks[entry]:
                    _fill(memory[low:high], self._files[entry], offset)
            else:
                with FileIO(self._paths[entry]) as file:
                    _fill(memory[low:high], file, offset)
        return block


def _fill(memory: memoryview, file: FileIO, offset: int) -> None:
    file.seek(offset)
    while len(memory):
        if not (count := file.readinto(memory)):
            raise OSError(f"{file.name} was cut short while it was in use; run the command again")
        memory = memory[count:]


@cache
def _open_files() -> int:
    """The process's limit, raised as far as is allowed. The usual 1,024 are fewer than a large dataset's clips."""
    if sys.platform == "win32":
        return OPEN_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
