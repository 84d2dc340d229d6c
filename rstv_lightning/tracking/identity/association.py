"""Matching bodies with people, all at once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float


class Match(NamedTuple):
    body: int
    person: int
    margin: float  # by how much the best matching beats the best without this pair, in log odds


def best_matches(odds: Float[np.ndarray, "bodies people"]) -> list[Match]:
    """The likeliest matching, for the log odds of each pair over the body's being a stranger's."""
    gains = np.maximum(odds, 0)
    pairs, total = _solved(gains)
    matches = []
    for body, person in pairs:
        without = gains.copy()
        without[body, person] = 0
        matches.append(Match(body, person, total - _solved(without)[1]))
    return matches


def _solved(gains: Float[np.ndarray, "bodies people"]) -> tuple[list[tuple[int, int]], float]:
    bodies, people = gains.nonzero()
    if len(set(bodies)) < len(bodies) or len(set(people)) < len(people):
        from scipy.optimize import linear_sum_assignment  # slow to import, and one person does not need it

        bodies, people = linear_sum_assignment(gains, maximize=True)
    pairs = [(int(body), int(person)) for body, person in zip(bodies, people, strict=True) if gains[body, person] > 0]
    return pairs, float(gains[bodies, people].sum())
