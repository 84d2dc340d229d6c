"""Decoding a whole video once, which is the only way to be sure of its timestamps and that it is sound."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor

from rstv_lightning.io.cache.entries import Cache, Chunk, fingerprint
from rstv_lightning.io.video import read_frames

GLIMPSES = 32  # at most, in each video
GLIMPSE_SIDE = 96  # pixels, at most


class VideoFacts(NamedTuple):
    size: tuple[int, int]  # width and height as displayed
    times: Float[Tensor, " N"]  # seconds
    glimpsed: Int[Tensor, " K"]  # the numbers of evenly spaced frames
    glimpses: Callable[[], UInt8[Tensor, "K h w 3"]]  # reads small pictures of those


def scan_video(video: Path, fps: float | None, cache: Cache | None) -> VideoFacts:
    def build() -> Iterator[Chunk]:
        times, stride, pictures = [], 4, {}
        for number, frame in enumerate(read_frames(video, fps)):
            times.append(frame.time)
            if number == 0:
                yield {"size": torch.tensor(frame.size)}
            if number % stride == 0:
                pictures[number] = frame.reduced(-(-max(frame.size) // GLIMPSE_SIDE)).copy()
            if len(pictures) > GLIMPSES:
                stride, pictures = 2 * stride, dict(list(pictures.items())[::2])
        pictures = {number: picture for number, picture in pictures.items() if picture.shape == pictures[0].shape}
        yield {"times": torch.tensor(times, dtype=torch.float64), "glimpsed": torch.tensor(list(pictures))}
        # Stacked by numpy: the C library fails to reuse torch's aligned blocks here, and memory grows with each video.
        yield {"glimpses": torch.from_numpy(np.stack(list(pictures.values())))}

    read: Callable[[str], Tensor]
    if cache:
        read = cache.entry("videos", fingerprint(video, fps), build).read
    else:
        read = {name: array for chunk in build() for name, array in chunk.items()}.__getitem__
    width, height = read("size").tolist()
    return VideoFacts((width, height), read("times"), read("glimpsed"), partial(read, "glimpses"))
