"""A body that is followed from look to look, whoever's it is."""

import math
from dataclasses import dataclass, field

from rstv_lightning.motion.tracker import Detections
from rstv_lightning.tracking.identity.ledger import LONGEST_WAIT, MOST_WAITING, Claim
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.identity.sighting import Sighting
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.pursuit import Pursuit


@dataclass(eq=False)
class Trail:
    pursuit: Pursuit
    latest: Sighting
    found: Detections  # the tracker's answer in that look
    prominence: float  # when it was found
    doubted_since: float  # seconds
    clear_at: float = -math.inf  # when it was last clearly a person

    person: Person | None = None  # None while that is in doubt
    former: Person | None = None  # whose it was when the doubt crept in
    strangers: set[Person] = field(default_factory=set)  # whose it cannot be
    open_claims: list[Claim] = field(default_factory=list)  # its frames that wait for the answer
    recent_claims: list[Claim] = field(default_factory=list)  # ... and those that may still be taken back
    tracklet: object = field(default_factory=object)  # stays the same while the body moves without a break

    @property
    def presumed(self) -> Person | None:
        """Whose it is, or was before the doubt."""
        return self.person or self.former

    def move_to(self, seen: Sighting, found: Detections) -> None:
        self.pursuit.move_to(seen.box, seen.time, found)
        self.latest = seen
        self.found = found
        if seen.is_clear:
            self.clear_at = seen.time

    def claim(self, observation: Observation) -> Claim:
        time = observation.frame.time
        claim = Claim(observation, self.latest if self.latest.time == time else None, self.tracklet)
        recent = [old for old in self.open_claims[-MOST_WAITING:] if time - old.observation.frame.time <= LONGEST_WAIT]
        self.open_claims = [*recent, claim]
        return claim

    def doubt(self, time: float) -> None:
        if self.person:
            self.former = self.person
            self.person = None
            self.doubted_since = time
            self.strangers = set()

    def restart(self, time: float) -> None:
        """Nothing that it followed before says who this is."""
        self.drop_claims()
        self.person = self.former = None
        self.doubted_since = time
        self.strangers = set()
        self.tracklet = object()

    def take_back(self) -> None:
        """Its last frames beside another body, in which it may already have been sliding over."""
        for claim in self.recent_claims:
            claim.settle(None)
        self.recent_claims = []

    def drop_claims(self) -> None:
        self.take_back()
        for claim in self.open_claims:
            claim.settle(None)
        self.open_claims = []
