"""`Tracks` for a ready model, whose network is slow enough that several frames must be worked on at once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

import torch

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.ready.skeleton import LIMBS, SKELETON
from rstv_lightning.runtime.parallel import Workers
from rstv_lightning.tracking.detection import SURE, Detector
from rstv_lightning.tracking.observation import Observation
from rstv_lightning.tracking.person import Person
from rstv_lightning.tracking.pose_tracker import PoseTracker
from rstv_lightning.tracking.tracks import GRACE, Tracks

AHEAD = 0.085  # seconds over which boxes are predicted from a person's speed, and then checked
COASTING = 0.5  # seconds after a loss in which a person is looked for where their speed would have taken them
SIZE_LAG = 0.5  # seconds over which the box's size is averaged
ROOM = 2.0  # a box's side is at least this many times the way from the root to the furthest joint


class _Turn(NamedTuple):
    frame: Frame
    seen: bool  # whether the network looks at it
    mirrored: bool  # every other look is at the mirror image, so that smoothing averages the two at no cost


class ReadyTracks(Tracks):
    """The network looks at up to `rate` frames a second. The others take the last box, and have no keypoints."""

    tracker: PoseTracker

    def __init__(
        self, tracker: PoseTracker, detector: Detector, people: Sequence[Person], rate: float, workers: Workers
    ) -> None:
        super().__init__(tracker, detector, people)
        self.rate = rate
        self.workers = workers
        self.ahead: dict[tuple[Person, Frame], Detections] = {}

    def observe(self, *videos: Iterable[Frame]) -> Iterator[Observation]:
        for blocks in zip_longest(*map(self._blocks, videos), fillvalue=()):
            self._look_ahead(blocks)
            for turns in zip_longest(*blocks):
                yield from self.step({video: turn.frame for video, turn in enumerate(turns) if turn and turn.seen})
                for person in self.people:
                    if (turn := turns[person.video]) and not turn.seen:
                        yield person.observation(turn.frame)

    def _blocks(self, frames: Iterable[Frame]) -> Iterator[list[_Turn]]:
        """Each holds the frames that are looked at within `AHEAD` of the block before it, or else one such frame."""
        block: list[_Turn] = []
        looks = 0
        last_look = start = -math.inf
        for frame, following in pairwise(chain(frames, [None])):
            assert frame is not None
            # A tenth of leeway, since timestamps are rounded and cameras are not exact.
            seen = following is None or frame.time - last_look >= 0.9 / self.rate
            if seen and block and frame.time - start > AHEAD:
                yield block
                block = []
                start = last_look
            block.append(_Turn(frame, seen, mirrored=looks % 2 == 1))
            if seen:
                looks += 1
                last_look = frame.time
        if block:
            yield block

    @torch.inference_mode()
    def _look_ahead(self, blocks: Sequence[Sequence[_Turn]]) -> None:
        rows = [(person, turn) for person in self.people if person.held for turn in blocks[person.video] if turn.seen]
        # A GPU takes them as one batch, and each core one at a time.
        batches = [[row] for row in rows] if self.tracker.device.type == "cpu" else [rows] * bool(rows)
        self.ahead = {}
        for batch, found in zip(batches, list(self.workers.map(self._followed, batches)), strict=True):
            for row, (person, turn) in enumerate(batch):
                self.ahead[person, turn.frame] = found.at(slice(row, row + 1)) if len(batch) > 1 else found

    @torch.inference_mode()
    def _followed(self, rows: list[tuple[Person, _Turn]]) -> Detections:
        boxes = [(person.box, person.expected_box(turn.frame.time)) for person, turn in rows]
        last, expected = torch.tensor(boxes, dtype=torch.float64).unbind(1)
        return self.tracker.follow(
            [turn.frame for _, turn in rows], last, expected, [turn.mirrored for _, turn in rows]
        )

    def _follow(self, people: list[Person], frames: list[Frame]) -> None:
        for person, frame in zip(people, frames, strict=True):
            found = self.ahead.get((person, frame)) or self._followed([(person, _Turn(frame, True, False))])
            self._update([person], [frame], found)

    def _find(self, person: Person, frame: Frame) -> Detections | None:
        self.ahead = {key: found for key, found in self.ahead.items() if key[0] is not person}
        if person.box is not None and frame.time - person.seen_at <= COASTING:
            found = self._followed([(person, _Turn(frame, True, False))])
            if found.presence > (0 if frame.time - person.seen_at <= GRACE else SURE):
                return found
        return super()._find(person, frame)

    def _move(self, person: Person, box: list[float], frame: Frame, found: Detections, row: int) -> None:
        """The size follows sure frames, and leaves room for every joint."""
        person.keypoints = found.landmarks[row]
        keypoints = person.keypoints.numpy()
        weight = float(box[2] / keypoints[LIMBS, 3].mean()) ** 2
        reach = float(abs(keypoints[:, :2] - keypoints[SKELETON.root, :2]).max())
        side = person.size.add(box[2], frame.time, weight, SIZE_LAG)
        person.move_to((box[0], box[1], max(side, ROOM * reach)), frame.time)
