"""Reading text, and writing without harming what is already there."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree

from rstv_lightning.errors import InputError


def require_file(path: Path, role: str) -> None:
    if not path.is_file():
        raise InputError(f"the {role} {path} {'is not a file' if path.exists() else 'does not exist'}; check the path")


def read_text(path: Path, role: str) -> str:
    require_file(path, role)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"the {role} {path} is not UTF-8 text; save it as UTF-8") from None


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a sibling path for a file or folder, which takes the real name only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        if partial.is_dir():
            rmtree(partial)
        partial.unlink(missing_ok=True)


def refuse_inside_dataset(path: Path, option: str) -> None:
    """A dataset's folder is never written to. `option` is how the user names another place."""
    for folder in (path.resolve(), *path.resolve().parents):
        if (folder / "clips.csv").exists() and (folder / "dataset.yaml").exists():
            raise InputError(f"{path} is inside the dataset {folder}, which stays untouched; set {option} to elsewhere")
