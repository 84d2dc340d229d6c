"""Noticing an edit in the patches that a box holds, cheaply enough for every frame."""

import math

import numpy as np
from jaxtyping import Float, UInt8
from torch import Tensor

SAMPLES = 24  # across a patch
BODY = np.s_[4:20, 9:15]  # those that are mostly the person's
# For the change of the samples, and for that of the body's mix of colours, which movement hardly affects:
JOLT = np.array([2.0, 2.3])  # times the greatest recent change
NOISE = 2.0  # of 255
SETTLING = 0.3  # seconds in which a change is mostly forgotten

_OPPONENT = np.array([[0.33, 1, 0], [0.33, -1, 0.7], [0.33, 0, -0.7]], np.float32)


class Jolts:
    def __init__(self) -> None:
        self.last: tuple[np.ndarray, np.ndarray] | None = None
        self.lately: Float[np.ndarray, "2"] | None = None
        self.just_now = False
        self.time = 0.0

    def is_jolt(self, patch: UInt8[Tensor, "S S 3"], time: float) -> bool:
        """Call it with a body's patches in order."""
        places = np.arange(SAMPLES) * len(patch) // SAMPLES
        samples = patch.numpy().take(places, 0).take(places, 1).astype(np.float32)
        mix = np.sort((samples[BODY] @ _OPPONENT).reshape(2, -1, 3), axis=1)  # of its upper and lower half
        last, self.last = self.last, (samples, mix)
        elapsed, self.time = time - self.time, time
        if last is None:
            return False
        changes = np.array([np.abs(now - then).sum() / now.size for now, then in zip(self.last, last, strict=True)])
        lately = changes if self.lately is None else self.lately
        self.lately = np.maximum(changes, math.exp(-elapsed / SETTLING) * lately)
        self.just_now = bool((changes > JOLT * lately + NOISE).any())
        return self.just_now
