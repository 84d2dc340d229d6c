"""The ready networks in the service of a lab's own model of people, whose tracker knows only what it was trained on."""

from collections.abc import Iterator, Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.geometry.joint_names import match_joints, sided
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.ready import skeleton as ready
from rstv_lightning.ready.steps import TIGHTNESS
from rstv_lightning.ready.stored import shipped
from rstv_lightning.runtime.route import Runner
from rstv_lightning.tracking.finding.detection import Follower, Scan, Search
from rstv_lightning.tracking.finding.people import PeopleDetector
from rstv_lightning.tracking.pose_tracker import PoseTracker, visibility

NOBODY = -2.0  # the logit of presence below which a box is not on a person
HUMAN_HEIGHTS = (1100.0, 2300.0)  # mm


def looks_human(skeleton: Skeleton, mean_pose: Float[Tensor, "J 3"], height: float | None) -> bool:
    """For models that were stored without saying: named like a person, of a person's height, and mostly upright."""
    shoulders, hips, knees = (sided(skeleton.names, part) for part in ("shoulder", "hip", "knee"))
    if not (shoulders and hips and knees) or not HUMAN_HEIGHTS[0] < (height or 1700) < HUMAN_HEIGHTS[1]:
        return False
    trunk = mean_pose[list(shoulders)].mean(0) - mean_pose[list(hips)].mean(0)
    return bool(trunk.norm() > 250 and -trunk[1] > 0.6 * trunk.norm())


class Confirmation:
    """Asks the small network about a model's boxes. `span` is their side in mm, and `mean_pose` is from the root."""

    def __init__(
        self, skeleton: Skeleton, mean_pose: Float[Tensor, "J 3"], span: float, run: Runner | None = None
    ) -> None:
        self.poses = PoseTracker(shipped("small"), run)
        hips = mean_pose[list(sided(skeleton.names, "hip") or [skeleton.root])].mean(0).cpu().double()
        self.hips = (hips[:2] / span).tolist()  # from the root, in box sides
        self.zoom = TIGHTNESS * ready.SPAN / span
        self.counterparts = _counterparts(skeleton)

    def ready_box(self, own_box: Sequence[float]) -> Box:
        u, v, side = own_box
        return u + side * self.hips[0], v + side * self.hips[1], side * self.zoom

    def own_box(self, ready_box: Box, ready_side: float) -> Box:
        side = ready_side / self.zoom
        return ready_box[0] - side * self.hips[0], ready_box[1] - side * self.hips[1], side

    def look(self, frame: Frame, own_boxes: Sequence[Sequence[float]]) -> Detections:
        boxes = torch.tensor(list(map(self.ready_box, own_boxes)), dtype=torch.float64)
        return self.poses.step([frame] * len(boxes), boxes)

    def is_person(self, frame: Frame, own_box: Sequence[float]) -> bool:
        return bool(self.look(frame, [own_box]).presence > NOBODY)

    def visibility(self, found: Detections) -> list[float]:
        """Of the model's own joints, for one of the small network's answers."""
        return visibility(found.landmarks[0, self.counterparts, 3] * TIGHTNESS / float(found.given[0, 2])).tolist()


def _counterparts(skeleton: Skeleton) -> list[int]:
    """For each joint, the ready one of the same name, or else that of its nearest ancestor."""
    matches = match_joints(skeleton.names, ready.SKELETON.names)

    def counterpart(name: str | None) -> str:
        return "pelvis" if name is None else matches.get(name) or counterpart(skeleton.joints[name])

    return [ready.SKELETON.names.index(counterpart(name)) for name in skeleton.names]


class ConfirmedDetector:
    """The people whom the ready detector finds. Failing that, the small network looks where a scan by `own` points."""

    interval = PeopleDetector.interval
    watch_interval = PeopleDetector.watch_interval

    def __init__(self, confirmation: Confirmation, own: Follower) -> None:
        self.confirmation = confirmation
        self.own = own
        self.people = PeopleDetector(shipped("detector"), confirmation.poses)

    def __call__(self, tracker: Follower, frame: Frame, search: Search) -> Iterator[Detections]:
        anyone = bool(search.followed)
        for found in self.people(tracker, frame, search):
            anyone = anyone or bool(len(found.boxes))
            yield found
        if search.thorough and not anyone:
            for found in Scan()(self.own, frame, search):
                if len(found.boxes):
                    yield self.confirmation.look(frame, found.boxes.tolist())
