"""C3D, with each joint as a marker."""

import errno
import os
from pathlib import Path
from typing import NamedTuple

import ezc3d
import numpy as np
from jaxtyping import Float

from rstv_lightning.export.timing import evenly_timed
from rstv_lightning.io.files import written_whole

POINT_BYTES = 16
LAST_FRAME = 65534  # the header counts frames in 16 bits, and its largest number has another meaning


class Part(NamedTuple):
    """What one file holds."""

    joints: Float[np.ndarray, "N J 3"]  # mm; NaN marks a point as invalid
    first: int  # the frame's number in the whole video, from 0
    rate: float


def c3d_parts(joints: Float[np.ndarray, "N J 3"], times: Float[np.ndarray, " N"], default_rate: float) -> list[Part]:
    joints, step = evenly_timed(joints, times, default_rate)
    first = round(times[0] / step)
    return [Part(joints[row : row + LAST_FRAME], first + row, 1 / step) for row in range(0, len(joints), LAST_FRAME)]


def write_c3d(path: Path, part: Part, names: list[str]) -> None:
    """Frames keep their numbers, unless the header cannot hold them."""
    file = ezc3d.c3d()
    for key, value in (("RATE", [part.rate]), ("LABELS", names), ("UNITS", ["mm"])):
        file["parameters"]["POINT"][key]["value"] = value
    file["header"]["points"]["first_frame"] = part.first if part.first + len(part.joints) <= LAST_FRAME else 0
    file["data"]["points"] = part.joints.T
    with written_whole(path) as partial:
        file.write(str(partial))
        if partial.stat().st_size < POINT_BYTES * part.joints[..., 0].size:  # ezc3d does not say when a write fails
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
