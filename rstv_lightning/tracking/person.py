"""What is known of one person who is being followed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.tracking.appearance import Colours

SIZE_LAG = 0.08  # seconds over which the box's size is averaged
LEARNING = 0.2  # the weight of each identity check in what they are known to look like


@dataclass(eq=False)
class Person:
    """The one in `rough_box` (left, top, width, height) of a video's first frame, or else the most prominent one."""

    rough_box: Sequence[float] | None = None
    video: int = 0
    number: int = 0

    box: Box | None = None  # where they were last seen
    velocity: tuple[float, float] = (0.0, 0.0)  # pixels a second
    held: bool = False  # whether they were seen in the last frame
    held_for: float = 0.0  # seconds in all
    seen_at: float = -math.inf  # seconds

    colours: Colours | None = None
    root_colour: Sequence[float] = ()  # in the last frame
    checked_at: float = -math.inf  # when their identity last was

    def expected_box(self, time: float) -> Box:
        assert self.box is not None
        u, v, side = self.box
        elapsed = time - self.seen_at
        return u + elapsed * self.velocity[0], v + elapsed * self.velocity[1], side

    def move_to(self, box: Sequence[float], time: float) -> None:
        u, v, side = box
        if self.held and self.box:
            elapsed = time - self.seen_at
            across = (self.velocity[0] + (u - self.box[0]) / elapsed) / 2
            down = (self.velocity[1] + (v - self.box[1]) / elapsed) / 2
            self.velocity = across, down
            self.held_for += elapsed
            side += math.exp(-elapsed / SIZE_LAG) * (self.box[2] - side)
        self.box = u, v, side
        self.seen_at = time
        self.held = True

    def lose(self) -> None:
        self.held = False
        self.velocity = 0.0, 0.0

    def learn(self, colours: Colours) -> None:
        self.colours = colours if self.colours is None else self.colours.lerp(colours, LEARNING)
