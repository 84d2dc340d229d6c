"""A person's joints in an upright world, under their anatomical names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from rstv_lightning.geometry.joint_names import places_by_meaning

SIDES = {"left": -1, "right": 1}  # where each lies along a segment's z
SURE = 0.15  # the least confidence of a joint that is measured from. Below it, knee angles are twice as wrong
# What serves where a skeleton lacks a joint. A skeleton with no ankle has its foot there.
STAND_INS = {"ankle": ("foot",), "big_toe": ("foot", "small_toe")}

Points = Float[np.ndarray, "N 3"]


@dataclass(frozen=True)
class Movement:
    """Points are in mm with y up, and NaN where nothing is known."""

    times: Float[np.ndarray, " N"]  # seconds
    joints: Float[np.ndarray, "N J 3"]
    sure: Bool[np.ndarray, "N J"]
    names: Sequence[str]
    places: dict[str, int]  # of the joints that are recognised, under names such as left_knee
    estimated: bool  # by a model, which gives confidences
    viewpoint: Float[np.ndarray, "3"] | None = None  # a single calibrated camera, along whose rays depth is unsure

    @classmethod
    def of(
        cls,
        times: Float[np.ndarray, " N"],
        joints: Float[np.ndarray, "N J 3"],
        names: Sequence[str],
        confidence: Float[np.ndarray, "N J"] | None = None,
    ) -> Self:
        places = places_by_meaning(names)
        for side in SIDES:
            for part, others in STAND_INS.items():
                spare = [f"{side}_{other}" for other in others if f"{side}_{other}" in places]
                if spare and f"{side}_{part}" not in places:
                    places[f"{side}_{part}"] = places.pop(spare[0])
        sure = np.isfinite(joints).all(-1) & (True if confidence is None else confidence >= SURE)
        return cls(times, joints.astype(np.float64), sure, list(names), places, estimated=confidence is not None)

    def has(self, *names: str) -> bool:
        return all(name in self.places for name in names)

    def point(self, name: str) -> Points:
        """NaN where it is unsure, and throughout if the skeleton lacks it."""
        if name not in self.places:
            return np.full((len(self.times), 3), np.nan)
        place = self.places[name]
        return np.where(self.sure[:, place, None], self.joints[:, place], np.nan)

    def between(self, part: str) -> Points:
        """The middle of a pair."""
        return (self.point(f"left_{part}") + self.point(f"right_{part}")) / 2

    def across(self, part: str) -> Points:
        """From the left of a pair to the right."""
        return self.point(f"right_{part}") - self.point(f"left_{part}")
