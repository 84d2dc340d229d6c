"""Which of a frame's detections is the person who is wanted."""

from collections.abc import Iterable, Iterator

import torch

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.tracking.appearance import Colours, difference, joint_colours
from rstv_lightning.tracking.detection import Follower, is_plausible


def most_prominent(rounds: Iterable[Detections], frame: Frame, tracker: Follower) -> Detections | None:
    """The largest and surest, in the first round of a search that finds anyone."""
    for found in _plausible(rounds, frame):
        return found.at(tracker.prominence(frame, found).argmax()[None])
    return None


def most_alike(
    rounds: Iterable[Detections], frame: Frame, tracker: Follower, known: Colours, within: float
) -> Detections | None:
    """The one whose colours differ least from the `known` ones, if by less than `within`."""
    best = None
    for found in _plausible(rounds, frame):
        least, row = difference(known, joint_colours(tracker, frame, found), tracker.trusted_share).min(0)
        if least < within:
            best = found.at(row[None])
            within = float(least)
    return best


def _plausible(rounds: Iterable[Detections], frame: Frame) -> Iterator[Detections]:
    for found in rounds:
        pairs = zip(found.boxes.tolist(), found.presence.tolist(), strict=True)
        if any(kept := [is_plausible(box, presence, frame) for box, presence in pairs]):
            yield found.at(torch.tensor(kept))
