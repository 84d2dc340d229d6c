"""The photographs' cuttings: cached as bytes, and then held on the device or streamed to it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import torch

from rstv_lightning.errors import InputError
from rstv_lightning.io.cache.entries import Cache, Chunk, Entry
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.runtime.ranks import shared_map
from rstv_lightning.training.data.batches import Samples
from rstv_lightning.training.data.tables import Table
from rstv_lightning.training.pretraining.assets.photo_files import read_photos
from rstv_lightning.training.pretraining.data.cuttings import Backgrounds, Portraits, Scenes, cuttings
from rstv_lightning.training.pretraining.data.dead_leaves import dead_leaves
from rstv_lightning.training.pretraining.dice import Dice

Cutting = TypeVar("Cutting", Portraits, Scenes, Backgrounds)

GENERATED = 400  # backgrounds, where the assets have none
WHOLE_ODDS = 4  # a whole scene is drawn so much more often than a picture of one person


def _name(split: str, kind: type, field: str) -> str:
    return f"{split}.{kind.__name__.lower()}.{field}"


def _chunks(split: str, cut: Iterable[Portraits | Scenes | Backgrounds]) -> Iterator[Chunk]:
    for one in cut:
        yield {_name(split, type(one), field): value[None] for field, value in one._asdict().items()}


def cached_cuttings(files: Sequence[Path], cache: Cache) -> list[Entry]:
    """They always include backgrounds."""
    code = code_of(cached_cuttings)

    def cut(file: Path) -> Iterator[Chunk]:
        for number, photo in enumerate(read_photos(file)):
            try:
                yield from _chunks(photo.split, cuttings(photo, number))
            except (OSError, InputError):
                raise InputError(f"picture {number} in {file} is unusable; build it again with rstv assets") from None

    def entry(file: Path) -> Entry:
        return cache.entry("photographs", fingerprint(code, file), lambda: cut(file))

    entries = shared_map(entry, files, "Cutting photographs") if files else []
    if not any(_name("train", Backgrounds, "pixels") in own for own in entries):
        generated = _chunks("train", map(dead_leaves, range(GENERATED)))
        entries.append(cache.entry("photographs", fingerprint(code, GENERATED), lambda: generated))
    return entries


class Shelf(Generic[Cutting]):
    """One split's cuttings of one kind. There may be none."""

    def __init__(self, entries: Sequence[Entry], split: str, kind: type[Cutting], device: torch.device) -> None:
        self.kind: Callable[..., Cutting] = kind
        entries = [entry for entry in entries if _name(split, kind, "pixels") in entry]
        self.tables = [Table(entries, _name(split, kind, field), device) for field in kind._fields]
        rows = [torch.arange(length) for length in self.tables[0].lengths.tolist()]
        self.count = sum(map(len, rows))
        if kind is Scenes:
            odds = [torch.where(entry.read(_name(split, kind, "whole")), WHOLE_ODDS, 1) for entry in entries]
            rows = [own.repeat_interleave(times) for own, times in zip(rows, odds, strict=True)]
        self.samples = Samples(rows)

    def __len__(self) -> int:
        return self.count

    def draw(self, count: int, dice: Dice) -> Cutting:
        picks = self.samples.pairs[dice.host.choices(range(len(self.samples)), k=count)].T
        return self.kind(*(table.at(*picks) for table in self.tables))
