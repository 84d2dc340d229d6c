"""The ready networks' 28 joints, and the mean adult whose size their poses are given at."""

from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.skeleton import Skeleton, picked


class _Joint(NamedTuple):
    parent: str | None
    bone: float  # mm to the parent
    level: float  # mm above the pelvis, on average in a walk


# Lengths and levels are the networks' own answers, over rendered adults of both sexes.
_MIDDLE = {
    "pelvis": _Joint(None, 0, 0),
    "spine": _Joint("pelvis", 249, 246),
    "neck": _Joint("spine", 332, 569),
    "head": _Joint("neck", 118, 628),
    "head_top": _Joint("head", 159, 778),
    "nose": _Joint("head", 47, 629),
}
_EACH_SIDE = {
    "hip": _Joint("pelvis", 112, 0),
    "knee": _Joint("hip", 408, -382),
    "ankle": _Joint("knee", 444, -778),
    "heel": _Joint("ankle", 52, -811),
    "big_toe": _Joint("ankle", 207, -850),
    "shoulder": _Joint("neck", 202, 463),
    "elbow": _Joint("shoulder", 261, 205),
    "wrist": _Joint("elbow", 236, -9),
    "hand": _Joint("wrist", 105, -87),
    "eye": _Joint("nose", 53, 668),
    "ear": _Joint("head", 100, 676),
}
_JOINTS = _MIDDLE | {
    f"{side}_{name}": joint if joint.parent in _MIDDLE else joint._replace(parent=f"{side}_{joint.parent}")
    for side in ("left", "right")
    for name, joint in _EACH_SIDE.items()
}

SKELETON = Skeleton(
    {name: joint.parent for name, joint in _JOINTS.items()},
    [(f"left_{name}", f"right_{name}") for name in _EACH_SIDE],
)
# All that the networks put out. People who label photographs put hips wider and higher than the joints' centres, so
# those have outputs of their own, which serve training only.
OUTPUT_SKELETON = Skeleton(
    SKELETON.joints | {"left_labelled_hip": "pelvis", "right_labelled_hip": "pelvis"},
    [*SKELETON.mirror, ("left_labelled_hip", "right_labelled_hip")],
)
BONE_LENGTHS = [float(joint.bone) for joint in _JOINTS.values() if joint.parent]
MEAN_POSE = [(0.0, -float(joint.level), 0.0) for joint in _JOINTS.values()]  # over all headings, before a level camera
HEIGHT = 1700.0  # mm
SOLE = 5.0  # mm from the floor to the lowest joint
SPAN = 2150.0  # mm: the side of the mean body's crop
SPAN_PER_BONES = 0.66  # a crop's side over the sum of the long bones


def joints_named(*parts: str) -> list[int]:
    """The left and the right one of each part."""
    return [SKELETON.names.index(f"{side}_{part}") for part in parts for side in ("left", "right")]


LIMBS = joints_named("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
# The trunk, thighs, shins, upper arms and forearms.
LONG_BONE_STARTS = [SKELETON.names.index("pelvis"), *joints_named("hip", "knee", "shoulder", "elbow")]
LONG_BONE_ENDS = [SKELETON.names.index("neck"), *joints_named("knee", "ankle", "elbow", "wrist")]


def span_of(points: Float[Tensor, "*N J 3"]) -> Float[Tensor, "*N"]:
    """The side of a body's crop, in the points' unit."""
    bones = picked(points, LONG_BONE_ENDS) - picked(points, LONG_BONE_STARTS)
    return SPAN_PER_BONES * bones.norm(dim=-1).sum(-1)
