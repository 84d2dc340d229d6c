"""One picture of a video, from whatever source."""

import threading
from functools import lru_cache
from typing import NamedTuple

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import Interpolation, VideoReformatter
from jaxtyping import UInt8

from rstv_lightning.errors import MAX_FRAME_SIDE, InputError
from rstv_lightning.io.hdr import HLG, PQ, in_ordinary_colours

Image = UInt8[np.ndarray, "H W 3"]

PLANAR = ("yuv420p", "yuvj420p")  # the formats of nearly all video, of which a part can be converted alone
BLOCK = 16  # pixels; a part of whole blocks gets exactly the colours that the whole frame would
THINNEST = 32  # a longer side over the shorter; the work of searching a picture grows with it


class Rectangle(NamedTuple):
    """In whole pixels, without `right` and `bottom`."""

    left: int
    top: int
    right: int
    bottom: int

    def holds(self, other: "Rectangle") -> bool:
        across = self.left <= other.left and other.right <= self.right
        return across and self.top <= other.top and other.bottom <= self.bottom


class Orientation(NamedTuple):
    """From a stored picture to the displayed one."""

    quarter_turns: int = 0  # anticlockwise
    mirrored: bool = False  # left to right, before it is turned

    def turned(self, size: tuple[int, int]) -> tuple[int, int]:
        return size[::-1] if self.quarter_turns % 2 else size


UPRIGHT = Orientation()


class _Converters(threading.local):
    """Setting one up costs more than using it, so each thread keeps one for each purpose."""

    def __init__(self) -> None:
        self.kept: dict[int | str, VideoReformatter] = {}

    def to_rgb(self, purpose: int | str, frame: av.VideoFrame, width: int, height: int) -> Image:
        if purpose not in self.kept:
            self.kept[purpose] = VideoReformatter()
        method = Interpolation.AREA | (Interpolation.FULL_CHR_H_INT if purpose == "shrunk" else 0)
        return self.kept[purpose].reformat(frame, width, height, "rgb24", interpolation=method, threads=1).to_ndarray()


_converters = _Converters()


class Frame:
    """A decoded frame. Its colours are converted only where someone looks, and only as finely as they ask."""

    def __init__(self, time: float, decoded: av.VideoFrame, orientation: Orientation = UPRIGHT) -> None:
        self.time = time  # seconds from the first frame
        self._decoded = decoded
        self._orientation = orientation
        self._hdr = (decoded.color_trc, decoded.color_primaries) if decoded.color_trc in (HLG, PQ) else None
        self._images: dict[int, Image] = {}
        self._converted: tuple[Rectangle, Image] | None = None  # a part, as it is stored
        self.size = orientation.turned((decoded.width, decoded.height))  # width and height as displayed

    @classmethod
    def of(cls, image: Image, time: float = 0.0) -> "Frame":
        """A frame that holds a copy of an RGB picture."""
        image = np.asarray(image)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise InputError(f"a frame must be RGB bytes of shape (height, width, 3), not {image.dtype} {image.shape}")
        require_usable_size(image.shape[1], image.shape[0], "a frame")
        return cls(time, av.VideoFrame.from_ndarray(image, format="rgb24"))

    @property
    def image(self) -> Image:
        """RGB, turned as a player would display it."""
        return self.reduced(1)

    def reduced(self, factor: int) -> Image:
        """The same with `factor` times fewer pixels each way, rounded up."""
        if factor not in self._images:
            width = -(-self._decoded.width // factor)
            height = -(-self._decoded.height // factor)
            self._images[factor] = self._displayed(self._to_rgb(factor, self._decoded, width, height))
        return self._images[factor]

    def part(self, wanted: Rectangle, spare: float = 0.0) -> Image:
        """A rectangle of `image`. A share `spare` of its size more is converted at each side, for the next caller."""
        if 1 in self._images or not self.has_planes:
            return self.image[wanted.top : wanted.bottom, wanted.left : wanted.right]
        wanted = self._as_stored(wanted)
        converted = self._converted
        if converted is None or not converted[0].holds(wanted):
            around = self._widened(wanted, spare)
            planes = self._planes_in(around)
            converted = self._converted = around, self._to_rgb("part", planes, planes.width, planes.height)
        around, image = converted
        rows = slice(wanted.top - around.top, wanted.bottom - around.top)
        columns = slice(wanted.left - around.left, wanted.right - around.left)
        return self._displayed(image[rows, columns])

    def glimpse(self, count: int) -> UInt8[np.ndarray, "count count"]:
        """The brightness at an even grid of pixels. It converts nothing where it can."""
        stored = self._decoded
        if stored.format.name in PLANAR:
            pixels = self._displayed(_rows(stored.planes[0])[:, : stored.width])
        else:
            pixels = self.image[..., 1]
        return pixels[_grid(*pixels.shape, count)]

    def shrunk_part(self, wanted: Rectangle, size: tuple[int, int]) -> Image:
        """A rectangle with even edges, of a frame that `has_planes`, at this width and height."""
        width, height = self._orientation.turned(size)
        return self._displayed(self._to_rgb("shrunk", self._planes_in(self._as_stored(wanted)), width, height))

    @property
    def has_planes(self) -> bool:
        return self._decoded.format.name in PLANAR and not any(side % 2 for side in self.size)

    def _to_rgb(self, purpose: int | str, stored: av.VideoFrame, width: int, height: int) -> Image:
        image = _converters.to_rgb(purpose, stored, width, height)
        return in_ordinary_colours(image, *self._hdr) if self._hdr else image

    def _displayed(self, stored: Image) -> Image:
        quarter_turns, mirrored = self._orientation
        image = stored[:, ::-1] if mirrored else stored
        return np.rot90(image, quarter_turns) if quarter_turns else image

    def _as_stored(self, rectangle: Rectangle) -> Rectangle:
        width, height = self.size
        for _ in range(self._orientation.quarter_turns):
            rectangle = Rectangle(height - rectangle.bottom, rectangle.left, height - rectangle.top, rectangle.right)
            width, height = height, width
        if self._orientation.mirrored:
            return rectangle._replace(left=width - rectangle.right, right=width - rectangle.left)
        return rectangle

    def _widened(self, rectangle: Rectangle, spare: float) -> Rectangle:
        left, top, right, bottom = rectangle
        margin = round(spare * max(right - left, bottom - top))
        return Rectangle(
            left=max(0, left - margin) // BLOCK * BLOCK,
            top=max(0, top - margin) // BLOCK * BLOCK,
            right=min(self._decoded.width, -(-(right + margin) // BLOCK) * BLOCK),
            bottom=min(self._decoded.height, -(-(bottom + margin) // BLOCK) * BLOCK),
        )

    def _planes_in(self, rectangle: Rectangle) -> av.VideoFrame:
        """A frame that shares this one's memory."""
        whole = self._decoded
        planes = []
        for subsampling, plane in zip((1, 2, 2), whole.planes, strict=True):
            left, top, right, bottom = (edge // subsampling for edge in rectangle)
            planes.append(_rows(plane)[top:bottom, left:right])
        part = av.VideoFrame.from_dlpack(planes, whole.format.name)
        part.colorspace = whole.colorspace
        part.color_range = whole.color_range
        return part


def _rows(plane: VideoPlane) -> UInt8[np.ndarray, "rows bytes"]:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]


@lru_cache
def _grid(height: int, width: int, count: int) -> tuple[np.ndarray, ...]:
    return np.ix_(*(((np.arange(count) + 0.5) * length / count).astype(int) for length in (height, width)))


def require_usable_size(width: int, height: int, source: str) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise InputError(f"{source} is {width}x{height}; the limit is {MAX_FRAME_SIDE} pixels a side, so scale it down")
    if max(width, height) > THINNEST * min(width, height) > 0:
        raise InputError(f"{source} is {width}x{height}, which is too thin to show a person; give the whole picture")
