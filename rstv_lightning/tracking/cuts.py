"""Noticing what happens to the whole picture: a cut, or a change of light."""

import numpy as np
from jaxtyping import Float

from rstv_lightning.io.frames import Frame

CELLS = 16  # across and down
SAMPLES = 3  # ... in each cell
CHANGED = 14.0  # of 255
MOST_CELLS = 0.3  # the share that changes in a cut
SPIKE = 2.5  # ... and how many times more that is than lately, so that a moving camera makes none
NEW_LIGHT = 0.06  # the least change in the logarithm of brightness that is not drift


class Cuts:
    def __init__(self) -> None:
        self.light = 1.0  # how much brighter the picture has suddenly become, since its shot began
        self.last: Float[np.ndarray, " cells"] | None = None
        self.lately = 0.0  # the share of cells that change

    def is_cut(self, frame: Frame) -> bool:
        """Call it with frames in order."""
        samples = frame.glimpse(CELLS * SAMPLES).reshape(CELLS, SAMPLES, CELLS, SAMPLES)
        cells = samples.sum(1, dtype=np.float32).sum(-1).ravel() / SAMPLES**2 + 1
        last, self.last = self.last, cells
        if last is None:
            return False
        gain = float(np.sort(cells / last)[len(cells) // 2])
        changed = np.count_nonzero(np.abs(cells - gain * last) > CHANGED * min(gain, 1)) / len(cells)
        cut = changed > max(MOST_CELLS, SPIKE * self.lately)
        self.lately = max(changed, 0.8 * self.lately)
        if cut:
            self.light = 1.0
        elif abs(np.log(gain)) > NEW_LIGHT:
            self.light *= gain
        return cut
