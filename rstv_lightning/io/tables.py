"""Delimited text as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import read_text, written_whole

MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")


@dataclass(frozen=True)
class Table:
    path: Path
    preamble: list[list[str]]  # the rows above the header
    header: list[str]
    rows: dict[int, list[str]]  # by line number, without empty rows
    ends_its_line: bool  # a file that does not may have been cut

    @cached_property
    def names(self) -> list[str]:
        """The headings in lower case, without any unit in brackets."""
        return [split_heading(cell)[0].lower() for cell in self.header]

    def column(self, name: str) -> int:
        if self.names.count(name) > 1:
            raise InputError(f"{self.path} has the column {name} twice; remove one")
        return self.names.index(name)

    def require_no_spare_cells(self) -> None:
        for line, cells in self.rows.items():
            if any(cells[len(self.header) :]):
                raise InputError(
                    f"{self.path}, line {line}: more cells than columns; quote any value that holds the separator"
                )

    def number(self, cell: str, line: int, column: str) -> float:
        """A cell's value, with a decimal point or comma; NaN if it is empty."""
        try:
            return math.nan if cell.lower() in MISSING else float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise InputError(f"{self.path}, line {line}: {column} is '{cell}', which is not a number") from None

    def numbers(self, rows: Mapping[int, list[str]], columns: Mapping[int, str]) -> np.ndarray:
        """Some columns' values, given by place and title. Beside decimal points, a comma may be a thousands mark."""
        values = np.full((len(rows), len(columns)), np.nan)
        marks = dict[str, int]()
        for row, (line, cells) in zip(values, rows.items(), strict=True):
            chosen = [cells[column] if column < len(cells) else "" for column in columns]
            row[:] = [self.number(cell, line, title) for cell, title in zip(chosen, columns.values(), strict=True)]
            marks |= {mark: line for mark in ".," if mark not in marks and mark in "".join(chosen)}
            if len(marks) == 2:
                raise InputError(
                    f"{self.path}: line {marks['.']} has a point in a number and line {marks[',']} a comma; "
                    "save it with one decimal mark and no thousands separator"
                )
        return values


def split_heading(cell: str) -> tuple[str, str | None]:
    """A heading such as `time (s)` as its name and unit."""
    match = re.fullmatch(r"(.+?)\s*[(\[](\w+)[)\]]", cell)
    return (match[1], match[2].lower()) if match else (cell, None)


def read_table(path: Path, role: str, required: tuple[str, ...], also: re.Pattern[str] | None = None) -> Table:
    """The header is the first row with the `required` columns, and one like `also`. It settles the separator too."""
    text = read_text(path, role)
    closest: set[str] = set()
    for separator in "\t,;|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        preamble: list[list[str]] = []
        try:
            for _, row in rows:
                names = {split_heading(cell)[0].lower() for cell in row}
                found = names.intersection(required)
                if len(found) == len(required) and (also is None or any(map(also.fullmatch, names))):
                    below = {line: cells for line, cells in rows if any(cells)}
                    return Table(path, preamble, row, below, text.endswith("\n"))
                closest = max(closest, found, key=len)
                if any(row):
                    preamble.append(row)
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}; look for an unclosed quote") from None
    absent = ", ".join(name for name in required if name not in closest) or "of any joint, such as hip_x"
    raise InputError(f"{path} lacks the column {absent}; its header must name {', '.join(required)}")


def write_table(path: Path, rows: Iterable[Iterable[Any]], separator: str = ",") -> None:
    """None and NaN are empty cells. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
        return "" if value is None or value != value else value

    with written_whole(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows(map(cell, row) for row in rows)
