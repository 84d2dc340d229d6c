"""`clips.csv`: one row for each clip."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from rstv_lightning.datasets.clip import SPLITS
from rstv_lightning.datasets.folder.headings import require_no_misspelt
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.errors import InputError
from rstv_lightning.io.tables import Table, read_table, split_heading
from rstv_lightning.io.video import checked_rate

REQUIRED = ("video", "poses", "split")
CALIBRATION = ("calibration", "camera")  # required too, unless there is a column focal
OPTIONAL = (*CALIBRATION, "focal", "subject", "action", "start", "end", "offset", "fps")
UNITS = {
    "start": ("frame", "frames"),
    "end": ("frame", "frames"),
    "offset": ("s", "seconds"),
    "fps": ("hz",),
    "focal": ("px", "pixels"),
}


@dataclass(frozen=True)
class ClipRow:
    where: str  # the file and line, for messages
    video: Path
    poses: Path
    calibration: Path | None
    focal: float | None  # pixels, in place of a calibration
    camera: str
    split: str
    subject: str
    action: str
    start: int
    end: int | None
    offset: float  # seconds added to video time to get pose time
    fps: float | None


def read_clip_list(path: Path, problems: Problems) -> list[ClipRow]:
    """The sound rows. Columns that mean nothing here, such as a lab's own notes, are passed over."""
    table = read_table(path, "clip list", REQUIRED)
    if "focal" not in table.names and (absent := [name for name in CALIBRATION if name not in table.names]):
        raise InputError(f"{path} lacks the column {', '.join(absent)}; give those, or else the column focal")
    table.require_no_spare_cells()
    require_no_misspelt(table, OPTIONAL)
    columns = {name: table.column(name) for name in REQUIRED + OPTIONAL if name in table.names}
    for name, column in columns.items():
        if split_heading(table.header[column])[1] not in (None, *UNITS.get(name, ())):
            raise InputError(
                f"{path} has the heading '{table.header[column]}'; start and end are frames, offset s, focal pixels"
            )
    if not table.rows:
        raise InputError(f"{path} lists no clips")
    rows = []
    for line, cells in table.rows.items():
        named = {name: cells[column] for name, column in columns.items() if column < len(cells)}
        with problems.noted():
            rows.append(_parse(table, line, dict.fromkeys(REQUIRED + OPTIONAL, "") | named))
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
    focal = table.number(cells["focal"], line, "focal") if cells["focal"] and not cells["calibration"] else None
    if focal is not None and not 0 < focal < math.inf:
        raise InputError(f"{where}: focal is '{cells['focal']}'; give the focal length in pixels")
    return ClipRow(
        where=where,
        video=file("video"),
        poses=file("poses"),
        calibration=None if focal else file("calibration"),
        focal=focal,
        camera=cells["camera"],
        split=split,
        subject=cells["subject"],
        action=cells["action"],
        start=frame("start") or 0,
        end=frame("end"),
        offset=offset,
        fps=checked_rate(table.number(cells["fps"], line, "fps"), where) if cells["fps"] else None,
    )
