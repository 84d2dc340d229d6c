"""A box that keeps up with a body."""

import math
from dataclasses import dataclass, field

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.ready.skeleton import LIMBS, SKELETON
from rstv_lightning.tracking.jolts import Jolts

SIZE_LAG = 0.08  # seconds over which the box's size is averaged
READY_SIZE_LAG = 0.5
ROOM = 2.0  # a box's side is at least this many times the way from the root to the furthest joint


@dataclass(eq=False)
class Pursuit:
    box: Box
    time: float  # seconds
    velocity: tuple[float, float] = (0.0, 0.0)  # pixels a second
    jolts: Jolts = field(default_factory=Jolts)

    @property
    def steady_side(self) -> float:
        return self.box[2]

    def expected_box(self, time: float) -> Box:
        u, v, side = self.box
        elapsed = time - self.time
        return u + elapsed * self.velocity[0], v + elapsed * self.velocity[1], side

    def move_to(self, box: Box, time: float, found: Detections) -> None:
        u, v, side = box
        if elapsed := time - self.time:
            across = (self.velocity[0] + (u - self.box[0]) / elapsed) / 2
            down = (self.velocity[1] + (v - self.box[1]) / elapsed) / 2
            self.velocity = across, down
        self.box = u, v, self._steadied(side, elapsed, found)
        self.time = time

    def place(self, box: Box, time: float, velocity: tuple[float, float]) -> None:
        """Where something else has followed the body meanwhile."""
        self.box = box
        self.time = time
        self.velocity = velocity

    def _steadied(self, side: float, elapsed: float, found: Detections) -> float:
        return side + math.exp(-elapsed / SIZE_LAG) * (self.box[2] - side)


@dataclass(eq=False)
class ReadyPursuit(Pursuit):
    """Its size is a geometric mean of sure frames that forgets over time, and leaves room for every joint."""

    log_side: float = 0.0
    weight: float = 0.0

    @property
    def steady_side(self) -> float:
        return math.exp(self.log_side)

    def _steadied(self, side: float, elapsed: float, found: Detections) -> float:
        [keypoints] = found.landmarks.numpy()
        weight = float(side / keypoints[LIMBS, 3].mean()) ** 2
        self.weight = weight + self.weight * math.exp(-elapsed / READY_SIZE_LAG)
        self.log_side += weight / self.weight * (math.log(side) - self.log_side)
        reach = float(abs(keypoints[:, :2] - keypoints[SKELETON.root, :2]).max())
        return max(self.steady_side, ROOM * reach)
