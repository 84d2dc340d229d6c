"""The record that tracking passes on."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.geometry.timeline import Pauses
from rstv_lightning.io.frames import Frame


class Observation(NamedTuple):
    """One person in one frame. Their consecutive observations that have a box make a tracklet."""

    video: int
    person: int
    frame: Frame
    box: Box | None  # None where they were not found
    keypoints: Float[Tensor, "J 4"] | None = None  # where a ready network has looked at this frame
    visibility: Sequence[float] = ()  # of each joint, from 0 to 1, where a trained model's tracking can tell
    given: bool = False  # whether the box comes from elsewhere than tracking
    after_pause: bool = False  # of the recording, which also ends a tracklet


def at_given_boxes(frames: Iterable[Frame], boxes: Iterable[Box | None]) -> Iterator[Observation]:
    """In place of tracking."""
    pauses = Pauses()
    for frame, box in zip(frames, boxes, strict=False):
        yield Observation(0, 0, frame, box, given=True, after_pause=pauses.before(frame.time))
