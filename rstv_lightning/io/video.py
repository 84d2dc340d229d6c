"""Video in and out, through PyAV."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from jaxtyping import Float

from rstv_lightning.errors import MAX_FRAME_RATE, InputError
from rstv_lightning.io.files import require_file, written_whole
from rstv_lightning.io.frame_folders import is_picture, pictures_in, read_pictures
from rstv_lightning.io.frames import Frame, Image, require_usable_size

ROUNDING = 1e-4  # seconds
SEEKABLE = ("mov,mp4", "matroska")  # containers whose index leads to the key frame before a time
SEEK_FROM = 5.0  # seconds; anything nearer is reached as quickly by decoding
THREAD_PIXELS = 500_000  # of a frame, for each further decoding thread; on fewer it costs more than it saves


def read_frames(
    path: Path,
    fps: float | None = None,
    on_damage: Callable[[str], object] | None = None,
    threads: int = 1,
    start: float | None = None,
    end: float | None = None,
) -> Iterator[Frame]:
    """Every frame of a video file, a picture, or a folder of pictures taken at `fps`.

    `start` and `end` are seconds from the first frame; the frame at `end` is left out.
    Damage raises `InputError` where it is met. With `on_damage`, that is told of it once, and the frames that can be
    read are.
    """
    count = 0
    damage = None
    start, end = _checked_span(start, end)
    latest = 0.0
    for frame in _frames_of(path, fps, threads, start):
        if isinstance(frame, Frame):
            latest = frame.time
            if frame.time >= end - ROUNDING:
                break
            if frame.time >= start - ROUNDING:
                yield frame
                count += 1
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


def _frames_of(path: Path, fps: float | None, threads: int, start: float) -> Iterator[Frame | str]:
    if path.is_dir():
        return read_pictures(pictures_in(path), checked_rate(fps, path))
    return read_pictures([path], 1.0) if is_picture(path) else _decode(path, threads, start)


def checked_rate(fps: float | None, source: object) -> float:
    if fps is None or not 0 < fps <= MAX_FRAME_RATE:
        raise InputError(f"{source} needs fps, its frames a second, above 0 and up to {MAX_FRAME_RATE}; it is {fps}")
    return fps


def _decode(path: Path, threads: int, start: float) -> Iterator[Frame | str]:
    """Each frame in turn, and what goes wrong between them. Frames before `start` may be passed over."""
    require_file(path, "video")
    try:
        # An absolute path, so that FFmpeg never takes a file's name for a network address.
        with av.open(str(path.resolve()), metadata_errors="ignore") as container:
            if not container.streams.video:
                raise InputError(f"{path} holds no video")
            stream = container.streams.video[0]
            require_usable_size(stream.width, stream.height, str(path))
            stream.thread_count = min(threads, 1 + stream.width * stream.height // THREAD_PIXELS)
            stream.thread_type = "AUTO"
            step = 1 / float(stream.guessed_rate or 25)
            origin = None
            time = -step
            packets = 0
            if seeks := start > SEEK_FROM and container.format.name.startswith(SEEKABLE):
                origin = _seek(container, stream, start)
            for packet in container.demux(stream):
                packets += packet.size > 0 or packet.pts is not None  # all but the one that flushes the decoder
                try:
                    pictures = stream.decode(packet)
                except av.FFmpegError as error:
                    yield str(error.strerror)
                    continue
                for decoded in pictures:
                    if decoded.is_corrupt or packet.is_corrupt:
                        yield "the picture is corrupt"
                    origin = decoded.time if origin is None else origin
                    stamp = None if decoded.time is None or origin is None else decoded.time - origin
                    time = stamp if stamp is not None and stamp > time else time + step
                    yield Frame(time, decoded)
            skipped = not seeks and packets < len(stream.index_entries)
            if time < 0 or skipped or (origin or 0) + time < _promised_end(stream, step):
                yield "the file ends early"
    except av.FFmpegError as error:
        yield str(error.strerror)


def _seek(container: InputContainer, stream: av.VideoStream, start: float) -> float | None:
    """Go to a key frame before `start`, and return the first frame's own time."""
    origin = next((frame.time for frame in container.decode(stream)), None)
    container.seek(int(((origin or 0) + start - 1) * av.time_base))
    return origin


def _promised_end(stream: av.VideoStream, step: float) -> float:
    """The least time of the last frame, in seconds. Matroska and AVI keep their index at the end, which a cut loses."""
    if stream.container.format.name == "avi":
        return float((stream.frames - 1) * (stream.time_base or 0)) - 3 * step
    hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "0:0:0").split(":"))
    return 3600 * hours + 60 * minutes + seconds - 3 * step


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
    with written_whole(path) as partial, av.open(str(partial.resolve()), "w") as container:
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), {"preset": preset})
        stream.pix_fmt = "yuv420p"
        stream.codec_context.time_base = clock
        stream.thread_count = 1  # the same bytes on any machine
        for index, (time, image) in enumerate(frames):
            if image.shape[0] % 2 or image.shape[1] % 2:
                image = np.pad(image, [(0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)], mode="edge")
            if index == 0:
                stream.height, stream.width = image.shape[:2]
            frame = converter.reformat(av.VideoFrame.from_ndarray(image, format="rgb24"), format="yuv420p", threads=1)
            frame.pts = round(time / clock)
            frame.time_base = clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
