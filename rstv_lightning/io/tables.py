"""Delimited text as people and spreadsheets save it."""

import csv
import io
import math
from dataclasses import dataclass
from pathlib import Path

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import read_text


@dataclass(frozen=True)
class Table:
    path: Path
    preamble: list[list[str]]  # the rows above the header
    header: list[str]
    rows: dict[int, list[str]]  # by line number, without empty rows

    def number(self, cell: str, line: int, column: str) -> float:
        """A cell's value, with a decimal point or comma; NaN if it is empty."""
        try:
            return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) if cell else math.nan
        except ValueError:
            raise InputError(f"{self.path}, line {line}: {column} is '{cell}', which is not a number") from None


def read_table(path: Path, role: str, required: tuple[str, ...]) -> Table:
    """The header is the first row that has the `required` columns, in any case; it also settles the separator."""
    text = read_text(path, role)
    closest: set[str] = set()
    for separator in "\t,;|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        preamble: list[list[str]] = []
        try:
            for _, row in rows:
                found = {cell.lower() for cell in row}.intersection(required)
                if len(found) == len(required):
                    return Table(path, preamble, row, {line: cells for line, cells in rows if any(cells)})
                closest = max(closest, found, key=len)
                if any(row):
                    preamble.append(row)
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}; look for an unclosed quote") from None
    absent = ", ".join(name for name in required if name not in closest)
    raise InputError(f"{path} lacks the column {absent}; its header must name {', '.join(required)}")
