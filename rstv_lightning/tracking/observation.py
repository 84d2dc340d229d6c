"""The record that tracking passes on."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.io.frames import Frame


class Observation(NamedTuple):
    """One person in one frame. Their consecutive observations that have a box make a tracklet."""

    video: int
    person: int
    frame: Frame
    box: Box | None  # None where they were not found


def at_given_boxes(frames: Iterable[Frame], boxes: Iterable[Box | None]) -> Iterator[Observation]:
    """In place of tracking."""
    return (Observation(0, 0, frame, box) for frame, box in zip(frames, boxes, strict=False))
