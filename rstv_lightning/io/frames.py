"""One picture of a video, from whatever source."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from jaxtyping import UInt8

from rstv_lightning.errors import MAX_FRAME_SIDE, InputError

Image = UInt8[np.ndarray, "H W 3"]
Converters = dict[int, VideoReformatter]  # by reduction. Setting one up costs more than using it, so a video keeps them


class Frame:
    """A decoded frame. Its colours are converted only if someone looks at them, and only as finely as they ask."""

    def __init__(self, time: float, decoded: av.VideoFrame, converters: Converters) -> None:
        self.time = time  # seconds from the first frame
        self._decoded, self._converters = decoded, converters
        self._quarter_turns = round(decoded.rotation / 90) % 4
        self._images: dict[int, Image] = {}
        stored = decoded.width, decoded.height
        self.size = stored[::-1] if self._quarter_turns % 2 else stored  # width and height as displayed

    @classmethod
    def of(cls, image: Image, time: float = 0.0, converters: Converters | None = None) -> "Frame":
        """A frame that holds a copy of an RGB picture."""
        image = np.asarray(image)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise InputError(f"a frame must be RGB bytes of shape (height, width, 3), not {image.dtype} {image.shape}")
        require_usable_size(image.shape[1], image.shape[0], "a frame")
        return cls(time, av.VideoFrame.from_ndarray(image, format="rgb24"), {} if converters is None else converters)

    @property
    def image(self) -> Image:
        """RGB, turned as a player would display it."""
        return self.reduced(1)

    def reduced(self, factor: int) -> Image:
        """The same with `factor` times fewer pixels each way, rounded up."""
        if factor not in self._images:
            width, height = -(-self._decoded.width // factor), -(-self._decoded.height // factor)
            converter = self._converters.setdefault(factor, VideoReformatter())
            rgb = converter.reformat(self._decoded, width, height, "rgb24", interpolation="AREA", threads=1)
            self._images[factor] = np.rot90(rgb.to_ndarray(), self._quarter_turns)
        return self._images[factor]


def require_usable_size(width: int, height: int, source: str) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise InputError(f"{source} is {width}x{height}; the limit is {MAX_FRAME_SIDE} pixels a side, so scale it down")
