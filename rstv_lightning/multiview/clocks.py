"""Finding how far apart the cameras' clocks are, from when each sees the same movement."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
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
TELLING = 1.15  # how much worse the usual lag must be than the best. With less, nobody moves enough
ROUNDS = 3


class Pair(NamedTuple):
    """The person who tells two views' lag most clearly. A lag is added to the second's time to get the first's."""

    views: tuple[int, int]
    sightings: tuple[Sighting, Sighting]
    costs: Float[Tensor, " lags"]  # the logarithm of each lag's mismatch over the usual one, and at most zero


def clock_offsets(views: Sequence[Sequence[Sighting]], most: float) -> list[float | None]:
    """The seconds to add to each view's time to get the first view's, up to `most`. None where nothing tells."""
    chosen = [sorted(people, key=lambda own: -own.prominence)[:PEOPLE] for people in views]
    steps = round(most / COARSE_STEP) + 1
    lags = COARSE_STEP * torch.arange(-steps, steps + 1, dtype=torch.float64)
    pairs = [pair for both in combinations(range(len(views)), 2) if (pair := _clearest(chosen, both, lags))]
    offsets = COARSE_STEP * _consensus(pairs, len(views)).double()
    rows, misses = [], []
    for (first, second), sightings, _ in pairs:
        rough = float(offsets[second] - offsets[first])
        if found := _refined(*sightings, rough):
            seconds, sharpness = found
            rows.append(sharpness * (torch.eye(len(views))[second] - torch.eye(len(views))[first]).double())
            misses.append(sharpness * (seconds - rough))
    if rows:
        offsets[1:] += torch.linalg.pinv(torch.stack(rows)[:, 1:]) @ offsets.new_tensor(misses)
    told = {0, *(view for pair in pairs for view in pair.views)}
    return [offset if view in told else None for view, offset in enumerate(offsets.tolist())]


def _clearest(views: Sequence[Sequence[Sighting]], both: tuple[int, int], lags: Float[Tensor, " lags"]) -> Pair | None:
    candidates = []
    for first, second in product(*(views[view] for view in both)):
        costs = _coarse_costs(first.sampled(COARSE_ROWS), second, lags)
        least = float(costs.nan_to_num(torch.inf).min())
        if least < SAME_PERSON and (contrast := float(costs.nanmedian()) / least) > TELLING:
            relative = (costs / costs.nanmedian()).log().nan_to_num().clamp_max(0)
            candidates.append((contrast / least, Pair(both, (first, second), relative)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _consensus(pairs: list[Pair], count: int) -> Int[Tensor, " V"]:
    """The offsets, in steps, that suit all pairs together. One view after another moves to its best place."""
    offsets = _along_clearest(pairs, count)
    for view in list(range(count)) * ROUNDS:
        if own := [pair for pair in pairs if view in pair.views]:
            steps = len(own[0].costs) // 2
            tried = offsets.repeat(2 * steps + 1, 1)
            tried[:, view] += torch.arange(-steps, steps + 1)
            total = torch.zeros(len(tried), dtype=torch.float64)
            for (first, second), _, costs in own:
                places = steps + tried[:, second] - tried[:, first]
                total += costs[places.clamp(0, 2 * steps)] * ((places >= 0) & (places <= 2 * steps))
            offsets = tried[total.argmin()]
    return offsets - offsets[0]


def _along_clearest(pairs: list[Pair], count: int) -> Int[Tensor, " V"]:
    """From a spanning tree of the clearest pairs."""
    offsets = torch.zeros(count, dtype=torch.long)
    groups = torch.arange(count)
    for (first, second), _, costs in sorted(pairs, key=lambda pair: float(pair.costs.min())):
        if groups[first] != groups[second]:
            joined = groups == groups[second]
            offsets[joined] += offsets[first] + costs.argmin() - len(costs) // 2 - offsets[second]
            groups[joined] = int(groups[first])
    return offsets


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
    if not costs.min() > 0 or int(costs.argmin()) in (0, FINE_STEPS - 1):  # at an end, it disagrees with the others
        return None
    return float(lags[costs.argmin()]), float(costs.mean() / costs.min() - 1) ** 0.5


def _moves(sighting: Sighting) -> Float[Tensor, "N J"]:
    """How far each joint goes within the body, from the first lag to the last."""
    moves = sighting.rays[-1] - sighting.rays[0]
    return (moves - moves.mean(-2, keepdim=True)).norm(dim=-1)
