"""Where the cache is, how large it is, and clearing it."""

import os
import re
from pathlib import Path
from shutil import rmtree

from platformdirs import user_cache_path

_ENTRY = re.compile(r"(\.partial-)?[0-9a-f]{32}(\.lock)?")


def cache_folder(chosen: Path | None) -> Path:
    return chosen or Path(os.environ.get("RSTV_CACHE_DIR") or user_cache_path("rstv-lightning")).expanduser().absolute()


def entries_in(root: Path) -> list[Path]:
    """Only what the cache wrote, so that clearing a folder which was named by mistake loses nothing."""
    return [
        path
        for path in root.glob("*/*")
        if _ENTRY.fullmatch(path.name) and path.with_name(f"{path.stem.removeprefix('.partial-')}.lock").exists()
    ]


def bytes_by_kind(root: Path) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for entry in sorted(entries_in(root)):
        size = sum(path.stat().st_size for path in entry.rglob("*") if path.is_file())
        sizes[entry.parent.name] = sizes.get(entry.parent.name, 0) + size
    return sizes


def clear(root: Path) -> None:
    for entry in entries_in(root):
        rmtree(entry) if entry.is_dir() else entry.unlink()
