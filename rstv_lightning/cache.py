"""Work kept on disk, named by a hash of everything that went into it."""

import hashlib
import json
import math
import mmap
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from shutil import rmtree
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from platformdirs import user_cache_path
from torch import Tensor

from rstv_lightning.io.files import refuse_inside_dataset, written_whole

# Raise this when the code changes what an entry would hold.
VERSION = 1

Chunk = Mapping[str, Tensor]


def fingerprint(*parts: Any) -> str:
    """A hash of plain data, tensors and files. A file counts by its place, size and times of change."""

    def plain(value: Any) -> Any:
        if isinstance(value, Path):
            stat = value.stat()
            return [str(value.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        return [list(value.shape), hashlib.sha256(value.numpy(force=True).tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps([VERSION, parts], sort_keys=True, default=plain).encode()).hexdigest()[:32]


class Entry:
    """Named arrays in a folder. Each read maps a file and lets it go, so memory and open files stay flat."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._layout = json.loads((folder / "layout.json").read_text())
        for name, (dtype, shape) in self._layout.items():
            if (folder / name).stat().st_size != math.prod(shape) * np.dtype(dtype).itemsize:
                raise ValueError(f"{folder / name} is truncated")

    @property
    def key(self) -> str:
        return self.folder.name

    def read(self, name: str, rows: Tensor | int | None = None) -> Tensor:
        """A copy of some rows of an array, or of all."""
        dtype, shape = self._layout[name]
        with (self.folder / name).open("rb") as file:
            array = np.ndarray(shape, dtype, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return torch.from_numpy(np.array(array) if rows is None else np.asarray(array.take(np.asarray(rows), axis=0)))

    def read_all(self) -> dict[str, Tensor]:
        return {name: self.read(name) for name in self._layout}


class Cache:
    def __init__(self, root: Path | None) -> None:
        self.root = root or user_cache_path("rstv-lightning")
        refuse_inside_dataset(self.root, "cache_dir")

    def entry(self, kind: str, key: str, build: Callable[[], Iterable[Chunk]]) -> Entry:
        """The stored entry, built first if it is absent or damaged. `build` yields each array's rows in chunks."""
        folder = self.root / kind / key
        with self.lock(folder):
            try:
                return Entry(folder)
            except (OSError, ValueError):
                rmtree(folder, ignore_errors=True)
            with written_whole(folder) as partial:
                _write(partial, build())
            return Entry(folder)

    def lock(self, folder: Path) -> FileLock:
        """Held while an entry is checked and built, so that runs which share the cache build it once."""
        folder.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(folder.with_suffix(".lock"))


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
