"""When a picture is searched for people, and for whom. A search costs more than following someone for a frame."""

import math
from collections.abc import Sequence

from rstv_lightning.errors import MAX_PEOPLE
from rstv_lightning.io.frames import Frame
from rstv_lightning.tracking.cuts import Cells, brightness, stirs
from rstv_lightning.tracking.finding.detection import Detector, Search, SearchSchedule
from rstv_lightning.tracking.identity.evidence import HIDING
from rstv_lightning.tracking.identity.roster import Roster
from rstv_lightning.tracking.identity.sighting import FAR_BEHIND, Sighting
from rstv_lightning.tracking.identity.trail import Trail

# Times are seconds.
CENSUS_INTERVAL = 1.5  # between searches for people of any size, and in any place
THING_MEMORY = 3.0  # for which something that only resembled a person is passed over

NEAR = 1.2  # box sides from someone who is asked for, within which a bystander is followed
STRIDE = 0.3  # ... and by which they must move, for a still picture to be searched again
BYSTANDERS = 8  # at most


class Lookout:
    def __init__(self, roster: Roster, everyone: bool) -> None:
        self.roster = roster
        self.everyone = everyone
        self.schedule = SearchSchedule()  # for those who are asked for
        self.watched_at = -math.inf
        self.counted_at = -math.inf
        self.watched: tuple[Cells, list[Sighting]] | None = None  # that picture, and those who were followed in it
        self.things: list[Sighting] = []

    def is_near(self, seen: Sighting) -> bool:
        """Whether a body matters to someone who is asked for."""
        lasts = (person.known.last for person in self.roster.asked if person.known)
        return any(last.distance(seen) < NEAR + 0.2 and seen.box[2] > FAR_BEHIND * last.box[2] for last in lasts)

    def start_afresh(self) -> None:
        self.counted_at = -math.inf
        self.things = []

    def due(self, detector: Detector, frame: Frame, trails: Sequence[Trail], alarmed: bool) -> Search | None:
        """`alarmed` is after a cut, a loss or a new doubt."""
        self.things = [thing for thing in self.things if frame.time - thing.time < THING_MEMORY]
        followed = {trail.presumed for trail in trails}
        missing = [person for person in self.roster.asked if person not in followed]
        passed_over = [trail.latest.box for trail in trails]
        most = MAX_PEOPLE + 1 if self.everyone else BYSTANDERS
        if any(person.known or not person.rough_box for person in missing):
            last_seen = max((person.known.last.time for person in missing if person.known), default=-math.inf)
            if alarmed or self.schedule.is_due(frame, last_seen, detector.interval):
                self.watched_at = self.counted_at = frame.time
                return Search(passed_over, most, urgent=True)
        interval = detector.interval if self.everyone else detector.watch_interval
        if not alarmed and frame.time - self.watched_at < interval / (2 if self._someone_hides(trails, frame) else 1):
            return None
        self.watched_at = frame.time
        passed_over += [thing.box for thing in self.things]
        census = frame.time - self.counted_at >= CENSUS_INTERVAL
        if census:
            self.counted_at = frame.time
        if self.everyone:
            changed = self._has_changed(frame, [trail.latest for trail in trails])
            worthwhile = changed or census or alarmed or self._someone_hides(trails, frame)
            return Search(passed_over, most, thorough=census) if worthwhile else None
        asked = [trail.latest for trail in trails if trail.presumed in self.roster.asked]
        if missing or not asked or not (self._has_changed(frame, asked) or alarmed):
            return None
        # People are counted only for a user who has not chosen one.
        anywhere = census and not all(person.rough_box for person in self.roster.asked)
        least_side = FAR_BEHIND * min(seen.box[2] for seen in asked)
        around = [] if anywhere else [seen.box for seen in asked]
        return Search(passed_over, most, thorough=False, least_side=least_side, around=around, reach=NEAR)

    def _someone_hides(self, trails: Sequence[Trail], frame: Frame) -> bool:
        lost = (person.known.last for person in self.roster.missing(trails) if person.known and person.established)
        return any(frame.time - last.time < HIDING and (self.everyone or self.is_near(last)) for last in lost)

    def _has_changed(self, frame: Frame, followed: list[Sighting]) -> bool:
        """Whether anything but these bodies has moved since the last search, or they have gone some way."""
        cells = brightness(frame)
        if self.watched and len(self.watched[1]) == len(followed):
            before, then = self.watched
            strode = any(old.distance(new) > STRIDE for old, new in zip(then, followed, strict=True))
            if not strode and not stirs(before, cells, frame.size, [seen.outline for seen in then + followed]):
                return False
        self.watched = cells, followed
        return True
