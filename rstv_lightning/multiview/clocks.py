"""Finding how far apart the cameras' clocks are, from when each sees the same movement."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.multiview.likeness import SAME_PERSON, gaps, mismatch, pose_differences, weights
from rstv_lightning.multiview.sightings import Sighting

PEOPLE = 3  # the most prominent in each view, who are compared
COARSE_ROWS = 120
COARSE_STEP = 0.03  # seconds
FINE_ROWS = 500
FINE_REACH = 0.09  # seconds on each side of the coarse answer
FINE_STEPS = 73
LEAST_OVERLAP = 0.25  # of the rows that the best lag for overlap has
SHORT_OVERLAP = 0.15  # how much worse a lag is taken to be, if it has next to none of those rows
POSE_SHARE = 0.15  # of a pose's difference, beside the gap between the rays
TELLING = 1.25  # how much worse the usual lag must be than the best. With less, nobody moves enough
CONSISTENT = 0.04  # seconds by which a pair's lag may differ from what the other pairs make it


class Lag(NamedTuple):
    first: int  # views
    second: int
    seconds: float  # added to the second's time to get the first's
    sharpness: float  # its weight


def clock_offsets(views: Sequence[Sequence[Sighting]], most: float) -> list[float | None]:
    """The seconds to add to each view's time to get the first view's, up to `most`. None where nothing tells."""
    chosen = [sorted(people, key=lambda own: -own.prominence)[:PEOPLE] for people in views]
    lags = [
        Lag(first, second, *found)
        for first, second in combinations(range(len(views)), 2)
        if (found := _lag(chosen[first], chosen[second], most))
    ]
    offsets = _along_sharpest(lags, len(views))
    agreeing = [lag for lag in lags if abs(offsets[lag.second] - offsets[lag.first] - lag.seconds) < CONSISTENT]
    if agreeing:
        pairs = torch.zeros(len(agreeing), len(views), dtype=torch.float64)
        for row, lag in zip(pairs, agreeing, strict=True):
            row[lag.first], row[lag.second] = -lag.sharpness, lag.sharpness
        seconds = pairs.new_tensor([lag.sharpness * lag.seconds for lag in agreeing])
        offsets[1:] += torch.linalg.pinv(pairs[:, 1:]) @ (seconds - pairs @ offsets)
    told = {0, *(view for lag in agreeing for view in (lag.first, lag.second))}
    return [offset if view in told else None for view, offset in enumerate(offsets.tolist())]


def _along_sharpest(lags: list[Lag], count: int) -> Float[Tensor, " V"]:
    """From a spanning tree of the surest pairs, so that one wrong pair cannot bend the rest."""
    offsets = torch.zeros(count, dtype=torch.float64)
    groups = torch.arange(count)  # each is named by its first view, whose offset is zero
    for first, second, seconds, _ in sorted(lags, key=lambda lag: -lag.sharpness):
        if groups[first] > groups[second]:
            first, second, seconds = second, first, -seconds
        if groups[first] != groups[second]:
            joined = groups == groups[second]
            offsets[joined] += offsets[first] + seconds - offsets[second]
            groups[joined] = int(groups[first])
    return offsets


def _lag(firsts: Sequence[Sighting], seconds: Sequence[Sighting], most: float) -> tuple[float, float] | None:
    """From the person who tells it most clearly."""
    steps = round(most / COARSE_STEP) + 1
    lags = COARSE_STEP * torch.arange(-steps, steps + 1, dtype=torch.float64)
    candidates = []
    for first, second in product(firsts, seconds):
        costs = _coarse_costs(first.sampled(COARSE_ROWS), second, lags)
        least, best = costs.nan_to_num(torch.inf).min(0)
        if least < SAME_PERSON and (contrast := float(costs.nanmedian() / least)) > TELLING:
            candidates.append((contrast / float(least), float(lags[best]), first, second))
    if not candidates:
        return None
    _, rough, first, second = max(candidates, key=lambda candidate: candidate[0])
    return _refined(first, second, rough)


def _coarse_costs(first: Sighting, second: Sighting, lags: Float[Tensor, " lags"]) -> Float[Tensor, " lags"]:
    """A short overlap fits well by chance, and of a movement that repeats, the nearest turn is the likeliest."""
    shifted = second.at(first.times - lags[:, None])
    overlap = shifted.seen.sum(1) / shifted.seen.sum(1).max()
    return (mismatch(first, shifted) * (1 + SHORT_OVERLAP * (1 - overlap))).where(overlap >= LEAST_OVERLAP, torch.nan)


def _refined(whole: Sighting, second: Sighting, rough: float) -> tuple[float, float] | None:
    """Only changes count here, since a camera's steady error would pass for a lag in someone who travels.

    Joints count by their speed: one at rest tells nothing, and its jitter would still pull at the answer.
    """
    first = whole.sampled(FINE_ROWS)
    lags = rough + torch.linspace(-FINE_REACH, FINE_REACH, FINE_STEPS, dtype=torch.float64)
    shifted = second.at(first.times - lags[:, None])
    weight = weights(first, shifted).amin(0)[..., None]  # every lag is judged on the same rows
    errors = torch.cat([gaps(first, shifted)[..., None], POSE_SHARE * pose_differences(first, shifted)], dim=-1)
    errors = errors.nan_to_num()
    changes = errors - (weight * errors).sum(1, keepdim=True) / weight.sum(0)
    speeds = _moves(whole.at(first.times + lags[[0, -1], None] - rough)) + _moves(shifted)
    costs = (weight[..., 0] * speeds * changes.norm(dim=-1)).nansum((1, 2))
    if not costs.min() > 0:
        return None
    return float(lags[costs.argmin()]), float(costs.mean() / costs.min() - 1) ** 0.5


def _moves(sighting: Sighting) -> Float[Tensor, "N J"]:
    """How far each joint goes within the body, from the first lag to the last."""
    moves = sighting.rays[-1] - sighting.rays[0]
    return (moves - moves.mean(-2, keepdim=True)).norm(dim=-1)
