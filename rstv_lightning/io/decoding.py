"""A video file's whole frames, at the times and in the shape that a player would show them."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.index import IndexEntry
from av.video.frame import PictureType
from av.video.reformatter import Interpolation, VideoReformatter

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import require_file
from rstv_lightning.io.frames import UPRIGHT, Frame, Orientation, require_usable_size
from rstv_lightning.io.hdr import HLG, PQ

SEEKABLE = ("mov,mp4", "matroska")  # containers whose index leads to the key frame before a time
SEEK_FROM = 5.0  # seconds; anything nearer is reached as quickly by decoding
THREAD_PIXELS = 500_000  # of a frame, for each further decoding thread; on fewer it costs more than it saves
MOST_B_FRAMES = 16  # in a row
SAME_SHAPE = 0.01  # a difference in width over height that comes from rounding
AVI_CHUNK_HEADER = 8  # bytes
STRICT = ("hevc", "mjpeg")  # decoders that, unless asked, say nothing of a picture that they could not finish
CORRUPT = "the picture is corrupt"

Group = list[av.VideoFrame]  # some B-frames and then the frame that they lead up to, in the order of display


def decode(path: Path, fps: float | None, threads: int, start: float, end: float) -> Iterator[Frame | str | float]:
    """Each frame from `start` to `end`, what goes wrong on the way, and the times of frames outside that span."""
    require_file(path, "video")
    try:
        # A Path and not a string, so that FFmpeg never takes a file's name for a network address or a pattern.
        with av.open(path) as container:
            if not container.streams.video:
                raise InputError(f"{path} holds no video")
            stream = container.streams.video[0]
            decoder = stream.codec_context
            if decoder is None:
                raise InputError(f"the video {path} is in a format that FFmpeg cannot decode; export it as H.264")
            require_usable_size(decoder.width, decoder.height, str(path))
            decoder.thread_count = min(threads, 1 + decoder.width * decoder.height // THREAD_PIXELS)
            decoder.thread_type = "AUTO"
            if decoder.name in STRICT:
                decoder.options = {"err_detect": "explode"}
            clock = _Clock(stream, fps)
            display = _Display(stream, path)
            # At a rate that is given, only counting the frames tells their times.
            if seeks := fps is None and start > SEEK_FROM and container.format.name.startswith(SEEKABLE):
                clock.origin = _seek(container, stream, start)
            for item in _whole_frames(container, stream, clock, from_first=not seeks):
                if isinstance(item, str):
                    yield item
                    continue
                time, decoded = item
                yield display.frame(time, decoded) if start <= time < end else time
                if time >= end:
                    return
    except av.FFmpegError as error:
        yield str(error.strerror)


def _seek(container: InputContainer, stream: av.VideoStream, start: float) -> float | None:
    """Go to a key frame before `start`, and return the first frame's own time."""
    origin = next((frame.time for frame in container.decode(stream)), None)
    container.seek(int(((origin or 0) + start - 1) * av.time_base))
    return origin


class _Clock:
    """Seconds from the first frame."""

    def __init__(self, stream: av.VideoStream, fps: float | None) -> None:
        self.fps = fps
        self.step = 1 / float(stream.guessed_rate or 25)
        self.origin: float | None = None  # the first frame's timestamp
        self.latest = -self.step  # on the file's own clock
        self.number = -1
        self.has_gap = False  # whether frames have been left out since the latest

    def timed(self, group: Group, spoilt: int = 0) -> Iterator[tuple[float, av.VideoFrame]]:
        """Without the first `spoilt` frames."""
        stamps: list[float | None] = [frame.time for frame in group]
        if None not in stamps:
            # AVI has no presentation times, nor has a copy of one: its frames are stamped in the order of storing.
            stamps.sort()
        for place, (stamp, decoded) in enumerate(zip(stamps, group, strict=True)):
            self.origin = stamp if self.origin is None else self.origin
            time = -math.inf if stamp is None or self.origin is None else stamp - self.origin
            if place >= spoilt or stamp is None:
                self._advance(time if time > self.latest else self.latest + self.step)
            self.has_gap = place < spoilt
            if place >= spoilt:
                yield self.latest if self.fps is None else self.number / self.fps, decoded

    def _advance(self, time: float) -> None:
        self.number += max(1, round((time - self.latest) / self.step)) if self.has_gap else 1
        self.latest = time


def _whole_frames(
    container: InputContainer, stream: av.VideoStream, clock: _Clock, from_first: bool
) -> Iterator[tuple[float, av.VideoFrame] | str]:
    """Frames are built from one another, so damage spoils its group and all that follows, up to the next key frame."""
    packets = 0
    group: Group = []
    spoilt_from: float | None = None  # the timestamp that a key frame must come after
    for packet, fault in _packets(container, stream):
        packets += packet.size > 0 or packet.pts is not None  # all but the one that flushes the decoder
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError as error:
            fault = str(error.strerror)
            pictures = []
        if fault:
            yield fault
            spoilt_from = -math.inf if packet.pts is None else packet.pts
        for decoded in pictures:
            if decoded.is_corrupt:
                yield CORRUPT
                spoilt_from = -math.inf if spoilt_from is None else spoilt_from
            group.append(decoded)
            if decoded.pict_type == PictureType.B and len(group) <= MOST_B_FRAMES:
                continue
            if spoilt_from is None:
                yield from clock.timed(group)
            elif _starts_afresh(decoded, spoilt_from):
                spoilt_from = None
                clock.has_gap = True
                yield from clock.timed(group, len(group) - 1)
            else:
                yield from clock.timed(group, len(group))
            group = []
    if spoilt_from is None:
        yield from clock.timed(group)
    skipped = from_first and packets < len(stream.index_entries)
    if clock.number < 0 or skipped or (clock.origin or 0) + clock.latest < _promised_end(stream) - 3 * clock.step:
        yield "the file ends early"


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, str | None]]:
    """Each with what is wrong with it. An AVI's are timed by counting, so only its index shows that some are lost."""
    index: Iterable[IndexEntry] = stream.index_entries if container.format.name == "avi" else []
    listed = {entry.pos + AVI_CHUNK_HEADER: (number, entry.timestamp) for number, entry in enumerate(index)}
    expected = 0
    lost = 0  # ticks
    for packet in container.demux(stream):
        fault = CORRUPT if packet.is_corrupt else None
        if packet.pos in listed and packet.dts is not None:
            number, timestamp = listed[packet.pos]
            if number > expected:
                fault = "frames are lost"
                lost = timestamp - packet.dts
            expected = number + 1
        if lost:
            packet.pts, packet.dts = (stamp if stamp is None else stamp + lost for stamp in (packet.pts, packet.dts))
        yield packet, fault


def _starts_afresh(decoded: av.VideoFrame, after: float) -> bool:
    return decoded.key_frame and not decoded.is_corrupt and (decoded.pts is None or decoded.pts > after)


def _promised_end(stream: av.VideoStream) -> float:
    """In seconds. Matroska and AVI keep their index at the end, which a cut loses."""
    if stream.container.format.name == "avi":
        return float((stream.frames - 1) * (stream.time_base or 0))
    tag = re.match(r"(\d+):(\d+):(\d+)(?:[.,](\d+))?", stream.metadata.get("DURATION", ""))
    return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(f"{tag[3]}.{tag[4] or 0}") if tag else 0.0


class _Display:
    """Turns and mirrors frames as their tag says, and gives them square pixels and the first one's size."""

    def __init__(self, stream: av.VideoStream, path: Path) -> None:
        self.decoder = stream.codec_context
        self.path = path
        self.orientation = UPRIGHT
        self.pixel_shapes = {(self.decoder.width, self.decoder.height): stream.sample_aspect_ratio}  # by stored size
        self.size: tuple[int, int] | None = None
        self.stored: tuple[int, int, int] | None = None  # the latest frame's width, height and rotation
        self.conversion: tuple[int, int, str | None] | None = None  # the width, height and format that it needed
        self.scaler = VideoReformatter()

    def frame(self, time: float, decoded: av.VideoFrame) -> Frame:
        if (stored := (decoded.width, decoded.height, decoded.rotation)) != self.stored:
            self.stored = stored
            self._adapt(time, decoded)
        if self.conversion:
            decoded = self.scaler.reformat(decoded, *self.conversion, interpolation=Interpolation.AREA, threads=1)
        return Frame(time, decoded, self.orientation)

    def _adapt(self, time: float, decoded: av.VideoFrame) -> None:
        if matrix := decoded.side_data.get("DISPLAYMATRIX"):
            self.orientation = _orientation(np.frombuffer(bytes(matrix), np.int32).tolist())
        size = self.orientation.turned(self._with_square_pixels(decoded.width, decoded.height))
        if self.size is None:
            require_usable_size(*size, str(self.path))
            self.size = size
        if abs(size[0] / size[1] * self.size[1] / self.size[0] - 1) > SAME_SHAPE:
            raise InputError(
                f"the video {self.path} changes from {self.size[0]}x{self.size[1]} to {size[0]}x{size[1]} at "
                f"{time:.3f} s, so no one lens fits it; cut it there, or take each part with start and end"
            )
        width, height = self.orientation.turned(self.size)
        # A phone's ten bits become eight, of which a part can be converted alone.
        is_deep = decoded.color_trc in (HLG, PQ) and decoded.format.name == "yuv420p10le"
        is_resized = (width, height) != (decoded.width, decoded.height)
        self.conversion = (width, height, "yuv420p" if is_deep else None) if is_deep or is_resized else None

    def _with_square_pixels(self, width: int, height: int) -> tuple[int, int]:
        if (width, height) not in self.pixel_shapes:
            self.pixel_shapes[width, height] = self.decoder.sample_aspect_ratio
        shape = float(self.pixel_shapes[width, height] or 1)
        return width if abs(shape - 1) < SAME_SHAPE else 2 * max(1, round(width * shape / 2)), height


def _orientation(matrix: list[int]) -> Orientation:
    """FFmpeg's display matrix takes a stored point (x, y) to (a x + c y, b x + d y)."""
    a, b, _, c, d = matrix[:5]
    mirrored = a * d < b * c
    if mirrored:
        a, b = -a, -b
    return Orientation(round(math.atan2(-b, a) / (math.pi / 2)) % 4, mirrored)
