"""Reading text, and writing without harming what is already there."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory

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
    """Yield a sibling path for a file or folder, which takes the real name only once it is complete.

    The sibling's name is always the same, so the next attempt clears what a killed process left.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{path.name}")
    _remove(partial)
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(
                f"{path} could not be written ({error.strerror}); free some space, then run it again"
            ) from None
        raise
    finally:
        _remove(partial)


@contextmanager
def filled_whole(folder: Path) -> Iterator[Path]:
    """Yield a place for files, which move into a new or empty `folder` only once all are complete."""
    folder.resolve().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder.resolve().parent) as partial:
        yield Path(partial)
        folder.mkdir(exist_ok=True)
        for path in Path(partial).iterdir():
            path.replace(folder / path.name)


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def _remove(path: Path) -> None:
    if path.is_dir():
        rmtree(path)
    path.unlink(missing_ok=True)


def dataset_around(path: Path) -> Path | None:
    """The folder of the dataset that a path is, or lies in."""
    folders = (path.resolve(), *path.resolve().parents)
    return next((own for own in folders if (own / "clips.csv").exists() and (own / "dataset.yaml").exists()), None)


def refuse_inside_dataset(path: Path, option: str) -> None:
    """A dataset's folder is never written to. `option` is how the user names another place."""
    if folder := dataset_around(path):
        raise InputError(f"{path} is inside the dataset {folder}, which stays untouched; set {option} to elsewhere")


def require_unused(folder: Path, option: str) -> None:
    refuse_inside_dataset(folder, option)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and nothing is overwritten; set {option} to a new folder")
