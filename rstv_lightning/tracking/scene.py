"""The bodies in one video: keeping each on one trail, and finding those that are on none."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import MAX_PEOPLE, InputError
from rstv_lightning.geometry.boxes import Box
from rstv_lightning.geometry.timeline import Pauses
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.tracking.cuts import Cuts
from rstv_lightning.tracking.detection import Detector, Search, SearchSchedule, is_sure
from rstv_lightning.tracking.eyes import Body, Eyes
from rstv_lightning.tracking.identity.appearance import is_sudden
from rstv_lightning.tracking.identity.ledger import Claim, Ledger
from rstv_lightning.tracking.identity.roster import HIDING, Roster
from rstv_lightning.tracking.identity.sighting import Sighting
from rstv_lightning.tracking.identity.trail import Trail
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.person import Person
from rstv_lightning.tracking.pursuit import Pursuit

# Times are seconds.
GRACE = 0.15  # after a loss, in which a faint sign of someone in the same place is enough
COASTING = 1.5  # ... and in which they are looked for along their course
FAINT = 0.5  # for which a body is followed that is neither clear nor anyone's
CENSUS_INTERVAL = 2.0  # between searches for people of any size and in any place

NEAR = 1.2  # box sides from someone who is asked for, within which a bystander is followed
SMALLER = 0.5  # ... unless they are this much smaller, and cannot be mistaken
BEHIND = 0.1  # box sides from a body, within which another is hidden
BESIDE = 0.2  # ... and at which it comes into view
BYSTANDERS = 8  # at most
GOOD_FIT = 0.5  # of a person's outline to a rough box, from which nobody else can fit better


class Scene:
    """`asked` and `others` are those of `Roster`."""

    def __init__(self, eyes: Eyes, detector: Detector, video: int, asked: Sequence[Person], others: float) -> None:
        self.eyes = eyes
        self.detector = detector
        self.video = video
        self.asked = asked
        self.others = others
        self.roster = Roster(video, asked, others)
        self.ledger = Ledger(video, asked, others > 0)
        self.trails: list[Trail] = []
        self.cuts = Cuts()
        self.pauses = Pauses()
        self.searches = SearchSchedule(self.detector.interval)
        self.watched_at = -math.inf  # when the picture was last searched
        self.counted_at = -math.inf  # ... and for people of any size
        self.last_frames: dict[Person, Frame] = {}  # in which those who are asked for were seen
        self.most_at_once = 0
        self.way = 1
        self.start = math.inf
        self.time = -math.inf

    @property
    def people_seen(self) -> int:
        return max(self.most_at_once, self.roster.seen)

    def pursuits(self) -> dict[Trail, Pursuit]:
        """The boxes for the tracker to follow into the next frame."""
        return {trail: trail.pursuit for trail in self.trails}

    def pass_over(self, frame: Frame, trusted: bool = False) -> None:
        """Nothing asks who is in this frame. Unless it is `trusted`, it waits for the next look to bear it out."""
        paused = self.pauses.before(frame.time)
        self.ledger.add(frame, [self._claim(trail, frame) for trail in self.trails], paused)
        for trail in self.trails:
            if trusted and trail.person:
                self.roster.credit(trail, trail.person, alone=True)

    def look(self, frame: Frame, followed: Mapping[Trail, Detections]) -> None:
        """`followed` is the tracker's answer for each trail."""
        self.start = min(self.start, frame.time)
        self.time = frame.time
        paused = self.pauses.before(frame.time)
        cut = self.cuts.is_cut(frame) and not any(self._goes_on(t, frame, followed[t]) for t in self.trails)
        if cut:
            self.roster.after_cut()
        if alarmed := cut or paused:
            self.counted_at = -math.inf
            for trail in list(self.trails):
                self._end(trail)
        for trail in list(self.trails):
            alarmed |= self._move(trail, frame, followed[trail])
        self._merge_duplicates()
        for person in self.roster.missing(self.trails):
            self._look_for(person, frame)
        claims = [self._claim(trail, frame) for trail in self.trails]
        identified = False
        for fresh in self._search(frame, alarmed):
            claims += [self._claim(trail, frame) for trail in fresh]
            self.roster.identify(self.trails, frame.time)
            identified = True
        if not identified:
            self.roster.identify(self.trails, frame.time)
        self.ledger.add(frame, claims, paused)
        self.last_frames |= {
            trail.person: frame for trail in self.trails if trail.person in self.asked and trail.person
        }
        self._limit_trails(frame)

    def finish(self) -> None:
        self.roster.finish(self.trails, self.time - self.start)

    def _claim(self, trail: Trail, frame: Frame) -> Claim:
        return trail.claim(self._observation(trail, frame))

    def _observation(self, trail: Trail, frame: Frame) -> Observation:
        return self.eyes.observation(trail, frame)

    def _goes_on(self, trail: Trail, frame: Frame, found: Detections) -> bool:
        """Whether a body is as it was, so that what changed the picture was no cut."""
        body = self.eyes.body(frame, found, self.cuts.light)
        return bool(body and body.seen.has_pose_of(trail.latest) and not is_sudden(trail.latest, body.seen))

    def _move(self, trail: Trail, frame: Frame, found: Detections) -> bool:
        """Whether someone has been lost, or a doubt has arisen that it is on the same body."""
        body = self.eyes.body(frame, found, self.cuts.light)
        if body is None:
            self._end(trail)
            return trail.person is not None and trail.person.established
        doubtful = self.roster.check(trail, body.seen, self._is_jolted(trail, frame, found))
        trail.move_to(*body)
        return doubtful

    def _is_jolted(self, trail: Trail, frame: Frame, found: Detections) -> bool:
        return trail.pursuit.jolts.is_jolt(found.patches[0], frame.time)

    def _end(self, trail: Trail) -> None:
        trail.drop_claims()
        self.trails.remove(trail)

    def _merge_duplicates(self) -> None:
        """Of two trails on one body, the one that has jumped there ends, or else the newer."""
        for older, newer in combinations(self.trails, 2):
            if older.latest.is_same_body(newer.latest) and older in self.trails and newer in self.trails:
                self._end(min(newer, older, key=self._fit))

    def _fit(self, trail: Trail) -> float:
        person = trail.person or trail.former
        if person is None or person.known is None or not person.established:
            return -math.inf
        return person.known.appearance.odds(trail.latest) + person.known.continuity(trail.latest)

    def _begin(self, frame: Frame, body: Body) -> Trail | None:
        """A trail for a body that has none."""
        for other in (trail.latest for trail in self.trails):
            if other.is_same_body(body.seen) or (
                other.distance(body.seen) < BEHIND and not is_sudden(other, body.seen)
            ):
                return None
        prominence = float(self.eyes.tracker.prominence(frame, body.found))
        trail = Trail(self.eyes.pursuit_class(body.seen.box, frame.time), *body, prominence, frame.time)
        trail.move_to(*body)
        trail.strangers = {person for person in self.last_frames if self._stood_apart(person, body)}
        self.trails.append(trail)
        return trail

    def _stood_apart(self, person: Person, body: Body) -> bool:
        """Whether this body was already there, away from someone who has just been lost. It may be dressed alike."""
        known = person.known
        if known is None or known.course is None or not 0 < body.seen.time - known.last.time < COASTING:
            return False
        if known.last.distance(body.seen) < NEAR / 2:
            return False
        earlier = self.last_frames[person]
        found = self.eyes.tracker.align([earlier], body.found.boxes)
        then = self.eyes.body(earlier, found, self.cuts.light) if is_sure(found) else None
        return bool(then and not then.seen.touches(known.last) and not is_sudden(then.seen, body.seen))

    def _look_for(self, person: Person, frame: Frame) -> None:
        """In their rough box, along their course, or where they were last seen."""
        known = person.known
        if known is None:
            if person.rough_box:
                self._look_in_rough_box(person, frame)
            return
        absence = frame.time - known.last.time
        if any(trail.former is person and trail.person is None for trail in self.trails):
            return
        last = torch.tensor([known.last.box], dtype=torch.float64)
        if absence <= COASTING and known.course and (self.others or person in self.asked or self._is_near(known.last)):
            found = self.eyes.tracker.align(
                [frame], last.new_tensor([self._in_the_open(known.course.expected(frame.time))])
            )
        elif person in self.asked:
            found = self.eyes.tracker.align([frame], last)
        else:
            return
        if (absence <= GRACE or is_sure(found)) and (body := self.eyes.body(frame, found, self.cuts.light)):
            self._begin(frame, body)

    def _in_the_open(self, box: Box) -> Box:
        """A box that would only find whoever stands in front is moved to one side of them, and next time to the other."""
        u, v, side = box
        for trail in self.trails:
            across, down, own_side = trail.latest.box
            if abs(u - across) < BEHIND * own_side and abs(v - down) < 2 * BEHIND * own_side:
                self.way = -self.way
                return across + self.way * BESIDE * own_side, v, side
        return box

    def _look_in_rough_box(self, person: Person, frame: Frame) -> None:
        found = self._in_rough_box(frame, torch.tensor([person.rough_box], dtype=torch.float64))
        if found and (body := self.eyes.body(frame, found, self.cuts.light)):
            for trail in [trail for trail in self.trails if trail.latest.is_same_body(body.seen)]:
                self._end(trail)
            if begun := self._begin(frame, body):
                self.roster.introduce(begun, person)

    def _in_rough_box(self, frame: Frame, rough_box: Float[Tensor, "1 4"]) -> Detections | None:
        """The detector helps where the box is loose, or holds several people."""
        tracker = self.eyes.tracker
        best = tracker.acquire(frame, rough_box)
        best_fit = float(tracker.box_fit(best, frame, rough_box))
        if best_fit < GOOD_FIT and self.searches.is_due(frame, -math.inf):
            for found in self.detector(tracker, frame, Search()):
                for one in found.rows():
                    if (fit := float(tracker.box_fit(one, frame, rough_box))) > best_fit:
                        best, best_fit = one, fit
        return best if best_fit > 0 else None

    def _search(self, frame: Frame, alarmed: bool) -> Iterator[list[Trail]]:
        """The new trails from each round of a search, if one is due."""
        followed = {trail.person or trail.former for trail in self.trails}
        missing = [person for person in self.asked if person not in followed]
        sought = [person for person in missing if person.known or not person.rough_box]
        last_seen = max((person.known.last.time for person in sought if person.known), default=-math.inf)
        urgent = bool(sought) and (alarmed or self.searches.is_due(frame, last_seen))
        census = frame.time - self.counted_at >= CENSUS_INTERVAL / (2 if self.others else 1)
        census = census and (self.others > 0 or not all(person.rough_box for person in self.asked))
        interval = self.detector.interval if self.others else self.detector.watch_interval
        lost = [person.known.last for person in self.roster.missing(self.trails) if person.known and person.established]
        if any(frame.time - last.time < HIDING and (self.others or self._is_near(last)) for last in lost):
            interval /= 2
        if not urgent and (
            ((missing or not self.asked) and not self.others)
            or not (alarmed or frame.time - self.watched_at >= interval)
        ):
            return
        self.watched_at = frame.time
        self.counted_at = frame.time if census else self.counted_at
        known = [trail.latest.box for trail in self.trails]
        search = Search(known, most=MAX_PEOPLE + 1 if self.others else BYSTANDERS, thorough=urgent or census)
        if not (urgent or self.others):
            centres = [trail.pursuit.box for trail in self.trails if (trail.person or trail.former) in self.asked]
            least_side = SMALLER * min(side for *_, side in centres)
            search = Search(known, BYSTANDERS, False, least_side, () if census else centres, NEAR)
        for found in self.detector(self.eyes.tracker, frame, search):
            yield list(
                filter(None, [self._begin(frame, body) for body in self.eyes.bodies(frame, found, self.cuts.light)])
            )
            self.most_at_once = max(self.most_at_once, sum(trail.latest.is_clear for trail in self.trails))
            if not self.others and not set(sought) & set(self.roster.missing(self.trails)):
                break
        if urgent:
            self.searches.note(frame, found=len(self.trails) > len(known))

    def _is_near(self, seen: Sighting) -> bool:
        """To someone who is asked for."""
        lasts = [person.known.last for person in self.asked if person.known]
        return any(last.distance(seen) < NEAR + 0.2 and seen.box[2] > SMALLER * last.box[2] for last in lasts)

    def _limit_trails(self, frame: Frame) -> None:
        for trail in list(self.trails):
            if not (trail.person or trail.former) and frame.time - max(trail.doubted_since, trail.clear_at) > FAINT:
                self._end(trail)
        if self.others:
            if len(self.trails) > MAX_PEOPLE:
                raise InputError(
                    f"more than {MAX_PEOPLE} people are in view at {frame.time:g} s, which is the limit; "
                    "crop the video, or follow one of them with a box"
                )
            return
        bystanders = [trail for trail in self.trails if trail.person not in self.asked]
        if bystanders and not set(self.asked) & set(self.roster.missing(self.trails)):
            for trail in bystanders:
                if not self._is_near(trail.latest):
                    self._end(trail)
        for trail in sorted(set(bystanders) & set(self.trails), key=lambda trail: -trail.prominence)[BYSTANDERS:]:
            self._end(trail)
