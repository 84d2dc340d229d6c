"""`clips.csv`: one row for each clip."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from rstv_lightning.datasets.clip import SPLITS
from rstv_lightning.errors import InputError
from rstv_lightning.io.tables import Table, read_table

REQUIRED = ("video", "poses", "calibration", "camera", "split")
OPTIONAL = ("subject", "action", "start", "end", "offset")


@dataclass(frozen=True)
class ClipRow:
    where: str  # the file and line, for messages
    video: Path
    poses: Path
    calibration: Path
    camera: str
    split: str
    subject: str
    action: str
    start: int
    end: int | None
    offset: float  # seconds added to video time to get pose time


def read_clip_list(path: Path) -> list[ClipRow]:
    """Columns that mean nothing here, such as a lab's own notes, are passed over."""
    table = read_table(path, "clip list", REQUIRED)
    header = [name.lower() for name in table.header]
    for name in REQUIRED + OPTIONAL:
        if header.count(name) > 1:
            raise InputError(f"{path} has the column {name} twice; remove one")
    if not table.rows:
        raise InputError(f"{path} lists no clips")
    rows = []
    for line, cells in table.rows.items():
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: more cells than columns; quote any value that holds the separator")
        named = dict.fromkeys(REQUIRED + OPTIONAL, "") | dict(zip(header, cells, strict=False))
        rows.append(_parse(table, line, named))
    return rows


def _parse(table: Table, line: int, cells: dict[str, str]) -> ClipRow:
    where = f"{table.path}, line {line}"

    def file(column: str) -> Path:
        if not cells[column]:
            raise InputError(f"{where}: {column} is empty")
        return table.path.parent / cells[column].replace("\\", "/")

    def frame(column: str) -> int | None:
        # "1.000" and "1,000" could each be one or a thousand.
        if not re.fullmatch(r"(\d+([.,]0{1,2})?)?", cells[column]):
            raise InputError(f"{where}: {column} is '{cells[column]}'; write a frame number in plain digits, from 0")
        return int(table.number(cells[column], line, column)) if cells[column] else None

    split = cells["split"].lower()
    if split not in SPLITS:
        raise InputError(f"{where}: split is '{cells['split']}'; use {', '.join(SPLITS)}")
    offset = table.number(cells["offset"] or "0", line, "offset")
    if not math.isfinite(offset):
        raise InputError(f"{where}: offset is '{cells['offset']}'; give seconds, or leave it empty")
    return ClipRow(
        where=where,
        video=file("video"),
        poses=file("poses"),
        calibration=file("calibration"),
        camera=cells["camera"],
        split=split,
        subject=cells["subject"],
        action=cells["action"],
        start=frame("start") or 0,
        end=frame("end"),
        offset=offset,
    )
