"""Which frames a tracker looks at."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from rstv_lightning.io.frames import Frame


class Turn(NamedTuple):
    frame: Frame
    seen: bool  # whether the network looks at it
    mirrored: bool  # every other look is at the mirror image, so that smoothing averages the two at no cost


Round = tuple[Turn | None, ...]  # the next frame of each video that has one


def turns_at(frames: Iterable[Frame], rate: float) -> Iterator[Turn]:
    """With about `rate` looks a second."""
    looks = 0
    last_look = -math.inf
    for frame, following in pairwise(chain(frames, [None])):
        assert frame is not None
        # The frame that is nearest to the time of the next look.
        seen = following is None or (frame.time + following.time) / 2 >= last_look + 1 / rate
        yield Turn(frame, seen, mirrored=looks % 2 == 1)
        if seen:
            looks += 1
            last_look = frame.time
