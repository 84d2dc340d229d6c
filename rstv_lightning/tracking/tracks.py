"""One person through one video: finding them, following them, losing them and knowing them again."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Fix, Tracker
from rstv_lightning.tracking.appearance import ALIKE, Colours, colours_at, difference
from rstv_lightning.tracking.detection import Detector, is_sure

Locator = Callable[[Frame], Box | None]  # called with each frame in turn; None where nobody is found

LOCKED = 0.5  # after a fine step smaller than this, coarse steps have nothing to add
SIZE_LAG = 0.08  # seconds over which the box's size is averaged
SMALLEST_SIDE = 8.0  # pixels
GRACE = 0.15  # seconds after a loss in which whoever is in the same place is the same person
GLANCE = 0.4  # seconds between checks that the box is still on the same person
FLEETING = 0.2  # seconds; whoever was found by searching and held more briefly may have been nobody
STILL = 20  # of 255: a picture that has changed less since a search found nobody is not searched again
LEARNING = 0.2  # the weight of each glance in what they are known to look like


class Track:
    """A `Locator` for the person in a rough box (left, top, width, height), or else the most prominent one."""

    def __init__(self, tracker: Tracker, detector: Detector, rough_box: Sequence[float] | None) -> None:
        self.tracker, self.detector, self.rough_box = tracker, detector, rough_box
        self.box: Box | None = None  # where they were last seen
        self.colours: Colours | None = None
        self.empty: np.ndarray | None = None  # the last picture that was searched in vain, small
        self.held, self.held_for, self.velocity = False, 0.0, (0.0, 0.0)  # seconds in all, and pixels a second
        self.seen = self.searched = self.glanced = -math.inf  # seconds
        self.lost = math.inf  # when the present search began

    @torch.inference_mode()
    def __call__(self, frame: Frame) -> Box | None:
        fix = self._follow(frame, self.box) if self.held and self.box else self._find(frame)
        if fix is None or not _plausible(fix, frame):
            self.held, self.velocity = False, (0.0, 0.0)
            return None
        u, v, side = fix.box
        if self.held and self.box:
            elapsed, (across, down) = frame.time - self.seen, self.velocity
            self.velocity = (across + (u - self.box[0]) / elapsed) / 2, (down + (v - self.box[1]) / elapsed) / 2
            self.held_for += elapsed
            side += math.exp(-elapsed / SIZE_LAG) * (self.box[2] - side)
        self.box, self.seen, self.held = (u, v, side), frame.time, True
        if frame.time - self.glanced >= GLANCE and (elsewhere := self._glance(frame, fix)):
            self.box, self.held, self.velocity = elsewhere.box, False, (0.0, 0.0)
            return None  # so that no window holds two people
        return self.box

    def _follow(self, frame: Frame, last: Box) -> Fix:
        if self.tracker.skip_coarse:
            elapsed = frame.time - self.seen
            expected = last[0] + elapsed * self.velocity[0], last[1] + elapsed * self.velocity[1], last[2]
            fix = self.tracker.step("fine", frame, expected)
            if fix.presence > 0 and fix.last_step < LOCKED:
                return fix
        return self.tracker.align(frame, last)

    def _find(self, frame: Frame) -> Fix | None:
        if self.box is None and self.rough_box is not None:
            return self.tracker.acquire(frame, self.rough_box)
        if self.box is not None:
            fix = self.tracker.align(frame, self.box)
            if frame.time - self.seen <= GRACE or (is_sure(fix) and self._difference(frame, fix) < ALIKE):
                return fix
        if self.rough_box is None and self.held_for < FLEETING:
            self.colours = None
        self.lost = max(self.seen, min(self.lost, frame.time))
        if frame.time - self.searched < min(self.detector.interval, (frame.time - self.lost) / 2):  # often at first
            return None
        self.searched, glimpse = frame.time, frame.reduced(1 + max(frame.size) // 128).astype(np.int16)
        if self.empty is not None and self.empty.shape == glimpse.shape and np.abs(glimpse - self.empty).max() < STILL:
            return None
        found = self._search(frame)
        self.empty = None if found else glimpse
        return found

    def _search(self, frame: Frame, within: float = ALIKE) -> Fix | None:
        """The known person or, if none is known yet, the largest that the networks are sure of."""
        rounds = ([fix for fix in found if _plausible(fix, frame)] for found in self.detector(self.tracker, frame))
        if self.colours is None:
            return max(next(filter(None, rounds), []), key=lambda fix: fix.box[2] * fix.presence, default=None)
        scored = ((self._difference(frame, fix), fix) for fixes in rounds for fix in fixes)
        unlike, fix = min(scored, key=lambda pair: pair[0], default=(math.inf, None))
        return fix if unlike < within else None

    def _glance(self, frame: Frame, fix: Fix) -> Fix | None:
        """Learn how the person looks. If the box has slipped onto someone else, return where the right one is."""
        colours, self.glanced = colours_at(self.tracker, frame, fix.box), frame.time
        if self.colours is None or (unlike := difference(self.colours, colours)) < ALIKE:
            self.colours = colours if self.colours is None else self.colours.lerp(colours, LEARNING)
            return None
        other = self._search(frame, min(unlike / 2, 1.5 * ALIKE))
        if other and math.dist(other.box[:2], fix.box[:2]) > 0.2 * fix.box[2]:
            return other
        self.colours = self.colours.lerp(colours, LEARNING)  # nobody fits better, so they have turned or the light has
        return None

    def _difference(self, frame: Frame, fix: Fix) -> float:
        return 0.0 if self.colours is None else difference(self.colours, colours_at(self.tracker, frame, fix.box))


def _plausible(fix: Fix, frame: Frame) -> bool:
    (u, v, side), (width, height) = fix.box, frame.size
    near = -side / 4 < u < width + side / 4 and -side / 4 < v < height + side / 4
    return fix.presence > 0 and near and SMALLEST_SIDE < side < 8 * max(width, height)
