"""A trained model of people, guided by the ready networks.

Its shift CNNs have only ever seen one person at a time, and settle between two who are close. So the small pose
network finds people and tells who is who, and the shift CNNs centre each in every frame.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import chain

import torch

from rstv_lightning.geometry.boxes import Box, outline
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Boxes, Detections
from rstv_lightning.runtime.parallel import Workers
from rstv_lightning.tracking.eyes import Eyes, ReadyEyes
from rstv_lightning.tracking.finding.confirmation import NOBODY, Confirmation
from rstv_lightning.tracking.finding.detection import Detector, Scan, plausible_box
from rstv_lightning.tracking.foresight import is_near
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.identity.trail import Trail
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.pursuit import Pursuit
from rstv_lightning.tracking.scene import GOOD_FIT, GRACE, Scene

# Seconds between the small network's looks. Each is a little short, since timestamps are rounded.
ALONE = 0.395
IN_COMPANY = 0.055

ACQUAINTING = 0.5  # of the time for which someone has been seen
COMPANY = 1.0  # box sides between two people who may disturb each other's shift CNNs
AGREEMENT = (0.25, 0.5)  # of a box with the small network's, in box sides and the logarithm of size
CLOSE_AGREEMENT = (0.05, 0.2)  # ... and in company


class GuidedScene(Scene):
    """`own_eyes` are the shift CNNs. They take over if a rough box holds a subject that only they know."""

    def __init__(
        self,
        own_eyes: Eyes,
        confirmation: Confirmation,
        detector: Detector,
        workers: Workers,
        video: int,
        asked: Sequence[Person],
        others: float,
    ) -> None:
        super().__init__(ReadyEyes(confirmation.poses), detector, video, asked, others)
        self.own_eyes = own_eyes
        self.workers = workers
        self.confirmation = confirmation
        self.own: dict[Trail, Pursuit] = {}  # the shift CNNs' boxes
        self.answers: Mapping[Trail, Detections] = {}  # ... and where they put them in this frame
        self.jolted: set[Trail] = set()
        self.visibility: dict[Trail, tuple[float, Sequence[float]]] = {}  # with the time of its look
        self.checked_at = -math.inf
        self.held_at = -math.inf
        self.astray_at = -math.inf  # when the shift CNNs last disagreed
        self.acquired: tuple[object, Detections] | None = None  # their last search of a rough box, and which it was

    @property
    def is_guided(self) -> bool:
        return self.eyes is not self.own_eyes

    def pursuits(self, time: float) -> dict[Trail, Pursuit]:
        if not self.is_guided:
            return super().pursuits(time)
        wanted = self._wanted()
        self.own = {trail: own for trail, own in self.own.items() if trail in wanted}
        return self.own

    def look(self, frame: Frame, followed: Mapping[Trail, Detections]) -> None:
        if not self.is_guided:
            return super().look(frame, followed)
        self.answers = {trail: found for trail, found in followed.items() if plausible_box(found, frame)}
        self.jolted = {t for t, found in followed.items() if self.own[t].jolts.is_jolt(found.patches[0], frame.time)}
        calm = self._is_calm()
        self.held_at = frame.time if self.trails else self.held_at
        just_lost = not self.trails and frame.time - self.held_at <= GRACE
        alarmed = bool(self.jolted) or (calm and len(self.answers) < len(followed)) or just_lost
        if not alarmed and frame.time - self.checked_at < (self._calm_interval() if calm else IN_COMPANY):
            return self.pass_over(frame, trusted=calm)
        self.checked_at = frame.time
        guidance = self._guidance(frame, list(super().pursuits(frame.time)))
        unsure = [found for found in guidance.values() if NOBODY < found.presence <= 0]
        if calm and unsure and not alarmed:
            return self.pass_over(frame, trusted=True)
        return super().look(frame, guidance)

    def _wanted(self) -> list[Trail]:
        return [trail for trail in self.trails if not self._is_bystander(trail)]

    def _is_calm(self) -> bool:
        """Whether everyone is known, has the shift CNNs' box, and is well apart."""
        known = all(trail.person and trail.person.established for trail in self.trails)
        return bool(self.trails) and known and not any(map(self._has_company, self._wanted())) and not self._lacks_box()

    def _calm_interval(self) -> float:
        """It is shorter at first, while their looks are being learned."""
        known = (trail.person.known for trail in self.trails if trail.person)
        return min(ALONE, *(ACQUAINTING * one.seen_for for one in known if one))

    def _lacks_box(self) -> bool:
        return self.astray_at >= self.checked_at or any(trail not in self.own for trail in self._wanted())

    def _has_company(self, trail: Trail) -> bool:
        near = any(trail.latest.distance(other.latest) < COMPANY for other in self.trails if other is not trail)
        return near or self.roster.is_haunted(trail, self.trails)

    def _guidance(self, frame: Frame, trails: list[Trail]) -> dict[Trail, Detections]:
        """The small network's answers: from one batch, or each from a core."""
        boxes = torch.tensor([self._expected(frame, trail) for trail in trails], dtype=torch.float64)

        @torch.inference_mode()
        def follow(own: Boxes) -> list[Detections]:
            return self.confirmation.poses.follow([frame] * len(own), own, own).rows()

        if len(trails) > 1 and not self.confirmation.poses.run:
            return dict(zip(trails, chain(*self.workers.map(follow, boxes.split(1))), strict=True))
        return dict(zip(trails, follow(boxes), strict=True)) if trails else {}

    def _expected(self, frame: Frame, trail: Trail) -> Box:
        """Where the small network is to look. After a while without a look, the shift CNNs know better."""
        expected = trail.pursuit.expected_box(frame.time)
        if frame.time - trail.latest.time > 2 * IN_COMPANY and trail in self.own:
            own = self.own[trail]
            expected = self.confirmation.ready_box(own.expected_box(frame.time))
            trail.pursuit.place(expected, frame.time, own.velocity)
        return expected

    def _is_jolted(self, trail: Trail, frame: Frame, found: Detections) -> bool:
        return trail in self.jolted if self.is_guided else super()._is_jolted(trail, frame, found)

    def _in_rough_box(self, frame: Frame, rough_box: torch.Tensor) -> Detections | None:
        own = self._acquired(frame, rough_box)
        if box := self.is_guided and plausible_box(own, frame):
            found = self.eyes.tracker.align([frame], rough_box.new_tensor([self.confirmation.ready_box(box)]))
            if self.eyes.tracker.box_fit(found, frame, rough_box) >= GOOD_FIT:
                return found
        anyone = super()._in_rough_box(frame, rough_box)
        if anyone is None and box and not self.trails:
            self.eyes = self.own_eyes
            self.detector = Scan()
            return own
        return anyone

    def _acquired(self, frame: Frame, rough_box: torch.Tensor) -> Detections:
        """The shift CNNs' answer, which is needed twice for a box that the user gave."""
        search = frame.time, rough_box.tolist()
        if self.acquired is None or self.acquired[0] != search:
            self.acquired = search, self.own_eyes.tracker.acquire(frame, rough_box)
        return self.acquired[1]

    def _observation(self, trail: Trail, frame: Frame) -> Observation:
        if not self.is_guided:
            return super()._observation(trail, frame)
        if self._is_bystander(trail):
            return Observation(0, 0, frame, None)
        if self.visibility.get(trail, (None,))[0] != trail.latest.time:
            self.visibility = {other: self.visibility[other] for other in self.trails if other in self.visibility}
            self.visibility[trail] = trail.latest.time, self.confirmation.visibility(trail.found)
        if box := self._centred(trail, frame):
            self.own.setdefault(trail, Pursuit(box, frame.time)).move_to(box, frame.time, trail.found)
            return Observation(0, 0, frame, self.own[trail].box, visibility=self.visibility[trail][1])
        self.own.pop(trail, None)
        return Observation(0, 0, frame, None)

    def _centred(self, trail: Trail, frame: Frame) -> Box | None:
        """The shift CNNs' box if it agrees with the small network's. In company, the latter stands in for it."""
        box = plausible_box(self.answers[trail], frame) if trail in self.answers else None
        looked = trail.latest.time == frame.time
        company = self._has_company(trail)
        if not (looked or company or self.astray_at >= self.checked_at):
            return box
        guide = self.confirmation.own_box(trail.pursuit.expected_box(frame.time), trail.pursuit.steady_side)
        agreement = CLOSE_AGREEMENT if company else AGREEMENT
        if looked and not _agree(box, guide, agreement) and not (company and trail in self.own):
            self.own.pop(trail, None)
            box = plausible_box(self._acquired(frame, self._rough_box(trail, frame)), frame)
        if _agree(box, guide, agreement):
            return box
        if company or box or self._sees_anyone(guide, frame):
            self.astray_at = frame.time
            return guide
        return None

    def _sees_anyone(self, box: Box, frame: Frame) -> bool:
        return bool(self.own_eyes.tracker.align([frame], torch.tensor([box], dtype=torch.float64)).presence > 0)

    def _rough_box(self, trail: Trail, frame: Frame) -> torch.Tensor:
        person = trail.person
        if person and person.rough_box and person.known and person.known.first.time == frame.time:
            return torch.tensor([person.rough_box], dtype=torch.float64)
        return outline(trail.found.landmarks[..., :2], frame.size)


def _agree(box: Box | None, guide: Box, agreement: tuple[float, float]) -> bool:
    return box is not None and is_near(box, guide, agreement)
