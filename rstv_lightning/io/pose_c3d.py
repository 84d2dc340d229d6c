"""Labelled 3D points in a C3D file, through ezc3d."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from rstv_lightning.errors import InputError
from rstv_lightning.io.pose_tables import Contents, without_subjects

BLOCK = 512  # bytes
HEADER = struct.Struct("<6xHH6xH")  # the first and last frame's numbers, and the block where the frames begin
FAULTS = (OSError, RuntimeError, ValueError, LookupError, TypeError, MemoryError)  # as ezc3d's C++ raises them


def read_c3d(path: Path) -> Contents:
    import ezc3d

    first, last = _promised_frames(path)
    try:
        file = ezc3d.c3d(str(path))
        points = file["data"]["points"][:3].T
        groups = file["parameters"]
        # Each list of labels holds up to 255.
        labels = [label for more in ("", *range(2, 10)) for label in _values(groups, "POINT", f"LABELS{more}")]
        units = "".join(_values(groups, "POINT", "UNITS")[:1]).strip()
        rate = float(file["header"]["points"]["frame_rate"])
        start = [int(word) % 2**16 for word in _values(groups, "TRIAL", "ACTUAL_START_FIELD")]
    except FAULTS as error:
        raise InputError(f"the pose file {path} cannot be read as C3D ({error}); export it again") from None
    if len(points) < last - first + 1 or not rate > 0:
        raise InputError(
            f"the pose file {path} has {len(points)} of its {last - first + 1} frames, at {rate:g} a second; "
            "copy it again"
        )
    if len(start) == 2:  # the header's own number has only 16 bits
        first = start[0] + 2**16 * start[1]
    names = without_subjects([label.strip() for label in labels[: points.shape[1]]])
    times = (max(first - 1, 0) + np.arange(len(points))) / rate  # some programs number the first frame 0
    return Contents(names, points[:, : len(names)], times, units or None)


def _promised_frames(path: Path) -> tuple[int, int]:
    """ezc3d says nothing of a file that is cut in its frames, and crashes on one that is cut before them."""
    with path.open("rb") as file:
        first, last, block = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size))
    if path.stat().st_size < BLOCK * max(block - 1, 2):
        raise InputError(f"the pose file {path} is cut short, or is not a C3D file from a PC; copy or export it again")
    return first, last


def _values(groups: Any, group: str, name: str) -> list[Any]:
    return list(groups[group][name]["value"]) if group in groups and name in groups[group] else []
