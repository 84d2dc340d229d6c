"""Video in and out, through PyAV."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from jaxtyping import Float, UInt8

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import require_file, written_whole

Image = UInt8[np.ndarray, "H W 3"]


@dataclass
class Frame:
    """A decoded frame. Its colours are converted only if someone looks at them."""

    time: float  # seconds from the first frame
    decoded: av.VideoFrame
    reformatter: VideoReformatter

    @cached_property
    def image(self) -> Image:
        """RGB, turned as a player would display it."""
        pixels = self.reformatter.reformat(self.decoded, format="rgb24", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, self._quarter_turns)) if self._quarter_turns else pixels

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as displayed."""
        width, height = self.decoded.width, self.decoded.height
        return (height, width) if self._quarter_turns % 2 else (width, height)

    @property
    def _quarter_turns(self) -> int:
        return round(self.decoded.rotation / 90) % 4


def read_frames(path: Path) -> Iterator[Frame]:
    """Every frame in order. Raises `InputError` at the point where a file turns out to be damaged."""
    require_file(path, "video")
    count = 0
    try:
        # An absolute path, so that FFmpeg never takes a file's name for a network address.
        with av.open(str(path.resolve())) as container:
            if not container.streams.video:
                raise InputError(f"{path} holds no video")
            stream, reformatter = container.streams.video[0], VideoReformatter()
            stream.thread_count = 1  # parallel work is by video, which scales better than by frame
            step = 1 / float(stream.guessed_rate or 25)
            origin, time, packets = None, -step, 0
            for packet in container.demux(stream):
                packets += packet.size > 0 or packet.pts is not None  # all but the one that flushes the decoder
                for decoded in stream.decode(packet):
                    if decoded.is_corrupt:
                        raise _damaged(path, count, "the picture is corrupt")
                    origin = decoded.time if origin is None else origin
                    stamp = None if decoded.time is None or origin is None else decoded.time - origin
                    time = stamp if stamp is not None and stamp > time else time + step
                    yield Frame(time, decoded, reformatter)
                    count += 1
            if not count or packets < len(stream.index_entries):
                raise _damaged(path, count, "the file ends early")
    except av.FFmpegError as error:
        raise _damaged(path, count, str(error.strerror)) from None


def _damaged(path: Path, frame: int, cause: str) -> InputError:
    return InputError(f"the video {path} cannot be decoded at frame {frame} ({cause}); copy or export it again")


def frame_rate(times: Float[np.ndarray, " N"]) -> float | None:
    """Frames a second, unmoved by dropped frames and rounded timestamps; None for a single frame."""
    steps = np.diff(times)
    if not len(steps):
        return None
    return round(1 / float(steps[steps < 1.5 * np.median(steps)].mean()), 2)


def write_video(path: Path, frames: Iterable[tuple[float, Image]], rate: float) -> None:
    """Encode (seconds, RGB picture) pairs as H.264. An odd width or height is padded by one pixel."""
    clock = Fraction(1, 90000)
    with written_whole(path) as partial, av.open(str(partial.resolve()), "w") as container:
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), {"preset": "veryfast"})
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", clock
        stream.thread_count = 1  # the same bytes on any machine
        for index, (time, image) in enumerate(frames):
            even = np.pad(image, [(0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)], mode="edge")
            if index == 0:
                stream.height, stream.width = even.shape[:2]
            frame = av.VideoFrame.from_ndarray(even, format="rgb24")
            frame.pts, frame.time_base = round(time / clock), clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
