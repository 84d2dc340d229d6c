"""Noticing what happens to the whole picture: a cut, a change of light, or any movement."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from rstv_lightning.io.frames import Frame

CELLS = 16  # across and down
SAMPLES = 3  # ... in each cell
CHANGED = 14.0  # of 255
STIRRED = 8.0
MOST_CELLS = 0.3  # the share that changes in a cut
SPIKE = 2.5  # ... and how many times more that is than lately, so that a moving camera makes none
NEW_LIGHT = 0.06  # the least change in the logarithm of brightness that is not drift

Cells = Float[np.ndarray, "CELLS CELLS"]

_POOLING = np.eye(CELLS, dtype=np.float32).repeat(SAMPLES, 1) / SAMPLES


def brightness(frame: Frame) -> Cells:
    """From 1 to 256."""
    return _POOLING @ frame.glimpse(CELLS * SAMPLES) @ _POOLING.T + 1


def stirs(before: Cells, after: Cells, size: tuple[int, int], apart_from: Sequence[Sequence[float]]) -> bool:
    """Whether anything has changed outside some rectangles: left, top, right and bottom in a picture of this size."""
    changed = np.abs(after - before) > STIRRED
    for rectangle in apart_from:
        left, top, right, bottom = (np.maximum(rectangle, 0) * CELLS / (*size, *size)).astype(int)
        changed[top : bottom + 1, left : right + 1] = False
    return bool(changed.any())


class Cuts:
    def __init__(self) -> None:
        self.light = 1.0  # how much brighter the picture has suddenly become, since its shot began
        self.last: Cells | None = None
        self.lately = 0.0  # the share of cells that change

    def is_cut(self, frame: Frame) -> bool:
        """Call it with frames in order."""
        cells = brightness(frame)
        last, self.last = self.last, cells
        if last is None:
            return False
        gain = float(np.sort(cells / last, axis=None)[cells.size // 2])
        changed = np.count_nonzero(np.abs(cells - gain * last) > CHANGED * min(gain, 1)) / cells.size
        cut = changed > max(MOST_CELLS, SPIKE * self.lately)
        self.lately = max(changed, 0.8 * self.lately)
        if cut:
            self.light = 1.0
        elif abs(np.log(gain)) > NEW_LIGHT:
            self.light *= gain
        return bool(cut)
