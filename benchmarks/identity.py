"""How well numbers keep to people, by the measures of multiple object tracking."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import linear_sum_assignment

SAME_BODY = 0.1  # the mean distance of the limb joints in box sides, within which an answer is about a person
SHOWN = 0.5  # of a person's pixels; with fewer they need not be found, and finding them is no fault


class Identity(NamedTuple):
    """Counts that add up over scenes."""

    switches: int = 0  # of a person's number, or of a number's person
    right: int = 0  # answers about the person whom their number stands for
    answers: int = 0
    labels: int = 0
    miscounted: int = 0  # scenes with more or fewer numbers than people

    @property
    def idf1(self) -> float:
        return 2 * self.right / (self.answers + self.labels)


def identity(answers: Float[np.ndarray, "N numbers joints 2"], labels: Mapping[str, np.ndarray]) -> Identity:
    """`answers` are each number's 12 limb joints in pixels, or only its root, and NaN where it is untracked."""
    true = labels["limbs"] if answers.shape[2] > 1 else labels["limbs"][:, :, :2].mean(2, keepdims=True)
    gaps = np.linalg.norm(answers[:, :, None] - true[:, None], axis=-1).mean(-1) / labels["side"][:, None]
    gaps = np.nan_to_num(gaps, nan=1)
    near = gaps < SAME_BODY
    shown = labels["shown"] >= SHOWN
    numbers, people = linear_sum_assignment((near & shown[:, None]).sum(0), maximize=True)
    own = near[:, numbers, people]
    right = int((own & shown[:, people]).sum())
    excused = int((own & ~shown[:, people]).sum())
    given = int(np.isfinite(answers).all((2, 3)).sum()) - excused
    return Identity(_switches(gaps), right, given, int(shown.sum()), int(near.shape[1] != near.shape[2]))


def _switches(gaps: Float[np.ndarray, "N numbers people"]) -> int:
    """A number keeps its person while it stays near them, as in CLEAR MOT."""
    switches = 0
    person_of: dict[int, int] = {}
    number_of: dict[int, int] = {}
    for frame in gaps:
        cost = np.where(frame < SAME_BODY, frame, 1e3)
        for number, person in person_of.items():
            cost[number, person] -= number_of[person] == number
        for number, person in zip(*linear_sum_assignment(cost), strict=True):
            if frame[number, person] < SAME_BODY:
                switches += person_of.get(number, person) != person or number_of.get(person, number) != number
                person_of[number] = person
                number_of[person] = number
    return switches
