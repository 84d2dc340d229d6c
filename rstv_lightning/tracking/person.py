"""What is known of one person who is being followed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.io.frames import Frame
from rstv_lightning.tracking.appearance import Colours
from rstv_lightning.tracking.observation import Observation

SIZE_LAG = 0.08  # seconds over which the box's size is averaged
LEARNING = 0.2  # the weight of each identity check in what they are known to look like


@dataclass
class RecentMean:
    """A weighted geometric mean that forgets over time."""

    log_mean: float = 0.0
    weight: float = 0.0
    time: float = -math.inf

    def add(self, value: float, time: float, weight: float, lag: float) -> float:
        self.weight = weight + self.weight * math.exp((self.time - time) / lag)
        self.log_mean += weight / self.weight * (math.log(value) - self.log_mean)
        self.time = time
        return math.exp(self.log_mean)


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
    patch_colours: Sequence[Sequence[float]] = ()  # in the last frame
    checked_at: float = -math.inf  # when their identity last was
    visibility: Sequence[float] = ()  # of each joint at that time, from 0 to 1
    confirmable: bool = True  # False for a chosen subject whom the ready network does not take for a person

    # Under a ready model:
    keypoints: Float[Tensor, "J 4"] | None = None
    size: RecentMean = field(default_factory=RecentMean)

    @property
    def has_only_rough_box(self) -> bool:
        """Whether they were pointed out, and have not been found yet."""
        return self.box is None and self.rough_box is not None

    def expected_box(self, time: float) -> Box:
        assert self.box is not None
        u, v, side = self.box
        elapsed = time - self.seen_at
        return u + elapsed * self.velocity[0], v + elapsed * self.velocity[1], side

    def smoothed_side(self, side: float, time: float) -> float:
        if not (self.held and self.box):
            return side
        return side + math.exp((self.seen_at - time) / SIZE_LAG) * (self.box[2] - side)

    def move_to(self, box: Box, time: float) -> None:
        if self.held and self.box:
            elapsed = time - self.seen_at
            across = (self.velocity[0] + (box[0] - self.box[0]) / elapsed) / 2
            down = (self.velocity[1] + (box[1] - self.box[1]) / elapsed) / 2
            self.velocity = across, down
            self.held_for += elapsed
        else:
            self.velocity = 0.0, 0.0
        self.box = box
        self.seen_at = time
        self.held = True

    def lose(self) -> None:
        self.held = False
        self.size = RecentMean()

    def learn(self, colours: Colours) -> None:
        self.colours = colours if self.colours is None else self.colours.lerp(colours, LEARNING)

    def observation(self, frame: Frame) -> Observation:
        if not self.held:
            return Observation(self.video, self.number, frame, None)
        keypoints = self.keypoints if self.seen_at == frame.time else None
        return Observation(self.video, self.number, frame, self.box, keypoints, self.visibility)
