"""The ready networks in the service of a lab's own model of people, whose tracker knows only what it was trained on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.boxes import shifted
from rstv_lightning.geometry.joint_names import match_joints, sided
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.ready import skeleton as ready
from rstv_lightning.ready.steps import TIGHTNESS
from rstv_lightning.ready.stored import shipped
from rstv_lightning.tracking.detection import Follower, Scan
from rstv_lightning.tracking.people import PeopleDetector
from rstv_lightning.tracking.pose_tracker import PoseTracker, outline, visibility

NOBODY = -2.0  # the logit of presence below which a box is not on a person
HUMAN_HEIGHTS = (1100.0, 2300.0)  # mm


class Verdict(NamedTuple):
    is_person: bool
    visibility: Float[Tensor, " J"]  # of the model's own joints


def looks_human(skeleton: Skeleton, mean_pose: Float[Tensor, "J 3"], height: float | None) -> bool:
    """For models that were stored without saying: named like a person, of a person's height, and mostly upright."""
    shoulders, hips, knees = (sided(skeleton.names, part) for part in ("shoulder", "hip", "knee"))
    if not (shoulders and hips and knees) or not HUMAN_HEIGHTS[0] < (height or 1700) < HUMAN_HEIGHTS[1]:
        return False
    trunk = mean_pose[list(shoulders)].mean(0) - mean_pose[list(hips)].mean(0)
    return bool(trunk.norm() > 250 and -trunk[1] > 0.6 * trunk.norm())


class Confirmation:
    """Asks the small network about a model's boxes. `span` is their side in mm, and `mean_pose` is from the root."""

    def __init__(self, skeleton: Skeleton, mean_pose: Float[Tensor, "J 3"], span: float, device: torch.device) -> None:
        self.poses = PoseTracker(shipped("small"), device)
        hips = mean_pose[list(sided(skeleton.names, "hip") or [skeleton.root])].mean(0).cpu().double()
        self.to_ready_box = torch.cat([hips[:2] / span, hips.new_tensor([TIGHTNESS * ready.SPAN / span]).log()])
        self.counterparts = _counterparts(skeleton)

    def __call__(self, frame: Frame, box: Sequence[float]) -> Verdict:
        boxes = shifted(torch.tensor([box], dtype=torch.float64), self.to_ready_box)
        found = self.poses.step([frame], boxes)
        errors = found.landmarks[0, self.counterparts, 3] * TIGHTNESS / float(boxes[0, 2])
        return Verdict(bool(found.presence > NOBODY), visibility(errors))


def _counterparts(skeleton: Skeleton) -> list[int]:
    """For each joint, the ready one of the same name, or else that of its nearest ancestor."""
    matches = match_joints(skeleton.names, ready.SKELETON.names)

    def counterpart(name: str | None) -> str:
        return "pelvis" if name is None else matches.get(name) or counterpart(skeleton.joints[name])

    return [ready.SKELETON.names.index(counterpart(name)) for name in skeleton.names]


class ConfirmedDetector:
    """The people whom the ready detector finds, as a model's own tracker sees them. Failing that, those of a scan."""

    interval = PeopleDetector.interval

    def __init__(self, confirmation: Confirmation) -> None:
        self.confirmation = confirmation
        self.people = PeopleDetector(shipped("detector"), confirmation.poses)

    def __call__(self, tracker: Follower, frame: Frame) -> Iterator[Detections]:
        anyone = False
        for people in self.people(tracker, frame):
            found = self._confirmed(tracker.acquire(frame, outline(people.landmarks, frame)), frame)
            anyone = anyone or bool(len(found.boxes))
            yield found
        if not anyone:
            yield from (self._confirmed(found, frame) for found in Scan()(tracker, frame))

    def _confirmed(self, found: Detections, frame: Frame) -> Detections:
        found = found.at(found.presence > 0)
        return found.at(torch.tensor([self.confirmation(frame, box).is_person for box in found.boxes.tolist()]).bool())
