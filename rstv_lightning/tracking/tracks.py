"""People through videos: following them, losing them and knowing them again."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest

import numpy as np
import torch

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections, Tracker
from rstv_lightning.tracking.appearance import ALIKE, difference, joint_colours, root_colours
from rstv_lightning.tracking.association import most_alike, most_prominent
from rstv_lightning.tracking.detection import Detector, SearchSchedule, is_plausible, is_sure
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.person import Person

GRACE = 0.15  # seconds after a loss in which whoever is in the same place is the same person
CHECK_INTERVAL = 0.4  # seconds between checks that the box is still on the same person
SUDDEN = 60.0  # of 255: a change of the colour at the root, from one frame to the next, that calls for a check at once
FLEETING = 0.2  # seconds; whoever was found by searching and held more briefly may have been nobody
ELSEWHERE = 0.2  # box sides between two boxes that are on different people


class Tracks:
    """Follows any number of people, each in their own video or in a shared one. All take each step together."""

    def __init__(self, tracker: Tracker, detector: Detector, people: Sequence[Person]) -> None:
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
        return [Observation(p.video, p.number, frames[p.video], p.box if p.held else None) for p in people]

    def _follow(self, people: list[Person], frames: list[Frame]) -> None:
        boxes = [(person.box, person.expected_box(frame.time)) for person, frame in zip(people, frames, strict=True)]
        last, expected = map(torch.from_numpy, np.array(boxes, float).swapaxes(0, 1))
        self._update(people, frames, self.tracker.follow(frames, last, expected))

    def _update(self, people: list[Person], frames: list[Frame], found: Detections) -> None:
        columns = found.boxes.tolist(), found.presence.tolist(), root_colours(found.patches).tolist()
        for person, frame, box, presence, root_colour in zip(people, frames, *columns, strict=True):
            if not is_plausible(box, presence, frame):
                person.lose()
                continue
            sudden = person.held and math.dist(root_colour, person.root_colour) > SUDDEN
            person.root_colour = root_colour
            person.move_to(box, frame.time)
            due = frame.time - person.checked_at >= CHECK_INTERVAL
            if due or sudden:
                self._check_identity(person, frame, box, learn=due)

    def _find(self, person: Person, frame: Frame) -> Detections | None:
        """In their rough box, where they were last seen, or anywhere."""
        if person.box is None and person.rough_box is not None:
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
            return most_prominent(rounds, frame)
        return most_alike(rounds, frame, self.tracker, person.colours, within)

    def _resembles(self, person: Person, frame: Frame, found: Detections) -> bool:
        if person.colours is None:
            return True
        return bool(difference(person.colours, joint_colours(self.tracker, frame, found.boxes)) < ALIKE)

    def _check_identity(self, person: Person, frame: Frame, box: list[float], learn: bool) -> None:
        """If the box has slipped onto someone else, end the tracklet and go on from where the right person is."""
        [colours] = joint_colours(self.tracker, frame, torch.tensor([box], dtype=torch.float64))
        if learn:
            person.checked_at = frame.time
        unlike = 0.0 if person.colours is None else float(difference(person.colours, colours))
        if unlike >= ALIKE and (other := self._search(person, frame, min(unlike / 2, 1.5 * ALIKE))):
            u, v, side = other.boxes[0].tolist()
            if math.dist((u, v), box[:2]) > ELSEWHERE * box[2]:
                person.box = u, v, side
                person.lose()
                return
        if learn:  # nobody fits better, so they have turned or the light has
            person.learn(colours)
