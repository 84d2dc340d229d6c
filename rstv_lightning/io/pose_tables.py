"""Labelled 3D points in delimited text: `.trc` and `.csv`."""

import re
from pathlib import Path

import numpy as np

from rstv_lightning.errors import InputError
from rstv_lightning.io.tables import Table, read_table, split_heading

Contents = tuple[list[str], np.ndarray, np.ndarray | None, str | None]  # names, points, times, units

_COORDINATE = re.compile(r"(.+?)[_ .]([xyz])", re.IGNORECASE)
SECONDS = {None: 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3}


def read_trc(path: Path) -> Contents:
    table = read_table(path, "pose file", ("frame#", "time"))
    facts = {
        key.lower(): value
        for keys, values in zip(table.preamble, table.preamble[1:], strict=False)
        for key, value in zip(keys, values, strict=False)
    }
    clock = table.names.index("time")
    names = [cell for cell in table.header[clock + 1 :] if cell]
    titles = ["Time", *(f"{name} {axis}" for name in names for axis in "xyz")]
    rows = {
        line: row for line, row in table.rows.items() if any(row[: clock + 1]) or line > min(table.rows)
    }  # X1, Y1 ...
    for line, row in rows.items():
        if any(row[clock + len(titles) :]):
            raise InputError(f"{path}, line {line}: there are more values than the {len(names)} named markers have")
    times, points = _timed_points(table, rows, dict(enumerate(titles, clock)))
    return names, points, times, facts.get("units")


def read_csv(path: Path) -> Contents:
    """Columns are `time` and `<joint>_x`, `_y` and `_z`, in any order. Others are passed over, except `units`."""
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
    return names, points, times * SECONDS[clock], next(iter(units), None)


def _timed_points(table: Table, rows: dict[int, list[str]], columns: dict[int, str]) -> tuple[np.ndarray, np.ndarray]:
    """The first of the `columns` is time, and the rest are x, y and z of each point."""
    values = table.numbers(rows, columns)
    rising = np.diff(values[:, 0], prepend=-np.inf) > 0
    if not rising.all():
        line = list(rows)[rising.argmin()]
        clock, title = next(iter(columns.items()))
        cell = "".join(rows[line][clock : clock + 1])
        raise InputError(f"{table.path}, line {line}: {title} is '{cell}', but it must increase from row to row")
    return values[:, 0].copy(), values[:, 1:].reshape(len(rows), len(columns) // 3, 3)
