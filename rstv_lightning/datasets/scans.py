"""Decoding a whole video once, which is the only way to be sure of its timestamps and that it is sound."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor

from rstv_lightning.io.cache.entries import Cache, Chunk
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.io.video import read_frames

THUMBNAILS = 32  # at most, in each video
THUMBNAIL_SIDE = 96  # pixels, at most


class VideoFacts(NamedTuple):
    size: tuple[int, int]  # width and height as displayed
    times: Float[Tensor, " N"]  # seconds
    thumbnail_frames: Int[Tensor, " K"]  # the numbers of evenly spaced frames
    thumbnails: Callable[[], UInt8[Tensor, "K h w 3"]]  # reads small pictures of those


def scan_video(video: Path, fps: float | None, cache: Cache | None) -> VideoFacts:
    def build() -> Iterator[Chunk]:
        times = []
        stride = 4
        pictures = {}
        for number, frame in enumerate(read_frames(video, fps=fps)):
            times.append(frame.time)
            if number == 0:
                yield {"size": torch.tensor(frame.size)}
            if number % stride == 0:
                pictures[number] = frame.reduced(-(-max(frame.size) // THUMBNAIL_SIDE)).copy()
            if len(pictures) > THUMBNAILS:
                stride = 2 * stride
                pictures = dict(list(pictures.items())[::2])
        yield {"times": torch.tensor(times, dtype=torch.float64), "thumbnail_frames": torch.tensor(list(pictures))}
        # Stacked by numpy: the C library fails to reuse torch's aligned blocks here, and memory grows with each video.
        yield {"thumbnails": torch.from_numpy(np.stack(list(pictures.values())))}

    read: Callable[[str], Tensor]
    if cache:
        read = cache.entry("videos", fingerprint(code_of(build), video, fps), build).read
    else:
        read = {name: array for chunk in build() for name, array in chunk.items()}.__getitem__
    width, height = read("size").tolist()
    return VideoFacts((width, height), read("times"), read("thumbnail_frames"), partial(read, "thumbnails"))
