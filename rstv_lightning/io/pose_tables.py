"""Labelled 3D points in delimited text: `.trc` and `.csv`."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import read_text
from rstv_lightning.io.tables import Table, read_table, split_heading

Rows = dict[int, list[str]]  # by line number

_COORDINATE = re.compile(r"(.+?)[_ .]([xyz])", re.IGNORECASE)
_AXES = re.compile(r"([xyz]\d*)+", re.IGNORECASE)  # a TRC file's row X1, Y1, Z1 ..., joined
_NEXUS = re.compile(r"^\W*frame\W+sub frame\b", re.IGNORECASE | re.MULTILINE)
SECONDS = {None: 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3}


class Contents(NamedTuple):
    names: list[str]
    points: Float[np.ndarray, "N P 3"]  # as the file has them
    times: Float[np.ndarray, " N"] | None  # seconds
    units: str | None
    model_labelled: bool = False


def read_trc(path: Path) -> Contents:
    table = read_table(path, "pose file", ("frame#", "time"))
    facts = _facts(table.preamble)
    clock = table.names.index("time")
    if clock < table.column("frame#"):
        raise InputError(f"{path}: the columns must be Frame#, Time and then the markers; export it again")
    names = [cell for cell in table.header[clock + 1 :] if cell]
    titles = ["Time", *(f"{name} {axis}" for name in names for axis in "xyz")]
    rows = dict(table.rows)
    for line, row in list(rows.items())[:1]:
        if not any(row[: clock + 1]) or _AXES.fullmatch("".join(row)):
            del rows[line]
    for line, row in rows.items():
        if any(row[clock + len(titles) :]):
            raise InputError(f"{path}, line {line}: there are more values than the {len(names)} named markers have")
    if rows and facts.get("numframes", "").isdecimal():
        _require_all_frames(table, rows, int(facts["numframes"]))
    times, points = _timed_points(table, rows, dict(enumerate(titles, clock)))
    return Contents(names, points, times, facts.get("units"))


def _facts(preamble: list[list[str]]) -> dict[str, str]:
    """Each word with the one below it. Some programs pad these rows with spaces and empty cells, as OpenSim allows."""
    facts: dict[str, str] = {}
    for rows in pairwise(preamble):
        keys, values = (" ".join(row).split() for row in rows)
        pairs = zip(keys, values, strict=True) if len(keys) == len(values) else zip(*rows, strict=False)
        facts |= {key.lower(): value for key, value in pairs}
    return facts


def _require_all_frames(table: Table, rows: Rows, promised: int) -> None:
    """Rows may be left out, as long as the last is there. Some programs count one frame more than they write."""
    column = table.column("frame#")
    first, last = ("".join(rows[line][column : column + 1]) for line in (min(rows), max(rows)))
    span = int(last) - int(first) + 1 if first.isdecimal() and last.isdecimal() else 0
    if max(len(rows), span) < promised - table.ends_its_line and last != str(promised):
        raise InputError(
            f"{table.path} is cut short: it has {len(rows)} of its {promised} frames; "
            "copy it again or, if you trimmed it, correct NumFrames"
        )


def read_csv(path: Path) -> Contents:
    """Columns are `time` and `<joint>_x`, `_y` and `_z`, in any order. Others are passed over, except `units`."""
    if _NEXUS.search(read_text(path, "pose file")):
        return _read_nexus(path)
    table = read_table(path, "pose file", ("time",), _COORDINATE)
    table.require_no_spare_cells()
    headings = [split_heading(cell) for cell in table.header]
    found = [(match, column) for column, (name, _) in enumerate(headings) if (match := _COORDINATE.fullmatch(name))]
    names = list({match[1].lower(): match[1] for match, _ in found}.values())
    columns = {table.column("time"): "time"}
    for name, axis in ((name, axis) for name in names for axis in "xyz"):
        own = [column for match, column in found if (match[1].lower(), match[2].lower()) == (name.lower(), axis)]
        if len(own) != 1:
            raise InputError(f"{path} has the column {name}_{axis} {len(own)} times; each joint needs x, y and z once")
        columns[own[0]] = f"{name}_{axis}"
    units = {headings[column][1] for _, column in found} - {None}
    if "units" in table.names:
        units |= {cell.lower() for row in table.rows.values() for cell in row[table.column("units") :][:1] if cell}
    if len(units) > 1 or (clock := headings[table.column("time")][1]) not in SECONDS:
        raise InputError(f"{path} must give its points in one unit, and time in s or ms; correct its headings")
    times, points = _timed_points(table, table.rows, columns)
    return Contents(names, points, times * SECONDS[clock], next(iter(units), None))


def _read_nexus(path: Path) -> Contents:
    """Vicon Nexus writes sections, each with rows for its title, its rate, its names, its axes and its units."""
    table = read_table(path, "pose file", ("frame", "sub frame"))
    above = [*table.preamble, table.header]
    lines = [*enumerate(above, -len(above)), *table.rows.items()]
    top = next((place for place, (_, row) in enumerate(lines) if row[0].lower() == "trajectories"), len(lines))
    if len(lines) < top + 5:
        raise InputError(f"{path} has no section Trajectories; export it from Nexus with the markers' trajectories")
    rate, labels, axes, units = (row for _, row in lines[top + 1 : top + 5])
    later_titles = (place - 3 for place, (_, row) in enumerate(lines) if place > top + 4 and row[0].lower() == "frame")
    rows = dict(lines[top + 5 : next(later_titles, None)])
    # Velocities and accelerations have the axes X' and X''.
    spelt = [axis.lower() for axis in axes]
    firsts = [column for column, label in enumerate(labels) if label and spelt[column : column + 3] == list("xyz")]
    stated = {unit.lower() for column in firsts for unit in units[column : column + 3]}
    frames_a_second = table.number(rate[0], lines[top + 1][0], "the rate") if rate[0][:1].isdigit() else 0
    if len(stated) != 1 or not frames_a_second > 0:
        raise InputError(f"{path}: under Trajectories there must be a rate, and markers with X, Y and Z in one unit")
    columns = {column + place: f"{labels[column]} {axis}" for column in firsts for place, axis in enumerate("XYZ")}
    frames, points = _timed_points(table, rows, {0: "Frame"} | columns)
    names = without_subjects([labels[column] for column in firsts])
    return Contents(names, points, (frames - 1) / frames_a_second, stated.pop())


def without_subjects(labels: Sequence[str]) -> list[str]:
    """`Ana:LKNE` is `LKNE`, unless someone else has one too."""
    bare = [label.rpartition(":")[2] for label in labels]
    counts = Counter(name for name, _ in set(zip(bare, labels, strict=True)))
    return [name if counts[name] == 1 else label for name, label in zip(bare, labels, strict=True)]


def increases(times: Float[np.ndarray, " N"]) -> Bool[np.ndarray, " N"]:
    return np.isfinite(times) & (times > np.r_[-np.inf, times][:-1])


def _timed_points(table: Table, rows: Rows, columns: dict[int, str]) -> tuple[np.ndarray, np.ndarray]:
    """The first of the `columns` is time, and the rest are x, y and z of each point."""
    if not table.ends_its_line and len(rows) > 1 and max(rows) == max(table.rows):
        _require_whole_last_row(table, rows, max(columns))
    values = table.numbers(rows, columns)
    rising = increases(values[:, 0])
    if not rising.all():
        line = list(rows)[rising.argmin()]
        clock, title = next(iter(columns.items()))
        cell = "".join(rows[line][clock : clock + 1])
        raise InputError(f"{table.path}, line {line}: {title} is '{cell}', but it must increase from row to row")
    return values[:, 0].copy(), values[:, 1:].reshape(len(rows), len(columns) // 3, 3)


def _require_whole_last_row(table: Table, rows: Rows, column: int) -> None:
    """A row without a line end is cut if it lacks the last cell, or some of the decimals, that all the others have."""
    *others, last = ("".join(row[column : column + 1]) for row in rows.values())
    lacks_cell = not last and all(others)
    usual = set(map(_decimals, others))
    lacks_decimals = len(usual) == 1 and any(map(str.isdigit, last)) and _decimals(last) < min(usual)
    if lacks_cell or lacks_decimals:
        raise InputError(f"{table.path} is cut short in line {max(rows)}; copy it again, or remove that line")


def _decimals(cell: str) -> int:
    return len(cell.replace(",", ".").partition(".")[2])
