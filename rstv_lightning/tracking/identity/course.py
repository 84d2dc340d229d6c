"""Where a person is going. A box's centre is their direction and its side their distance, so this is in 3D."""

import math
from dataclasses import dataclass

from rstv_lightning.geometry.boxes import Box

ANYWHERE = 3.0  # the room in which a stranger may be: box sides across, times down, times the logarithm of size
JUMP = 0.35  # the odds that remain for someone far off their course, as after an edit
PERSISTENCE = 1.5  # seconds for which a speed is kept up


@dataclass
class _Axis:
    """A Kalman filter of a place and its speed. Its spreads are in a unit that each call gives."""

    place: float
    noise: float  # of a measurement
    agility: float  # of the change in speed over a second
    speed: float = 0.0

    def __post_init__(self) -> None:
        self.variances = self.noise**2, 0.0, self.agility**2  # of the place, of both together, and of the speed

    def expected(self, elapsed: float) -> float:
        return self.place + self.speed * min(elapsed, PERSISTENCE)

    def log_density(self, place: float, elapsed: float, unit: float) -> float:
        """Of Student's t with four degrees of freedom, since people stop and turn."""
        variance = self._grown(elapsed)[0] + self.noise**2
        miss = (place - self.expected(elapsed)) / unit
        return math.log(0.375) - math.log(variance) / 2 - 2.5 * math.log1p(miss * miss / variance / 4)

    def update(self, place: float, elapsed: float) -> None:
        of_place, of_both, of_speed = self._grown(elapsed)
        total = of_place + self.noise**2
        expected = self.expected(elapsed)
        self.place = expected + of_place / total * (place - expected)
        self.speed += of_both / total * (place - expected)
        kept = self.noise**2 / total
        self.variances = kept * of_place, kept * of_both, of_speed - of_both**2 / total

    def _grown(self, elapsed: float) -> tuple[float, float, float]:
        of_place, of_both, of_speed = self.variances
        gain = self.agility**2 * elapsed
        return (
            of_place + elapsed * (2 * of_both + elapsed * (of_speed + gain / 3)),
            of_both + elapsed * (of_speed + gain / 2),
            of_speed + gain,
        )


class Course:
    def __init__(self, box: Box, time: float) -> None:
        u, v, side = box
        self.time = time
        self.across = _Axis(u, noise=0.03, agility=0.35)
        self.down = _Axis(v, noise=0.03, agility=0.35)
        self.size = _Axis(math.log(side), noise=0.07, agility=0.12)

    def expected(self, time: float) -> Box:
        """Nobody goes on rising or falling for long."""
        elapsed = time - self.time
        down = self.down.expected(min(elapsed, 0.2))
        return self.across.expected(elapsed), down, math.exp(self.size.expected(min(elapsed, 0.5)))

    def odds(self, box: Box, time: float) -> float:
        """The log odds that whoever is in this box has come along this course, and not from anywhere."""
        u, v, side = box
        elapsed = max(0, time - self.time)
        unit = math.exp(self.size.place)
        log_density = (
            self.across.log_density(u, elapsed, unit)
            + self.down.log_density(v, elapsed, unit)
            + self.size.log_density(math.log(side), elapsed, 1)
        )
        return math.log(JUMP + ANYWHERE * math.exp(log_density))

    def update(self, box: Box, time: float) -> None:
        u, v, side = box
        for axis, place in ((self.across, u), (self.down, v), (self.size, math.log(side))):
            axis.update(place, time - self.time)
        self.time = time
