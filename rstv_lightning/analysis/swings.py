"""Finding where a curve swings from one side to the other."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float


class Swing(NamedTuple):
    """The rows from one crossing of zero to the next. The first and the last may be cut off by the curve's ends."""

    rows: slice
    sign: int


def swings(curve: Float[np.ndarray, " N"], reach: float) -> list[Swing]:
    """Their signs alternate. A crossing counts only if the curve goes on to `reach`, so noise makes none."""
    far = np.flatnonzero(np.abs(curve) >= reach)
    if not len(far):
        return []
    signs = np.sign(curve[far]).astype(int)
    turns = np.flatnonzero(np.diff(signs))
    crossings = [far[turn] + int((signs[turn] * curve[far[turn] : far[turn + 1]] > 0).sum()) for turn in turns]
    edges = pairwise([0, *map(int, crossings), len(curve)])
    return [Swing(slice(*rows), int(sign)) for rows, sign in zip(edges, signs[np.r_[0, turns + 1]], strict=True)]
