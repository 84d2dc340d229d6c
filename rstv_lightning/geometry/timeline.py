"""Interpolation between clocks. Times are seconds, increasing."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

# A time within this share of a step from a sample is that sample. Files round their timestamps, often to 1 ms.
SNAP = 0.05
GAP = 1.75  # a step this many times the usual one has left samples out
PAUSE = 0.3  # seconds: the shortest step that is a pause
PAUSE_STEPS = 5  # ... if it is also this many times the one before
LONG_PAUSE = 2.05  # seconds: a step that is one in any video


class Pauses:
    """Finds where a recording stood still for too long to fill in."""

    def __init__(self) -> None:
        self.time: float | None = None
        self.step = math.inf

    def before(self, time: float) -> bool:
        """Call it with each frame's time in order."""
        last, self.time = self.time, time
        if last is None:
            return False
        if time - last > min(max(PAUSE, PAUSE_STEPS * self.step), LONG_PAUSE):
            self.step *= 2  # a video that has become slower does not pause at every frame
            return True
        self.step = time - last
        return False


def interpolate(
    values: Float[Tensor, "N ..."], times: Float[Tensor, " N"], at: Float[Tensor, " M"], snap: float = SNAP
) -> Float[Tensor, "M ..."]:
    """Values at other times, linearly, holding the first and last. NaN spreads only between samples."""
    if len(times) == 1:
        return values.expand(len(at), *values.shape[1:]).clone()
    before, share = _locate(times, at)
    share = share.clamp(0, 1).to(values).reshape(-1, *[1] * (values.ndim - 1))
    early = values[before]
    late = values[before + 1]
    return torch.where(share <= snap, early, torch.where(share >= 1 - snap, late, early.lerp(late, share)))


def interpolate_within(
    values: Float[Tensor, "N ..."],
    times: Float[Tensor, " N"],
    at: Float[Tensor, " M"],
    snap: float = SNAP,
    margin: float | None = None,
) -> Float[Tensor, "M ..."]:
    """Like `interpolate`, but NaN wherever samples were left out, and more than `margin` steps past either end."""
    if len(times) == 1:
        unknown = (at - times).abs() > 1e-3
    else:
        steps = times.diff()
        before, share = _locate(times, at)
        in_gap = (steps[before] > GAP * steps.median()) & (share > snap) & (share < 1 - snap)
        leeway = (snap if margin is None else margin) * steps.median()
        unknown = in_gap | (at < times[0] - leeway) | (at > times[-1] + leeway)
    result = interpolate(values, times, at, snap)
    result[unknown] = torch.nan
    return result


def ticks(times: Float[Tensor, " N"], rate: float) -> Float[Tensor, " M"]:
    """Evenly spaced times, `rate` a second, from the first of `times` until they cover the last."""
    return times[0] + torch.arange(tick_count(float(times[-1] - times[0]), rate), dtype=torch.float64) / rate


def tick_count(duration: float, rate: float) -> int:
    return math.ceil(duration * rate - SNAP) + 1


def _locate(times: Tensor, at: Tensor) -> tuple[Tensor, Tensor]:
    """For each of `at`, the step that it falls in and how far along."""
    before = (torch.searchsorted(times.contiguous(), at.contiguous()) - 1).clamp(0, len(times) - 2)
    return before, (at - times[before]) / (times[before + 1] - times[before])
