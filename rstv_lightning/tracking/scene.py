"""The bodies in one video: keeping each on one trail, and finding those that are on none."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import MAX_PEOPLE, InputError
from rstv_lightning.geometry.boxes import Box
from rstv_lightning.geometry.timeline import Pauses
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.tracking.cuts import Cuts
from rstv_lightning.tracking.eyes import Body, Eyes
from rstv_lightning.tracking.finding.detection import Detector, Search, is_sure
from rstv_lightning.tracking.finding.lookout import BYSTANDERS, Lookout
from rstv_lightning.tracking.identity.appearance import is_sudden
from rstv_lightning.tracking.identity.evidence import check
from rstv_lightning.tracking.identity.ledger import Claim, Ledger
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.identity.roster import Roster
from rstv_lightning.tracking.identity.trail import Trail
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.pursuit import Pursuit

# Times are seconds.
GRACE = 0.15  # after a loss, in which a faint sign of someone in the same place is enough
COASTING = 1.5  # ... and in which they are looked for along their course
IDLE_INTERVAL = 0.3  # between looks at a bystander who is well clear
FAINT = 0.5  # for which a body is followed that is neither clear nor anyone's

IDLE_DISTANCE = 0.65  # box sides from which a bystander is well clear
IDLE_SIZE = 0.65  # ... and the share of the size below which they are too
BEHIND = 0.1  # box sides from a body, within which another is hidden
BESIDE = 0.2  # ... and at which it comes into view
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
        self.lookout = Lookout(self.roster, others > 0)
        self.last_frames: dict[Person, Frame] = {}  # in which those who are asked for were seen
        self.most_at_once = 0
        self.way = 1  # the side of a body on which whoever hides behind it was last looked for
        self.start = math.inf
        self.time = -math.inf  # of the last look

    @property
    def people_seen(self) -> int:
        return max(self.most_at_once, self.roster.seen)

    def pursuits(self, time: float) -> dict[Trail, Pursuit]:
        """The boxes for the tracker to follow into the frame at this time."""
        due = (trail for trail in self.trails if not self.is_idle(trail) or time - trail.latest.time >= IDLE_INTERVAL)
        return {trail: trail.pursuit for trail in due}

    def is_idle(self, trail: Trail) -> bool:
        """Whether it is a bystander's who is well clear of those asked for, and needs only a look now and then."""
        if not self._is_bystander(trail) or trail.pursuit.velocity == (0, 0):
            return False
        seen = trail.latest
        lasts = (person.known.last for person in self.asked if person.known)
        return all(last.distance(seen) > IDLE_DISTANCE or seen.box[2] < IDLE_SIZE * last.box[2] for last in lasts)

    def _is_bystander(self, trail: Trail) -> bool:
        return not self.others and trail.person is not None and trail.person not in self.asked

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
        lapse, self.time = frame.time - self.time, frame.time
        paused = self.pauses.before(frame.time)
        cut = self.cuts.is_cut(frame) and not any(self._goes_on(t, frame, found) for t, found in followed.items())
        if paused and lapse > COASTING:
            self.roster.after_cut(lapse - COASTING)
        elif cut:
            self.roster.after_cut()
        if alarmed := cut or paused:
            self.lookout.start_afresh()
            for trail in list(self.trails):
                self._end(trail)
        for trail in [trail for trail in self.trails if trail in followed]:
            alarmed |= self._move(trail, frame, followed[trail])
        self._merge_duplicates()
        for person in self.roster.missing(self.trails):
            self._look_for(person, frame)
        claims: dict[Trail, Claim] = {}
        for _ in self._search(frame, alarmed):
            claims |= {trail: self._claim(trail, frame) for trail in self.trails if trail not in claims}
            self.roster.identify(self.trails, frame.time)
        self.ledger.add(frame, list(claims.values()), paused)
        missing = self.roster.missing(self.trails)
        self.last_frames |= {person: frame for person in self.asked if person not in missing}
        self._end_needless_trails(frame.time)
        self._limit_trails(frame.time)

    def finish(self) -> None:
        self.roster.finish(self.trails, self.time - self.start)

    def _claim(self, trail: Trail, frame: Frame) -> Claim:
        return trail.claim(self._observation(trail, frame))

    def _observation(self, trail: Trail, frame: Frame) -> Observation:
        return self.eyes.observation(trail, frame)

    def _goes_on(self, trail: Trail, frame: Frame, found: Detections) -> bool:
        """Whether a body is as it was, so that what changed the picture was no cut."""
        body = self.eyes.body(frame, found, self.cuts.light)
        known = trail.person and trail.person.known
        return bool(body and known and body.seen.has_pose_of(trail.latest) and known.appearance.odds(body.seen) > 0)

    def _move(self, trail: Trail, frame: Frame, found: Detections) -> bool:
        """Whether someone has been lost, or a doubt has arisen that it is on the same body."""
        body = self.eyes.body(frame, found, self.cuts.light)
        if body is None:
            self._end(trail)
            return trail.person is not None and trail.person.established
        doubtful = check(trail, body.seen, self._is_jolted(trail, frame, found))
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
        person = trail.presumed
        if person is None or person.known is None or not person.established:
            return -math.inf
        return person.known.odds(trail.latest)

    def _begin(self, frame: Frame, body: Body) -> Trail | None:
        """A trail for a body that has none."""
        for other in (trail.latest for trail in self.trails):
            within = other.distance(body.seen) < BEHIND and not is_sudden(other, body.seen)
            if within or other.is_same_body(body.seen):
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
        if known.last.distance(body.seen) < IDLE_DISTANCE:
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
        matters = self.others or person in self.asked or self.lookout.is_near(known.last)
        if absence <= COASTING and known.course and matters:
            box = self._in_the_open(known.course.expected(frame.time))
        elif person in self.asked:
            box = known.last.box
        else:
            return
        found = self.eyes.tracker.align([frame], torch.tensor([box], dtype=torch.float64))
        if (absence <= GRACE or is_sure(found)) and (body := self.eyes.body(frame, found, self.cuts.light)):
            self._begin(frame, body)

    def _in_the_open(self, box: Box) -> Box:
        """A box that would only find whoever stands in front is moved to each side of them in turn."""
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
        if best_fit < GOOD_FIT and self.lookout.schedule.is_due(frame, -math.inf, self.detector.interval):
            for found in self.detector(tracker, frame, Search()):
                for one in found.rows():
                    if (fit := float(tracker.box_fit(one, frame, rough_box))) > best_fit:
                        best, best_fit = one, fit
        return best if best_fit > 0 else None

    def _search(self, frame: Frame, alarmed: bool) -> Iterator[None]:
        """Begin trails for those whom a search finds, if one is due. It yields after each round, and at least once."""
        search = self.lookout.due(self.detector, frame, self.trails, alarmed)
        before = len(self.trails)
        rounds = iter(self.detector(self.eyes.tracker, frame, search) if search else ())
        for found in chain([next(rounds, None)], rounds):
            for body in self.eyes.bodies(frame, found, self.cuts.light) if found else ():
                self._begin(frame, body)
            self.most_at_once = max(self.most_at_once, self._count_of_people())
            yield
            if not self.others and self._holds_all_asked():
                break
        if search and search.urgent:
            self.lookout.schedule.note(frame, found=len(self.trails) > before)

    def _count_of_people(self) -> int:
        """Bodies that touch may be parts of one."""
        clear = [trail.latest for trail in self.trails if trail.latest.is_clear]
        return sum(not any(map(seen.touches, clear[:row])) for row, seen in enumerate(clear))

    def _holds_all_asked(self) -> bool:
        return set(self.asked) <= {trail.person for trail in self.trails}

    def _end_needless_trails(self, time: float) -> None:
        """Those of things, and of bystanders who are far from everyone who is asked for."""
        content = not self.others and self._holds_all_asked()
        for trail in list(self.trails):
            if not trail.presumed:
                suspect = self.roster.is_haunted(trail, self.trails)
                patience = 0 if content and not suspect else FAINT
                if not trail.latest.is_clear and time - max(trail.doubted_since, trail.clear_at) >= patience:
                    self.lookout.things += [] if suspect else [trail.latest]
                    self._end(trail)
                    continue
            if content and trail.person not in self.asked and not self.lookout.is_near(trail.latest):
                self._end(trail)

    def _limit_trails(self, time: float) -> None:
        if not self.others:
            bystanders = [trail for trail in self.trails if trail.presumed not in self.asked]
            for trail in sorted(bystanders, key=lambda trail: -trail.prominence)[BYSTANDERS:]:
                self._end(trail)
        elif len(self.trails) > MAX_PEOPLE:
            raise InputError(
                f"more than {MAX_PEOPLE} people are in view at {time:g} s, which is the limit; "
                "crop the video, or follow one of them with a box"
            )
