"""All that is read from one person's poses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rstv_lightning.analysis.angles import Angles, joint_angles
from rstv_lightning.analysis.movement import Movement
from rstv_lightning.analysis.repetitions import Exercise, count_repetitions
from rstv_lightning.io.predictions import TRIANGULATION, Prediction
from rstv_lightning.io.units import up_to_y

if TYPE_CHECKING:
    from rstv_lightning.analysis.gait import Gait

STRAY = 0.01  # the share of frames beyond each end of a range of motion


@dataclass(frozen=True)
class Analysis:
    """`Analysis(prediction).angles["left_knee_flexion"]` has the degrees for each row."""

    prediction: Prediction

    @cached_property
    def movement(self) -> Movement:
        own = self.prediction
        turn = up_to_y(own.up or "-y").T
        movement = Movement.of(own.time, own.in_world() @ turn, own.joint_names.tolist(), own.confidence)
        if own.up and own.size_source != TRIANGULATION and own.translation is not None and own.translation.any():
            return replace(movement, viewpoint=-own.translation @ own.rotation @ turn)
        return movement

    @cached_property
    def angles(self) -> Angles:
        return joint_angles(self.movement)

    @cached_property
    def gait(self) -> "Gait":
        from rstv_lightning.analysis.gait import measure_gait  # SciPy is slow to import

        return measure_gait(self.movement, self.prediction.tracklets())

    @cached_property
    def exercises(self) -> list[Exercise]:
        return count_repetitions(self.movement, self.angles, self.prediction.tracklets(), self.gait.spans)

    def ranges(self) -> dict[str, dict[str, float]]:
        """Each angle's range of motion over the whole recording, and the share of tracked frames that have it."""
        ranges = {}
        for name, values in self.angles.items():
            if len(known := values[np.isfinite(values)]):
                low, high = np.quantile(known, [STRAY, 1 - STRAY]).tolist()
                ranges[name] = {"low": low, "high": high, "share": len(known) / int(self.prediction.tracked.sum())}
        return ranges

    def summary(self) -> dict[str, Any]:
        """As plain data."""
        exercises = [
            {
                "angle": exercise.angle,
                "count": len(exercise.repetitions),
                "range_of_motion": exercise.range_of_motion,
                "repetitions": [own._asdict() for own in exercise.repetitions],
            }
            for exercise in self.exercises
        ]
        return {
            "video": self.prediction.video,
            "size_source": self.prediction.size_source,
            "gait": self.gait.summaries(),
            "events": [event._asdict() for event in self.gait.events],
            "footfalls": [footfall._asdict() for footfall in self.gait.footfalls],
            "exercises": exercises,
            "ranges": self.ranges(),
        }
