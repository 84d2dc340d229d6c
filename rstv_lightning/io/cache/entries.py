"""The cache's entries: folders that are written whole, and checked against a checksum before they are used."""

import json
import math
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from shutil import rmtree

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from rstv_lightning.io.cache.folder import cache_folder
from rstv_lightning.io.files import refuse_inside_dataset, written_whole

CHECKSUM = ".checksum"
BLOCK = 2**20  # bytes that are checked at once

Chunk = Mapping[str, Tensor]


class Entry:
    """Named arrays in a folder, never loaded whole, so memory and open files stay flat.

    Scattered rows are memory-mapped. Neighbouring ones are simply read, which takes a quarter of the time.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._layout = json.loads((folder / "layout.json").read_text())
        self._files = {name: str(folder / name) for name in self._layout}

    @property
    def key(self) -> str:
        return self.folder.name

    def __contains__(self, name: str) -> bool:
        return name in self._layout

    def layout(self, name: str) -> tuple[np.dtype, list[int]]:
        """An array's type and shape."""
        dtype, shape = self._layout[name]
        return np.dtype(dtype), shape

    def read(self, name: str, rows: Tensor | int | None = None) -> Tensor:
        """A copy of some rows of an array, or of all."""
        dtype, (count, *shape) = self._layout[name]
        wanted = range(count) if rows is None else [rows] if isinstance(rows, int) else rows.tolist()
        first, end = (0, count) if rows is None else (min(wanted, default=0), max(wanted, default=-1) + 1)
        block = np.empty((end - first, *shape), dtype)
        row_bytes = math.prod(shape) * np.dtype(dtype).itemsize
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
        """The stored arrays, built first if they are absent or damaged. `build` yields their rows in chunks."""
        return Entry(self.folder(kind, key, lambda folder: _write(folder, build())))

    def folder(self, kind: str, key: str, write: Callable[[Path], object]) -> Path:
        """The same for any files. `write` makes the folder that it is given."""
        folder = self.root / kind / key
        with self.lock(kind, key):
            if not _is_sound(folder):
                _replace(folder, write)
        return folder

    def lock(self, kind: str, key: str) -> FileLock:
        """Held while an entry is looked for and built, so that jobs which share the cache build it once."""
        (self.root / kind).mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / kind / f"{key}.lock")

    def find(self, kind: str, key: str) -> Entry | None:
        folder = self.root / kind / key
        return Entry(folder) if _is_sound(folder) else None

    def store(self, kind: str, key: str, chunks: Iterable[Chunk]) -> None:
        _replace(self.root / kind / key, partial(_write, chunks=chunks))


def _replace(folder: Path, write: Callable[[Path], object]) -> None:
    rmtree(folder, ignore_errors=True)
    with written_whole(folder) as unfinished:
        write(unfinished)
        (unfinished / CHECKSUM).write_bytes(_checksum(unfinished))


def _is_sound(folder: Path) -> bool:
    try:
        return (folder / CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    """Of the files' names and content. Hidden ones, such as a file browser leaves, do not count."""
    crc = 0
    for path in sorted(filter(Path.is_file, folder.rglob("[!.]*"))):
        crc = zlib.crc32(path.relative_to(folder).as_posix().encode(), crc)
        with path.open("rb", buffering=0) as file:
            while block := file.read(BLOCK):
                crc = zlib.crc32(block, crc)
    return f"{crc:08x}".encode()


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
