"""The size of a job, from headers alone."""

import math
from contextlib import suppress
from pathlib import Path

import av

from rstv_lightning.errors import InputError
from rstv_lightning.io.frame_folders import pictures_in

USUAL_RATE = 30.0


def rough_frame_count(path: Path, start: float | None = None, end: float | None = None) -> int:
    """Between two times in seconds. It is 0 for what cannot be read, which reading it will then explain."""
    frames = 0.0
    rate = USUAL_RATE
    with suppress(av.FFmpegError, OSError, InputError, IndexError):
        if path.is_dir():
            frames = len(pictures_in(path))
        elif path.is_file():
            with av.open(path) as container:
                stream = container.streams.video[0]
                rate = float(stream.guessed_rate or rate)
                frames = stream.frames or rate * (container.duration or 0) / av.time_base
    return round(max(0, min(frames, rate * (end or math.inf)) - rate * (start or 0)))
