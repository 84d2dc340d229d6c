"""The people of one video, and which trail each is on. All evidence is in log odds."""

from collections.abc import Sequence

import numpy as np

from rstv_lightning.tracking.identity.association import best_matches
from rstv_lightning.tracking.identity.evidence import CONVINCING, HIDING, PATIENCE, UNLIKELY, evidence, first_own_claim
from rstv_lightning.tracking.identity.ledger import MOST_WAITING, Claim
from rstv_lightning.tracking.identity.person import Acquaintance, Person
from rstv_lightning.tracking.identity.sighting import WHOLE
from rstv_lightning.tracking.identity.trail import Trail

DECISIVE = 1.5  # the odds by which a match must beat every other
WITHIN = 0.15  # box sides from a root, inside which a second body may be a part of the first
NEARBY = 0.6  # ... and from where someone was last seen, inside which they may be hidden

# Times are seconds.
STALEMATE = 3.0  # for which a body that fits several people is not called new
SLIDING = 0.07  # for which a box may be between two bodies before that shows
TOGETHER = 0.15  # apart in one picture, after which two bodies are two people
FLEETING = 0.2  # for which the most prominent body must be seen to be someone
BRIEF = 0.25  # ... and any other, clearly
UNCLEAR = 0.3  # ... with this share more of all the time that it has been seen
ABSENT = 0.3  # after which whoever was seen more briefly is forgotten

REMEMBERED = 200  # people who are out of view


class Roster:
    """`asked` are the people to find. So many `others` get the next numbers, and the rest are bystanders."""

    def __init__(self, video: int, asked: Sequence[Person], others: float) -> None:
        self.video = video
        self.asked = asked
        self.people = list(asked)
        self.numbers_left = others
        self.last_number = max((person.number or 0 for person in asked), default=0)
        self.newcomers: dict[Person, list[Claim]] = {}  # those who are not yet established, and their frames
        self.seen = 0  # established people

    def missing(self, trails: Sequence[Trail]) -> list[Person]:
        present = {trail.person for trail in trails}
        return [person for person in self.people if person not in present]

    def after_cut(self, lapse: float = 0.0) -> None:
        """Anyone may now be anywhere. Nobody was absent in the `lapse` of seconds that the video left out."""
        for known in filter(None, (person.known for person in self.people)):
            known.course = None
            known.last = known.last._replace(time=known.last.time + lapse)

    def identify(self, trails: Sequence[Trail], time: float) -> None:
        """After every trail has had its look. Those that touch someone else are decided afresh each time."""
        bodies = [trail for trail in trails if trail.presumed or trail.latest.is_clear]
        touching = {
            trail for trail in trails if any(trail.latest.is_disturbed_by(o.latest) for o in bodies if o is not trail)
        }
        contested = [trail for trail in trails if trail in touching or self.is_haunted(trail, trails)]
        for trail in contested:
            trail.doubt(time)
        if doubted := [trail for trail in trails if trail.person is None]:
            self._match(doubted, trails, touching, time)
        for trail in trails:
            if trail in doubted and trail.person not in (None, trail.former):
                trail.take_back()
            if trail.person:
                for claim in trail.open_claims if trail in contested else ():
                    claim.firm_at = claim.observation.frame.time + SLIDING
                trail.recent_claims = [one for one in trail.recent_claims + trail.open_claims if one.firm_at > time]
                self.credit(trail, trail.person, alone=trail not in touching)
            elif time - trail.doubted_since > TOGETHER:
                apart = (other.person for other in trails if not other.latest.touches(trail.latest))
                trail.strangers.update(filter(None, apart))
        self._review_newcomers({trail.former for trail in trails}, time)

    def introduce(self, trail: Trail, person: Person | None = None) -> None:
        """The trail is someone's who was not known before."""
        person = person or Person(video=self.video, number=None)
        if person not in self.people:
            self.people.append(person)
        person.known = Acquaintance.made_at(next((c.seen for c in trail.open_claims if c.seen), trail.latest))
        self.newcomers[person] = []
        trail.person = person

    def finish(self, trails: Sequence[Trail], duration: float) -> None:
        """At the video's end. In a very short one, nobody can have been seen for long."""
        for trail in trails:
            if trail.person:
                self.credit(trail, trail.person, alone=False)
        for person in list(self.newcomers):
            if person.known and (person in self.asked or person.known.clear_for >= duration / 2):
                self._establish(person)

    def _match(self, trails: list[Trail], everyone: Sequence[Trail], touching: set[Trail], time: float) -> None:
        people = [person for person in self.missing(everyone) if person.known]
        table = np.array([[evidence(trail, person, trail in touching, time) for person in people] for trail in trails])
        against_others, against_stranger = table.reshape(len(trails), len(people), 2).transpose(2, 0, 1)
        possible = against_stranger > UNLIKELY
        for row, column, margin in best_matches(np.where(possible, np.maximum(against_others - UNLIKELY, DECISIVE), 0)):
            trail = trails[row]
            overdue = time - trail.doubted_since >= PATIENCE and trail not in touching
            if margin >= DECISIVE and against_stranger[row, column] > (0 if overdue else CONVINCING):
                self._give_back(trail, people[column], [people[other] for other in possible[row].nonzero()[0]])
                possible[:, column] = False
        # Whoever is left over may be new. The most prominent is the one who is asked for, if nobody was chosen.
        for row in sorted(range(len(trails)), key=lambda row: -trails[row].prominence):
            trail = trails[row]
            unfound = next((person for person in self.asked if not person.known and person.rough_box is None), None)
            if trail.person is None and (unfound or trail.latest.is_clear):
                odds = against_stranger[row][possible[row]]
                if unfound or time - trail.doubted_since >= self._wait(trail, odds, trail in touching, everyone):
                    self.introduce(trail, unfound)

    def _wait(self, trail: Trail, odds: np.ndarray, touching: bool, trails: Sequence[Trail]) -> float:
        """Seconds before a body is called new, with these odds of being one of the missing people."""
        lost = [person.known.last for person in self.missing(trails) if person.known and person in self.asked]
        if not self.numbers_left and any(trail.doubted_since - last.time < PATIENCE for last in lost):
            return STALEMATE  # nobody needs their poses, and they may yet turn out to be whom we seek
        if trail.former or (touching and self._may_be_a_part(trail, trails)):
            return STALEMATE
        if len(odds):
            return STALEMATE if odds.max() > CONVINCING or touching else PATIENCE
        return 0

    def _may_be_a_part(self, trail: Trail, trails: Sequence[Trail]) -> bool:
        """Of someone whom it touches, or who is hidden behind them."""
        seen = trail.latest
        near = (other.person.known for other in trails if other.person and other.latest.distance(seen) < WITHIN)
        alike = any(known and known.appearance.odds(seen) > UNLIKELY for known in near)
        return alike or seen.sureness < WHOLE or self.is_haunted(trail, trails)

    def is_haunted(self, trail: Trail, trails: Sequence[Trail]) -> bool:
        """Whether someone who has just gone out of sight may be there."""
        missing = (
            person.known
            for person in self.missing(trails)
            if person.known and person.known.course and person.established
        )
        seen = trail.latest
        return any(
            seen.time - known.last.time < HIDING and (seen.distance(known.last) < NEARBY or known.continuity(seen) > 0)
            for known in missing
        )

    def _give_back(self, trail: Trail, person: Person, candidates: list[Person]) -> None:
        assert person.known is not None
        rivals = [other.known for other in (*candidates, trail.former) if other and other.known and other is not person]
        first = first_own_claim(trail, person.known, rivals, unbroken=trail.former is person)
        for claim in trail.open_claims[:first]:
            claim.settle(None)
        trail.open_claims = trail.open_claims[first:]
        trail.person = person

    def credit(self, trail: Trail, person: Person, alone: bool) -> None:
        assert person.known is not None
        for claim in trail.open_claims:
            claim.settle(person)
            if claim.seen:
                person.known.note(claim.seen, alone and claim.seen is trail.latest)
        if person in self.newcomers:
            self.newcomers[person] = [*self.newcomers[person], *trail.open_claims][-MOST_WAITING:]
        trail.open_claims = []

    def _review_newcomers(self, in_doubt: set[Person | None], time: float) -> None:
        for person, claims in list(self.newcomers.items()):
            assert person.known is not None
            chosen = person in self.asked and (person.rough_box or person.known.seen_for >= FLEETING)
            if chosen or person.known.clear_for >= BRIEF + UNCLEAR * person.known.seen_for:
                self._establish(person)
            elif time - person.known.last.time > ABSENT and person not in in_doubt:
                for claim in claims:
                    claim.settle(None)
                del self.newcomers[person]
                self._forget(person)
        if len(self.people) > REMEMBERED:
            others = {person: person.known for person in self.people if person.known and person not in self.asked}
            self._forget(min(others, key=lambda person: others[person].last.time))

    def _establish(self, person: Person) -> None:
        del self.newcomers[person]
        person.established = True
        self.seen += 1
        if person not in self.asked and self.numbers_left:
            self.numbers_left -= 1
            self.last_number += 1
            person.number = self.last_number

    def _forget(self, person: Person) -> None:
        person.known = None
        if person not in self.asked:
            self.people.remove(person)
