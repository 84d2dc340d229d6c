"""Video in and out, through PyAV."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from jaxtyping import Float

from rstv_lightning.errors import MAX_FRAME_RATE, InputError
from rstv_lightning.io.decoding import decode
from rstv_lightning.io.files import written_whole
from rstv_lightning.io.frame_folders import is_picture, pictures_in, read_pictures
from rstv_lightning.io.frames import Frame, Image

ROUNDING = 1e-4  # seconds


def read_frames(
    path: Path,
    default_fps: float | None = None,
    on_damage: Callable[[str], object] | None = None,
    threads: int = 1,
    start: float | None = None,
    end: float | None = None,
    *,
    fps: float | None = None,
) -> Iterator[Frame]:
    """Every frame of a video file, a picture, or a folder of pictures.

    `fps` is the rate at which the user says that they were taken, and replaces a file's own clock. Without it, a
    folder has `default_fps`. `start` and `end` are seconds from the first frame; the frame at `end` is left out.
    Damage raises `InputError` where it is met. With `on_damage`, that is told of it once, and the frames that are whole
    are read.
    """
    count = 0
    damage = None
    start, end = _checked_span(start, end)
    start, end = start - ROUNDING, end - ROUNDING
    latest = 0.0  # of the frames outside them
    if fps is not None or path.is_dir():
        fps = checked_rate(default_fps if fps is None else fps, path)
    for frame in _frames_of(path, fps, threads, start, end):
        if isinstance(frame, Frame):
            yield frame
            count += 1
        elif not isinstance(frame, str):
            latest = frame
        elif damage is None:
            damage = f"the video {path} cannot be decoded at frame {count} ({frame})"
            if on_damage is None:
                break
    if damage and (on_damage is None or not count):
        raise InputError(f"{damage}; copy or export it again")
    if damage and on_damage:
        on_damage(f"{damage}: it is truncated or damaged, and only {count} frames could be read")
    if not count:
        where = f"the next is at {latest:g} s" if latest > start else f"its last is at {latest:g} s"
        raise InputError(f"the video {path} has no frame between start and end, which are seconds; {where}")


def _checked_span(start: float | None, end: float | None) -> tuple[float, float]:
    span = start or 0.0, math.inf if end is None else end
    if not 0 <= span[0] < span[1]:
        raise InputError(f"start and end are seconds from the first frame, with 0 <= start < end; they are {span}")
    return span


def _frames_of(path: Path, fps: float | None, threads: int, start: float, end: float) -> Iterator[Frame | str | float]:
    if not path.is_dir() and not is_picture(path):
        return decode(path, fps, threads, start, end)
    pictures = pictures_in(path) if path.is_dir() else {0: path}
    return read_pictures({number / (fps or 1): picture for number, picture in pictures.items()}, start, end)


def checked_rate(fps: float | None, source: object) -> float:
    if fps is None or not 0 < fps <= MAX_FRAME_RATE:
        raise InputError(f"{source} needs fps, its frames a second, above 0 and up to {MAX_FRAME_RATE}; it is {fps}")
    return fps


def frame_rate(times: Float[np.ndarray, " N"]) -> float | None:
    """Frames a second, unmoved by dropped frames and rounded timestamps; None for a single frame."""
    steps = np.diff(times)
    if not len(steps):
        return None
    return round(1 / float(steps[steps < 1.5 * np.median(steps)].mean()), 2)


def write_video(path: Path, frames: Iterable[tuple[float, Image]], rate: float, preset: str = "veryfast") -> None:
    """Encode (seconds, RGB picture) pairs as H.264. An odd width or height is padded by one pixel."""
    clock = Fraction(1, 90000)
    converter = VideoReformatter()
    with written_whole(path) as partial, av.open(partial, "w") as container:
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), {"preset": preset})
        encoder = stream.codec_context
        encoder.pix_fmt = "yuv420p"
        encoder.time_base = clock
        encoder.thread_count = 1  # the same bytes on any machine
        for index, (time, image) in enumerate(frames):
            if image.shape[0] % 2 or image.shape[1] % 2:
                image = np.pad(image, [(0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)], mode="edge")
            if index == 0:
                encoder.height, encoder.width = image.shape[:2]
            frame = converter.reformat(av.VideoFrame.from_ndarray(image, format="rgb24"), format="yuv420p", threads=1)
            frame.pts = round(time / clock)
            frame.time_base = clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
