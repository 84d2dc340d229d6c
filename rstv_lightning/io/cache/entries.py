"""Work kept on disk, named by a hash of everything that went into it."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from shutil import rmtree
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from rstv_lightning.io.cache.folder import cache_folder
from rstv_lightning.io.files import refuse_inside_dataset, written_whole

# Raise this when the code changes what an entry would hold.
VERSION = 2

Chunk = Mapping[str, Tensor]


def fingerprint(*parts: Any) -> str:
    """A hash of plain data, tensors and files. A file counts by its place, size and times of change."""

    def plain(value: Any) -> Any:
        if isinstance(value, Path) and value.is_dir():
            return fingerprint(*sorted(path for path in value.iterdir() if path.is_file()))
        if isinstance(value, Path):
            stat = value.stat()
            return [str(value.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        return [list(value.shape), hashlib.sha256(value.numpy(force=True).tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps([VERSION, parts], sort_keys=True, default=plain).encode()).hexdigest()[:32]


class Entry:
    """Named arrays in a folder, never loaded whole, so memory and open files stay flat.

    Scattered rows are memory-mapped. Neighbouring ones are simply read, which takes a quarter of the time.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._layout = json.loads((folder / "layout.json").read_text())
        self._files = {name: str(folder / name) for name in self._layout}
        for name, (dtype, shape) in self._layout.items():
            if (folder / name).stat().st_size != math.prod(shape) * np.dtype(dtype).itemsize:
                raise ValueError(f"{folder / name} is truncated")

    @property
    def key(self) -> str:
        return self.folder.name

    def __contains__(self, name: str) -> bool:
        return name in self._layout

    def read(self, name: str, rows: Tensor | int | None = None) -> Tensor:
        """A copy of some rows of an array, or of all."""
        dtype, (count, *shape) = self._layout[name]
        wanted = range(count) if rows is None else [rows] if isinstance(rows, int) else rows.tolist()
        first, end = min(wanted, default=0), max(wanted, default=-1) + 1
        block, row_bytes = np.empty((end - first, *shape), dtype), math.prod(shape) * np.dtype(dtype).itemsize
        with open(self._files[name], "rb") as file:  # noqa: PTH123 (a Path costs as much as the read)
            if len(block) > 2 * len(wanted):  # scattered rows, so touch only their pages
                return torch.from_numpy(np.array(np.memmap(file, dtype, "r", shape=(count, *shape))[wanted]))
            file.seek(first * row_bytes)
            if file.readinto(block.data) != block.nbytes:
                raise OSError(f"{self._files[name]} was cut short while it was in use; run the command again")
        if isinstance(rows, int):
            return torch.from_numpy(block)[0]
        return torch.from_numpy(block if rows is None else block[[row - first for row in wanted]])

    def read_all(self) -> dict[str, Tensor]:
        return {name: self.read(name) for name in self._layout}


class Cache:
    def __init__(self, root: Path | None) -> None:
        self.root = cache_folder(root)
        refuse_inside_dataset(self.root, "cache_dir")

    def entry(self, kind: str, key: str, build: Callable[[], Iterable[Chunk]]) -> Entry:
        """The stored entry, built first if it is absent or damaged. `build` yields each array's rows in chunks."""
        with self.lock(kind, key):
            return self.find(kind, key) or self.store(kind, key, build())

    def lock(self, kind: str, key: str) -> FileLock:
        """Held while an entry is looked for and built, so that jobs which share the cache build it once."""
        (self.root / kind).mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / kind / f"{key}.lock")

    def find(self, kind: str, key: str) -> Entry | None:
        try:
            return Entry(self.root / kind / key)
        except (OSError, ValueError):
            return None

    def store(self, kind: str, key: str, chunks: Iterable[Chunk]) -> Entry:
        folder = self.root / kind / key
        rmtree(folder, ignore_errors=True)
        with written_whole(folder) as partial:
            _write(partial, chunks)
        return Entry(folder)


def _write(folder: Path, chunks: Iterable[Chunk]) -> None:
    folder.mkdir()
    layout: dict[str, tuple[str, list[int]]] = {}
    for chunk in chunks:
        for name, tensor in chunk.items():
            array = tensor.cpu().contiguous().numpy()
            _, shape = layout.setdefault(name, (array.dtype.str, [0, *array.shape[1:]]))
            shape[0] += len(array)
            with (folder / name).open("ab") as file:
                file.write(array.data)
    (folder / "layout.json").write_text(json.dumps(layout))
