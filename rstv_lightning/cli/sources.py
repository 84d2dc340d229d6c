"""Which video, and which settings, each name in a folder of predictions stands for.

With that record, two videos never share a name, and a command that was stopped can finish what is missing.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from filelock import FileLock

from rstv_lightning.cli.outputs import Files
from rstv_lightning.errors import InputError
from rstv_lightning.io.files import read_text, write_text
from rstv_lightning.io.model_folder import names_ready_model, read_spec

SOURCES = ".sources"  # the records' folder
SAMPLED = 2**18  # bytes of each end of a file


@dataclass
class Source:
    """The record of one name."""

    video: str  # a hash, so that it holds no path and survives a move
    settings: dict[str, str]
    files: dict[str, list[str]] = field(default_factory=dict)  # by format. They are listed before they are written


@dataclass(frozen=True)
class Claim:
    """A name in a folder, for one video with these settings."""

    folder: Path
    stem: str
    source: Source

    def missing(self, kinds: Sequence[str]) -> list[str]:
        listed = _current(self.folder, self.stem, self.source).files
        return [kind for kind in kinds if kind not in listed or not _all_exist(self.folder, listed[kind])]

    def require_free(self, paths: Sequence[Path]) -> None:
        own = {name for names in _current(self.folder, self.stem, self.source).files.values() for name in names}
        for path in paths:
            if path.exists() and path.name not in own:
                raise InputError(f"{path} already exists; choose another --out, or remove it")

    def write(self, files: Mapping[str, Files]) -> list[Path]:
        """Those that do not exist yet, of each format's."""
        writers = {path: writer for own in files.values() for path, writer in own.items()}
        with FileLock(_record(self.folder, self.stem).with_suffix(".lock")):
            self.require_free(list(writers))
            source = _current(self.folder, self.stem, self.source)
            listed = source.files | {kind: [path.name for path in own] for kind, own in files.items()}
            write_text(_record(self.folder, self.stem), json.dumps(asdict(source) | {"files": listed}, indent=2))
            missing = [path for path in writers if not path.exists()]
            for path in missing:
                writers[path](path)
        return missing


def claims(videos: Sequence[Path], folder: Path, settings: dict[str, str]) -> dict[Path, Claim]:
    """A video keeps the name that it has in the folder. A later one whose stem is taken gets a number."""
    own = {video: video.resolve().name if video.is_dir() else video.stem for video in videos}
    wanted = {stem.casefold() for stem in own.values()}
    found: dict[Path, Claim] = {}
    taken: set[str] = set()
    for video, stem in own.items():
        source = Source(content_hash(video), settings)
        for number in count(1):
            name = f"{stem}-{number}" if number > 1 else stem
            earlier = _read(folder, name)
            reserved = name.casefold() in taken or (number > 1 and name.casefold() in wanted)
            if not reserved and (earlier is None or earlier.video == source.video):
                break
        taken.add(name.casefold())
        found[video] = Claim(folder, name, source)
    return found


def model_identity(model: Path) -> str:
    """A name, or the checksum of a folder's weights."""
    return str(model) if names_ready_model(model) else str(read_spec(model)[2])


def content_hash(path: Path) -> str:
    """Of a file's size and both its ends. A folder counts by its files' names and sizes, and its first and last."""
    digest = hashlib.sha256()
    paths = sorted(path.iterdir()) if path.is_dir() else [path]
    files = [own for own in paths if own.is_file() and not (path.is_dir() and own.name.startswith("."))]
    digest.update(repr([(own.name * path.is_dir(), own.stat().st_size) for own in files]).encode())
    for own in files[:1] + files[1:][-1:]:
        with own.open("rb") as file:
            digest.update(file.read(SAMPLED))
            file.seek(max(0, own.stat().st_size - SAMPLED))
            digest.update(file.read())
    return digest.hexdigest()


def _current(folder: Path, stem: str, source: Source) -> Source:
    """The name's record, which must be of this source."""
    earlier = _read(folder, stem) or source
    if earlier.video != source.video:
        raise InputError(f"another command has just taken the name {stem} in {folder}; run this one again")
    if changed := [key for key, value in source.settings.items() if earlier.settings.get(key) != value]:
        raise InputError(
            f"{folder / stem}.* already exists, made with another {' and '.join(changed)}; "
            "choose another --out, or remove those files"
        )
    return earlier


def _read(folder: Path, stem: str) -> Source | None:
    """None if the name is free, as it is again once its files are gone."""
    record = _record(folder, stem)
    if not record.exists():
        return None
    try:
        source = Source(**json.loads(read_text(record, "record")))
    except (ValueError, TypeError):
        raise InputError(f"{record} is damaged; choose another --out, or remove it and the files of its name") from None
    return source if any((folder / name).exists() for names in source.files.values() for name in names) else None


def _record(folder: Path, stem: str) -> Path:
    return folder / SOURCES / f"{stem.casefold()}.json"


def _all_exist(folder: Path, names: list[str]) -> bool:
    return all((folder / name).exists() for name in names)
