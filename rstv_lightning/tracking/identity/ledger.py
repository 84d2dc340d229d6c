"""Frames wait here while it is in doubt who is in them, so that no window or filter ever takes in the wrong person."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rstv_lightning.io.frames import Frame
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.identity.sighting import Sighting
from rstv_lightning.tracking.observation import Observation

LONGEST_WAIT = 1.5  # seconds
MOST_WAITING = 128  # frames, whose pictures are kept meanwhile


@dataclass(eq=False)
class Claim:
    """A body in one frame."""

    observation: Observation  # of nobody in particular
    seen: Sighting | None  # None between two looks
    tracklet: object
    person: Person | None = None
    decided: bool = False
    firm_at: float = -math.inf  # seconds; until then it may be taken back

    def settle(self, person: Person | None) -> None:
        self.person = person
        self.decided = True

    @property
    def owner(self) -> Person | None:
        return self.person if self.person and self.person.established else None

    @property
    def is_open(self) -> bool:
        return not self.decided or self.owner is not self.person


class _Page(NamedTuple):
    frame: Frame
    claims: list[Claim]
    after_pause: bool


class Ledger:
    """Each of the `asked` people gets an observation of every frame. With `others`, so do those in it or just gone."""

    def __init__(self, video: int, asked: Sequence[Person], others: bool) -> None:
        self.video = video
        self.asked = asked
        self.others = others
        self.pages: deque[_Page] = deque()
        self.tracklets: dict[int, object] = {}  # of those in the last frame that was given out

    def add(self, frame: Frame, claims: list[Claim], after_pause: bool) -> None:
        self.pages.append(_Page(frame, claims, after_pause))

    def settled(self, ended: bool = False) -> Iterator[tuple[Frame, list[Observation]]]:
        """The frames that need wait no longer, in order."""
        while self.pages:
            waited = self.pages[-1].frame.time - self.pages[0].frame.time
            if not ended and waited < LONGEST_WAIT and len(self.pages) < MOST_WAITING and self._waits(self.pages[0]):
                return
            page = self.pages.popleft()
            yield page.frame, self._observations(page)

    def _waits(self, page: _Page) -> bool:
        now = self.pages[-1].frame.time
        if any(claim.firm_at > now and claim.person and claim.person.number is not None for claim in page.claims):
            return True
        if not self.others:
            owners = [claim.owner for claim in page.claims]
            if all(person in owners for person in self.asked):
                return False
        return any(claim.is_open for claim in page.claims)

    def _observations(self, page: _Page) -> list[Observation]:
        """An untracked frame parts two tracklets of one person, unless a pause does."""
        owned = {owner.number: claim for claim in page.claims if (owner := claim.owner) and owner.number is not None}
        before = self.tracklets
        self.tracklets = {
            n: claim.tracklet
            for n, claim in owned.items()
            if page.after_pause or before.get(n, claim.tracklet) is claim.tracklet
        }
        asked = (person.number for person in self.asked if person.number is not None)
        return [
            owned[number].observation._replace(video=self.video, person=number, after_pause=page.after_pause)
            if number in self.tracklets
            else Observation(self.video, number, page.frame, None)
            for number in sorted({*asked, *before, *self.tracklets})
        ]
