"""Line charts as the parts of an SVG picture, which prints sharply."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

MOST_POINTS = 1200  # of a curve
STEPS = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 3600)  # between ticks
LEAST_RANGE = 20.0  # degrees, so that noise is not drawn as movement

Values = Float[np.ndarray, " N"]


class Chart(NamedTuple):
    """Places run from 0 to 100, rightwards and downwards."""

    title: str
    lines: dict[str, str]  # a side's name, and its path
    bands: dict[str, str]
    x_ticks: list[tuple[float, int]]  # a place, and its label
    y_ticks: list[tuple[float, int]]
    marks: list[tuple[float, str]]  # a place across, and a side


def chart(
    title: str,
    across: Values,
    curves: Mapping[str, Values],
    spreads: Mapping[str, Values] | None = None,
    marks: list[tuple[float, str]] | None = None,
) -> Chart:
    """A curve breaks at NaN. Its spread is drawn as a band on both sides."""
    bands = {name: np.r_[curves[name] - own, (curves[name] + own)[::-1]] for name, own in (spreads or {}).items()}
    everything = np.concatenate([*curves.values(), *bands.values()])
    low, high = np.nanmin(everything), np.nanmax(everything)
    margin = max(0.06 * (high - low), (LEAST_RANGE - high + low) / 2)
    rows = (high + margin, low - margin)
    columns = (across[0], max(across[-1], across[0] + 1e-3))
    x = _placed(across, columns)
    return Chart(
        title,
        lines={name: _path(*_thinned(x, _placed(own, rows))) for name, own in curves.items()},
        bands={name: _path(np.r_[x, x[::-1]], _placed(own, rows)) for name, own in bands.items()},
        x_ticks=_ticks(columns, 8),
        y_ticks=_ticks(rows, 5),
        marks=[(float(_placed(np.array(place), columns)), side) for place, side in marks or []],
    )


def _placed(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return (100 * (values - ends[0]) / (ends[1] - ends[0])).round(2)


def _ticks(ends: tuple[float, float], most: int) -> list[tuple[float, int]]:
    low, high = sorted(ends)
    step = next((step for step in STEPS if (high - low) / step <= most), math.ceil((high - low) / most))
    labels = range(math.ceil(low / step) * step, math.floor(high) + 1, step)
    return [(float(_placed(np.array(label), ends)), label) for label in labels]


def _thinned(x: Values, y: Values) -> tuple[Values, Values]:
    """Each stretch keeps its highest and lowest point, so that no peak is lost."""
    if len(x) <= MOST_POINTS:
        return x, y
    starts = np.linspace(0, len(x), MOST_POINTS // 2, endpoint=False).astype(int)
    return x[starts].repeat(2), np.c_[np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)].ravel()


def _path(x: Values, y: Values) -> str:
    known = np.isfinite(y)
    begins = known & ~np.r_[False, known[:-1]]
    points = zip(begins[known].tolist(), x[known].tolist(), y[known].tolist(), strict=True)
    return "".join(f"{'M' if new else 'L'}{across:g} {down:g}{'h0' * new}" for new, across, down in points)
