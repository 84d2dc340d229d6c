"""Interpolation between clocks. Times are seconds, increasing."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

# A time within this share of a step from a sample is that sample. Files round their timestamps, often to 1 ms.
SNAP = 0.05


def interpolate(values: Float[Tensor, "N ..."], times: Float[Tensor, " N"], at: Float[Tensor, " M"]) -> Tensor:
    """Values (M, ...) at other times, linearly, holding the first and last. NaN spreads only between samples."""
    if len(times) == 1:
        return values.expand(len(at), *values.shape[1:]).clone()
    before, share = _locate(times, at)
    share = share.clamp(0, 1).to(values).reshape(-1, *[1] * (values.ndim - 1))
    early, late = values[before], values[before + 1]
    return torch.where(share <= SNAP, early, torch.where(share >= 1 - SNAP, late, early.lerp(late, share)))


def interpolate_within(values: Float[Tensor, "N ..."], times: Float[Tensor, " N"], at: Float[Tensor, " M"]) -> Tensor:
    """Like `interpolate`, but NaN past either end and wherever samples were left out."""
    if len(times) == 1:
        unknown = (at - times).abs() > 1e-3
    else:
        steps, (before, share) = times.diff(), _locate(times, at)
        in_gap = (steps[before] > 1.75 * steps.median()) & (share > SNAP) & (share < 1 - SNAP)
        margin = SNAP * steps.median()
        unknown = in_gap | (at < times[0] - margin) | (at > times[-1] + margin)
    result = interpolate(values, times, at)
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
