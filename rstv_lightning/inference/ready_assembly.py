"""From a ready model's keypoints to a body in millimetres, with constant bones, that stands on the floor."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import normalize

from rstv_lightning.geometry.body_size import MEMORY
from rstv_lightning.geometry.bones import with_bone_lengths
from rstv_lightning.geometry.boxes import root_of
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.inference.assembly import Assembly, confidence_of
from rstv_lightning.inference.records import Posed
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.ready.skeleton import BONE_LENGTHS, SKELETON, SPAN, joints_named
from rstv_lightning.spec import ModelSpec
from rstv_lightning.tracking.pose_tracker import visibility

PART = 256  # frames that are worked on at once
SURE_BONE = 100.0  # mm: the sum of its ends' expected errors, at which a frame counts once towards a bone's length
PRIOR_FRAMES = 2.0  # what the mean body's lengths count for
LARGE_ERRORS = 0.65  # the errors that the large network expects, over the small one's
SURE_FEET = 0.15  # the confidence from which feet tell where the floor is
BALANCE = 0.5  # the share of a standing body's lean towards or from the camera that is taken to be error
UPRIGHT = (0.85, 0.95)  # cosines of the lean, between which that begins to hold and holds in full
SUPPORT_DEPTH = 80.0  # mm above the lowest heel or toe, at which another bears a third as much weight
FEET = joints_named("heel", "big_toe")
MASS = {"pelvis": 0.2, "spine": 0.15, "neck": 0.15, "head": 0.08} | {
    f"{side}_{joint}": share
    for side in ("left", "right")
    for joint, share in {"hip": 0.05, "knee": 0.09, "ankle": 0.03, "elbow": 0.025, "wrist": 0.015}.items()
}


class Body(NamedTuple):
    """Some frames of a person, in mm at the mean body's size."""

    record: Posed
    tracked: Bool[Tensor, " N"]
    root: Float[Tensor, "N 3"]
    joints: Float[Tensor, "N J 3"]  # from the root
    errors: Float[Tensor, "N J"]  # to expect
    confidence: Float[Tensor, "N J"]


class ReadyAssembly(Assembly):
    """`whole` measures the body over all its records. Called with one at a time, it uses what it has seen so far."""

    def __init__(self, spec: ModelSpec, camera: Camera, up: Sequence[float] | None, size: float | None = None) -> None:
        super().__init__(spec, camera, up, size)
        self.up = None if up is None else (camera.rotation @ torch.tensor(up, dtype=torch.float64)).float()
        self.error_share = LARGE_ERRORS if spec.features.arguments()["large_rate"] else 1.0
        self.evidence = torch.full((len(BONE_LENGTHS),), PRIOR_FRAMES)
        self.length_sums = PRIOR_FRAMES * torch.tensor(BONE_LENGTHS)

    def __call__(self, record: Posed) -> Prediction:
        return self.whole([record])

    @torch.inference_mode()
    def whole(self, records: Iterable[Posed]) -> Prediction:
        bodies = self.in_own_joints(self.bodies(records))
        scale = self.scale
        return Prediction.joined(
            self.prediction(body.record, scale * body.root, scale * body.joints, body.confidence) for body in bodies
        )

    def bodies(self, records: Iterable[Posed]) -> list[Body]:
        """It also measures their size."""
        joined = Posed.joined(records)
        bodies = [self._lifted(joined.at(slice(row, row + PART))) for row in range(0, len(joined.times), PART)]
        for body in bodies:
            self._measure_bones(body.joints[body.tracked], body.errors[body.tracked])
        for body in bodies:
            body.joints[body.tracked] = self._rigid(body)
        self._measure_size(bodies)
        return bodies

    def in_own_joints(self, bodies: list[Body]) -> list[Body]:
        return bodies

    @property
    def floor_size(self) -> float | None:
        return self.size if self.floor and self.floor.known else None

    def _lifted(self, record: Posed) -> Body:
        tracked = record.boxes[:, 0].isfinite()
        root = torch.full_like(record.boxes, torch.nan)
        joints = torch.full_like(record.poses[..., :3], torch.nan)
        if tracked.any():
            root[tracked], joints[tracked] = lifted(record.poses[tracked], record.boxes[tracked], self.camera)
        errors = record.poses[..., 3] * SPAN / record.boxes[:, 2:]
        confidence = confidence_of(errors, SPAN) * visibility(errors / (self.error_share * SPAN))
        return Body(record, tracked, root, joints, errors, confidence)

    def _rigid(self, body: Body) -> Float[Tensor, "tracked J 3"]:
        joints = body.joints[body.tracked]
        if self.up is not None:
            joints = balanced(joints, body.root[body.tracked], self.up)
        return with_bone_lengths(joints, self._bone_lengths(), _freedom(body.errors[body.tracked]), SKELETON)

    def _measure_bones(self, joints: Float[Tensor, "N J 3"], errors: Float[Tensor, "N J"]) -> None:
        parents, children = map(list, zip(*SKELETON.bones, strict=True))
        weights = (SURE_BONE / (errors[:, parents] + errors[:, children])) ** 4
        self.evidence = self.evidence + weights.sum(0)
        self.length_sums = self.length_sums + (weights * SKELETON.bone_lengths(joints)).sum(0)

    def _bone_lengths(self) -> Float[Tensor, " bones"]:
        """The same on both sides."""
        children = [child for _, child in SKELETON.bones]
        opposite = [children.index(SKELETON.opposite[child]) for child in children]
        return (self.length_sums + self.length_sums[opposite]) / (self.evidence + self.evidence[opposite])

    def _measure_size(self, bodies: list[Body]) -> None:
        """From frames that show the feet, spread evenly."""
        if self.floor is None:
            return
        stride = 1 + sum(int(body.tracked.sum()) for body in bodies) // MEMORY
        for body in bodies:
            points = (body.root[:, None] + body.joints)[body.tracked][::stride]
            sure = body.confidence[body.tracked][::stride, FEET].amax(1) > SURE_FEET
            if len(points) and (shown := sure & self.camera.shows(self.camera.project(points[:, FEET])).all(1)).any():
                self.size = float(self.floor(points[shown])[-1])


def lifted(
    keypoints: Float[Tensor, "N J 4"], boxes: Float[Tensor, "N 3"], camera: Camera
) -> tuple[Float[Tensor, "N 3"], Float[Tensor, "N J 3"]]:
    """The root and the joints from it, in mm. Each joint lies on its pixel's ray; depth runs along the root's."""
    root = root_of(boxes, SPAN, camera)
    distance = root.norm(dim=-1, keepdim=True)
    rays = camera.rays(keypoints[..., :2])
    along = (rays * (root / distance)[:, None]).sum(-1)
    # Away from the picture's centre a body is stretched outwards, so it is further off than its size suggests.
    distance = distance / (root[:, 2:] / distance).sqrt()
    depths = (distance + keypoints[..., 2] * SPAN / boxes[:, 2:]).clamp_min(0.1 * distance)
    points = rays * (depths / along)[..., None]
    return points[:, SKELETON.root], SKELETON.relative(points)


def balanced(joints: Float[Tensor, "N J 3"], root: Float[Tensor, "N 3"], up: Float[Tensor, "3"]) -> Tensor:
    """An upright body keeps its centre of mass over its feet. Only depths change, since the picture tells the rest."""
    ray = normalize(root, dim=-1)
    away = normalize(ray - (ray @ up)[:, None] * up, dim=-1)
    masses = torch.tensor([MASS.get(name, 0.0) for name in SKELETON.names])
    feet = joints[:, FEET]
    support = ((-(feet @ up) / SUPPORT_DEPTH).softmax(1)[..., None] * feet).sum(1)  # mostly the lowest of them
    rise = normalize(masses @ joints - support, dim=-1)
    upright = ((rise @ up - UPRIGHT[0]) / (UPRIGHT[1] - UPRIGHT[0])).clamp(0, 1)
    shear = -BALANCE * upright * (rise * away).sum(-1)
    return joints + (shear[:, None] * (joints @ up))[..., None] * ray[:, None]


def _freedom(errors: Float[Tensor, "N J"]) -> Float[Tensor, "N J"]:
    """Errors are measured from the root, so it has none of its own. It is as free as the hips."""
    errors = errors.clone()
    errors[:, SKELETON.root] = errors[:, joints_named("hip")].mean(1)
    return (errors / errors.mean(1, keepdim=True)).clamp(0.3, 4) ** 3
