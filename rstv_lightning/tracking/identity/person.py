"""What is known of one person, whether or not they are in view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rstv_lightning.tracking.identity.appearance import Appearance
from rstv_lightning.tracking.identity.course import Course
from rstv_lightning.tracking.identity.sighting import WHOLE, Sighting

# The mean of the `pose_changes`.
JITTER = 0.02  # between two looks at one instant
POSE_SPEED = 0.2  # ... and what a second adds
UNRELATED = 0.07
POSE_ODDS = 3.0  # at most, either way
LONG_GONE = (3.0, 15.0)  # seconds of absence, over which a return becomes less likely than a newcomer
RETURN_ODDS = -2.5  # ... by this much
LONGEST_STEP = 0.25  # seconds between two looks that count as having seen them


def _odds_of_return(absence: float) -> float:
    return RETURN_ODDS * min(max((absence - LONG_GONE[0]) / (LONG_GONE[1] - LONG_GONE[0]), 0), 1)


@dataclass
class Acquaintance:
    """All that their sightings have taught."""

    appearance: Appearance
    course: Course | None  # None after a cut
    first: Sighting
    last: Sighting
    seen_for: float = 0.0  # seconds in all
    clear_for: float = 0.0  # ... and of those, beyond doubt that it is a person

    @classmethod
    def made_at(cls, first: Sighting) -> "Acquaintance":
        return cls(Appearance(first), Course(first.box, first.time), first, first)

    def odds(self, seen: Sighting) -> float:
        return self.appearance.odds(seen) + self.continuity(seen)

    def continuity(self, seen: Sighting) -> float:
        """The log odds from position, velocity, size and pose that it is this person and not a stranger."""
        absence = max(0, seen.time - self.last.time)
        if self.course is None:
            return _odds_of_return(absence)
        odds = self.course.odds(seen.box, seen.time) + _odds_of_return(absence)
        expected = JITTER + POSE_SPEED * absence
        if expected < UNRELATED and odds > 0:
            # Of two gamma distributions with these means, and a shape of three.
            change = float(seen.pose_changes(self.last).mean())
            pose_odds = 3 * (math.log(UNRELATED / expected) + change / UNRELATED - change / expected)
            odds += min(max(pose_odds, -min(odds, POSE_ODDS)), POSE_ODDS)
        return odds

    def note(self, seen: Sighting, alone: bool) -> None:
        """Unless they were `alone`, some of what was seen may be someone else's."""
        if self.course is None:
            self.course = Course(seen.box, seen.time)
        self.course.update(seen.box, seen.time)
        step = min(seen.time - self.last.time, LONGEST_STEP)
        self.seen_for += step
        self.clear_for += step * (seen.is_clear if alone else seen.sureness > WHOLE)
        self.last = seen
        if alone:
            self.appearance.learn(seen)


@dataclass(eq=False)
class Person:
    """The one in `rough_box` (left, top, width, height) of a video's first frame, or else the most prominent one.

    A bystander, whose poses nobody wants, has no `number`.
    """

    rough_box: Sequence[float] | None = None
    video: int = 0
    number: int | None = 0

    known: Acquaintance | None = None  # until they are first found
    established: bool = False  # whether they have been seen too long to be a false detection
