"""A tracker's answers, as sightings and observations."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float

from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.ready.skeleton import SKELETON
from rstv_lightning.tracking.finding.detection import Follower, plausible_box
from rstv_lightning.tracking.identity.sighting import Sighting, outline_of, part_colours, parts_along_bones, pixels_at
from rstv_lightning.tracking.identity.trail import Trail
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.pose_tracker import PARTS, PoseTracker
from rstv_lightning.tracking.pursuit import Pursuit, ReadyPursuit

GUESSED = (0.04, 0.12)  # expected errors in box sides, from which a part begins to count as hidden, and is so
HIDDEN = 0.05  # what it then still counts for
OTHER_COLOUR = 0.3  # the distance in RGB at which a joint is as likely hidden as not
CHECK_INTERVAL = 0.4  # seconds between checks of that
LEARNING = 0.2  # the weight of each check in the colours that joints are known to have


class Body(NamedTuple):
    seen: Sighting
    found: Detections  # of one row


class _Check(NamedTuple):
    time: float
    colours: Float[np.ndarray, "J 3"]  # that the joints are known to have
    visibility: list[float]


class Eyes:
    """For the shift CNNs."""

    pursuit_class = Pursuit
    flesh = 0.2  # box sides around the joints, within which someone else disturbs them

    def __init__(self, tracker: Follower, skeleton: Skeleton) -> None:
        self.tracker = tracker
        self.parts = parts_along_bones(skeleton)
        self.root = skeleton.root
        self.checks: WeakKeyDictionary[Trail, _Check] = WeakKeyDictionary()

    def body(self, frame: Frame, found: Detections, light: float) -> Body | None:
        """For one row, unless nobody is in it. `light` is that of `Cuts`."""
        if not (box := plausible_box(found, frame)):
            return None
        side = box[2]
        view, points, errors = self.tracker.joints(found)
        places = self.parts @ points
        colours = part_colours(pixels_at(found.patches.numpy()[0], view, places), light)
        shown = np.ones(len(places))
        if errors is not None:
            shown = np.interp((self.parts @ errors).mean((1, 2)) / side, GUESSED, (1, HIDDEN))
        outline = outline_of(points, self.flesh * side)
        if outline[0] < 0 or outline[1] < 0 or outline[2] > frame.size[0] or outline[3] > frame.size[1]:
            shown = shown * np.maximum(((places >= 0) & (places < frame.size)).all(-1).mean((1, 2)), HIDDEN)
        return Body(Sighting(frame.time, box, float(found.presence), places, colours, shown, outline), found)

    def bodies(self, frame: Frame, found: Detections, light: float) -> Iterator[Body]:
        return filter(None, (self.body(frame, row, light) for row in found.rows()))

    def observation(self, trail: Trail, frame: Frame) -> Observation:
        """Of nobody in particular."""
        check = self.checks.get(trail)
        if check is None or frame.time - check.time >= CHECK_INTERVAL or trail.pursuit.jolts.just_now:
            check = self.checks[trail] = self._checked(trail.found, frame.time, check)
        return Observation(0, 0, frame, trail.pursuit.box, visibility=check.visibility)

    def _checked(self, found: Detections, time: float, last: _Check | None) -> _Check:
        """A joint that no longer has its colour is hidden, or misplaced."""
        view, points, _ = self.tracker.joints(found)
        colours = pixels_at(found.patches.numpy()[0], view, points) / 255
        known = last.colours if last else colours
        visibility = 1 / (1 + (np.linalg.norm(known - colours, axis=-1) / OTHER_COLOUR) ** 4)
        visibility[self.root] = visibility.max()  # all joints place it, and it often lies between two garments
        return _Check(time, known + LEARNING * (colours - known), visibility.tolist())


class ReadyEyes(Eyes):
    """For a ready pose network."""

    tracker: PoseTracker
    pursuit_class = ReadyPursuit
    flesh = 0.04

    def __init__(self, tracker: PoseTracker) -> None:
        super().__init__(tracker, SKELETON)
        self.parts = PARTS

    def observation(self, trail: Trail, frame: Frame) -> Observation:
        looked = trail.latest.time == frame.time
        return Observation(0, 0, frame, trail.pursuit.box, trail.found.landmarks[0] if looked else None)
