"""A take's subject and action, from its pose file's path."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rstv_lightning.errors import InputError

_SUBJECT = re.compile(r"(?<![a-z\d])(s|p|sub|subj|subject|participant|patient|athlete)[-_ ]?\d+(?![a-z\d])", re.I)
_FIELDS = {"{subject}": "(?P<subject>[^/]+?)", "{action}": "(?P<action>[^/]+?)", "*": "[^/]*"}
_EDGES = " _-.0123456789"


class Names(NamedTuple):
    subject: str
    action: str


def names_of(takes: Sequence[Path], pattern: str | None) -> dict[Path, Names]:
    """`takes` are relative to the dataset. With no `pattern`, a subject is a code such as S1 or a folder of takes."""
    if pattern:
        return {take: _matched(take, pattern) for take in takes}
    subjects = _coded(takes) or _folders(takes) or [""] * len(takes)
    return {take: Names(subject, _action(take, subject)) for take, subject in zip(takes, subjects, strict=True)}


def _action(take: Path, subject: str) -> str:
    """The rest of the name, without the trial's number. With a number inside, it says more than the action."""
    rest = _SUBJECT.sub("", take.stem).replace(subject, "", 1).strip(_EDGES)
    return "" if re.search(r"\d", rest) else rest


def _coded(takes: Sequence[Path]) -> list[str] | None:
    """Of several codes in each path, as in Pose2Sim's `S00_P01`, the last that tells takes apart."""
    codes = [[match[0] for match in _SUBJECT.finditer(take.as_posix())] for take in takes]
    columns = [list(column) for column in zip(*codes, strict=False)]
    return next((column for column in reversed(columns) if len(set(column)) > 1), columns[-1] if columns else None)


def _folders(takes: Sequence[Path]) -> list[str] | None:
    """The first level at which folders differ, unless each holds one take: it may then be named after that."""
    for level in zip(*(take.parent.parts for take in takes), strict=False):
        counts = Counter(level)
        if len(counts) > 1:
            return list(level) if max(counts.values()) > 1 else None
    return None


def _matched(take: Path, pattern: str) -> Names:
    pieces = re.split(r"(\{\w*\}|\*)", pattern.replace("\\", "/"))
    fields = [piece for piece in pieces if piece.startswith("{")]
    if not fields or len(set(fields)) < len(fields) or not set(fields) <= _FIELDS.keys():
        raise InputError(f"--names '{pattern}' may hold {{subject}} and {{action}} once each, and * for anything else")
    expression = "(.*/)?" + "".join(_FIELDS.get(piece, re.escape(piece)) for piece in pieces)
    match = re.fullmatch(expression, take.with_suffix("").as_posix())
    if not match:
        raise InputError(f"--names '{pattern}' does not fit {take}, without its suffix")
    found = match.groupdict()
    return Names(found.get("subject", ""), found.get("action", "").rstrip(_EDGES) or found.get("action", ""))
