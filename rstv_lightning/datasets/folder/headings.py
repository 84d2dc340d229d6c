"""Telling a misspelt column of `clips.csv`, whose values would be lost, from one with a lab's own notes."""

import re
from collections.abc import Sequence
from difflib import ndiff

from rstv_lightning.errors import InputError
from rstv_lightning.io.tables import MISSING, Table

# Other words for the columns that hold numbers.
SYNONYMS = {
    "start": ("begin", "first", "from"),
    "end": ("stop", "last", "to"),
    "offset": ("delay", "lag", "shift", "sync"),
    "fps": ("rate", "hz"),
    "focal": (),
}
# Words that qualify such a column and leave it the same thing.
QUALIFIERS = re.compile(
    r"in|at|m?s|secs?|(milli)?seconds?|frames?|idx|index|num(ber)?|no|time|clock|video|clip|poses?|mocap|px|pixels?|"
    r"length|hz|sync"
)
SHORT = 5  # letters: with fewer, a name that differs by one is another word


def require_no_misspelt(table: Table, known: Sequence[str]) -> None:
    """A heading counts as misspelt only if it has values, and the column that it resembles is absent."""
    absent = [name for name in known if name not in table.names]
    for column, heading in enumerate(table.header):
        cells = [row[column] for row in table.rows.values() if column < len(row) and row[column].lower() not in MISSING]
        if table.names[column] in known or not cells:
            continue
        numeric = any(re.fullmatch(r"[-+\N{MINUS SIGN}]?[\d.,]+(e[-+]?\d+)?", cell) for cell in cells)
        for name in absent:
            if (numeric or name not in SYNONYMS) and _resembles(heading, name):
                raise InputError(
                    f"{table.path} has the column '{heading}', which would be passed over. If it means {name}, call it "
                    f"that (start and end are frames, offset seconds); if it is your own, add an empty column {name}"
                )


def _resembles(heading: str, name: str) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    if name not in SYNONYMS:
        return _is_slip("".join(words), name)
    others = "|".join((name, *SYNONYMS[name]))
    if re.fullmatch(f"({QUALIFIERS.pattern})*({others})({QUALIFIERS.pattern})*", "".join(words)):
        return True
    return _is_slip("".join(word for word in words if not QUALIFIERS.fullmatch(word)), name)


def _is_slip(word: str, name: str) -> bool:
    """The same letters in another order, or one more or fewer."""
    edits = sum(line[0] in "+-" for line in ndiff(word, name))
    return sorted(word) == sorted(name) or (len(name) >= SHORT and edits == 1)
