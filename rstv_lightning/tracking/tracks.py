"""People through videos: following them, losing them and knowing them again."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest

import numpy as np
import torch

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Boxes, Detections
from rstv_lightning.tracking.appearance import (
    ALIKE,
    colour_visibility,
    difference,
    is_sudden,
    joint_colours,
    patch_colours,
)
from rstv_lightning.tracking.association import most_alike, most_prominent
from rstv_lightning.tracking.confirmation import Confirmation
from rstv_lightning.tracking.detection import Detector, Follower, SearchSchedule, is_plausible, is_sure
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.person import Person

GRACE = 0.15  # seconds after a loss in which whoever is in the same place is the same person
CHECK_INTERVAL = 0.4  # seconds between checks that the box is still on the same person
FLEETING = 0.2  # seconds; whoever was found by searching and held more briefly may have been nobody
ELSEWHERE = 0.2  # box sides between two boxes that are on different people


class Tracks:
    """Follows any number of people, each in their own video or in a shared one. All take each step together.

    With a `confirmation`, a box counts only while that takes it for a person.
    """

    suspicious = ALIKE  # the difference in colours from which the picture is searched for a better match

    def __init__(
        self, tracker: Follower, detector: Detector, people: Sequence[Person], confirmation: Confirmation | None = None
    ) -> None:
        self.confirmation = confirmation
        self.tracker = tracker
        self.detector = detector
        self.people = people
        self.searches = {person: SearchSchedule(detector.interval) for person in people}

    def observe(self, *videos: Iterable[Frame]) -> Iterator[Observation]:
        """Every person in every frame of their video."""
        for frames in zip_longest(*videos):
            yield from self.step({video: frame for video, frame in enumerate(frames) if frame is not None})

    @torch.inference_mode()
    def step(self, frames: Mapping[int, Frame]) -> list[Observation]:
        """From the next frame of each video that has one."""
        people = [person for person in self.people if person.video in frames]
        held = [person for person in people if person.held]
        lost = [person for person in people if not person.held]
        if held:
            self._follow(held, [frames[person.video] for person in held])
        for person in lost:
            if found := self._find(person, frames[person.video]):
                self._update([person], [frames[person.video]], found)
        return [person.observation(frames[person.video]) for person in people]

    def _follow(self, people: list[Person], frames: list[Frame]) -> None:
        self._update(people, frames, self.tracker.follow(frames, *last_and_expected(people, frames)))

    def _update(self, people: list[Person], frames: list[Frame], found: Detections) -> None:
        columns = found.boxes.tolist(), found.presence.tolist(), patch_colours(found.patches).tolist()
        for row, (person, frame, box, presence, colours) in enumerate(zip(people, frames, *columns, strict=True)):
            due = frame.time - person.checked_at >= CHECK_INTERVAL
            doubtful = due or (person.held and is_sudden(person.patch_colours, colours))
            person.patch_colours = colours
            needs_confirming = doubtful or not person.held
            if is_plausible(box, presence, frame) and (not needs_confirming or self._confirm(person, frame, box)):
                self._move(person, box, frame, found, row)
                if doubtful:
                    self._check_identity(person, frame, found.at(slice(row, row + 1)), learn=due)
            else:
                person.lose()

    def _move(self, person: Person, box: list[float], frame: Frame, found: Detections, row: int) -> None:
        u, v, side = box
        person.move_to((u, v, person.smoothed_side(side, frame.time)), frame.time)

    def _confirm(self, person: Person, frame: Frame, box: list[float]) -> bool:
        """It also notes which joints show. A rough box is trusted, whatever is in it."""
        if self.confirmation is None or not person.confirmable:
            return True
        verdict = self.confirmation(frame, box)
        person.visibility = verdict.visibility.tolist()
        if person.has_only_rough_box:
            person.confirmable = verdict.is_person
            return True
        return verdict.is_person

    def _find(self, person: Person, frame: Frame) -> Detections | None:
        """In their rough box, where they were last seen, or anywhere."""
        if person.has_only_rough_box:
            return self.tracker.acquire(frame, torch.tensor([person.rough_box], dtype=torch.float64))
        if person.box is not None:
            found = self.tracker.align([frame], torch.tensor([person.box], dtype=torch.float64))
            if frame.time - person.seen_at <= GRACE or (is_sure(found) and self._resembles(person, frame, found)):
                return found
        if person.rough_box is None and person.held_for < FLEETING:
            person.colours = None
        if not self.searches[person].is_due(frame, person.seen_at):
            return None
        candidate = self._search(person, frame, ALIKE)
        self.searches[person].note(frame, found=candidate is not None)
        return candidate

    def _search(self, person: Person, frame: Frame, within: float) -> Detections | None:
        rounds = self.detector(self.tracker, frame)
        if person.colours is None:
            return most_prominent(rounds, frame, self.tracker)
        return most_alike(rounds, frame, self.tracker, person.colours, within)

    def _resembles(self, person: Person, frame: Frame, found: Detections) -> bool:
        if person.colours is None:
            return True
        colours = joint_colours(self.tracker, frame, found)
        return bool(difference(person.colours, colours, self.tracker.trusted_share) < ALIKE)

    def _check_identity(self, person: Person, frame: Frame, found: Detections, learn: bool) -> None:
        """If the box has slipped onto someone else, end the tracklet and go on from where the right person is."""
        [colours] = joint_colours(self.tracker, frame, found)
        known = colours if person.colours is None else person.colours
        if self.confirmation is None or not person.confirmable:
            person.visibility = colour_visibility(known, colours).tolist()
        if learn:
            person.checked_at = frame.time
        unlike = float(difference(known, colours, self.tracker.trusted_share))
        if unlike >= self.suspicious and (other := self._search(person, frame, min(unlike / 2, 1.5 * ALIKE))):
            u, v, side = other.boxes[0].tolist()
            *centre, own_side = found.boxes[0].tolist()
            if math.dist((u, v), centre) > ELSEWHERE * own_side:
                person.box = u, v, side
                person.velocity = 0.0, 0.0
                person.lose()
                return
        if learn:  # nobody fits better, so they have turned or the light has
            person.learn(colours)


def last_and_expected(people: Sequence[Person], frames: Sequence[Frame]) -> tuple[Boxes, Boxes]:
    """Where each person was last seen, and where their speed puts them in their frame."""
    boxes = np.array(
        [(one.box, one.expected_box(frame.time)) for one, frame in zip(people, frames, strict=True)], float
    )
    return torch.from_numpy(boxes[:, 0]), torch.from_numpy(boxes[:, 1])
