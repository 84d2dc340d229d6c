"""A jointed figure and its motions. The world is in mm with z up; the body's x is forward and its y is left."""

import math
from collections.abc import Callable

import numpy as np
import torch
from jaxtyping import Float
from kornia.geometry.conversions import axis_angle_to_rotation_matrix
from torch import Tensor

from rstv_lightning.geometry.skeleton import Skeleton

Body = dict[str, tuple[str, Tensor]]  # point: its parent, and its offset at rest in mm
Angles = dict[str, tuple[Tensor | float, Tensor | float]]  # point: the swing forwards and outwards of its bone, radians

_MIDDLE = {"neck": ("pelvis", 0, 0, 520), "head": ("neck", 15, 0, 190), "face": ("head", 55, 0, -15)}
_LEFT = {
    "hip": ("pelvis", 0, 100, 0),
    "knee": ("hip", 0, 0, -430),
    "ankle": ("knee", 0, 0, -420),
    "toe": ("ankle", 160, 0, -40),
    "shoulder": ("neck", 0, 185, -35),
    "elbow": ("shoulder", 0, 0, -290),
    "wrist": ("elbow", 0, 0, -260),
}
_REST = _MIDDLE | {
    f"{side}_{name}": (f"{side}_{parent}" if parent in _LEFT else parent, x, sign * y, z)
    for side, sign in (("left", 1), ("right", -1))
    for name, (parent, x, y, z) in _LEFT.items()
}
# The face and toes are drawn, since they show which way the figure faces, but they are not labelled.
SKELETON = Skeleton(
    {"pelvis": None} | {name: rest[0] for name, rest in _REST.items() if not name.endswith(("face", "toe"))},
    [(f"left_{name}", f"right_{name}") for name in _LEFT if name != "toe"],
)


def _walk(beat: Tensor, side: int) -> Angles:
    stride = side * beat.sin()
    lift = (side * beat.cos()).relu()
    return {"knee": (0.5 * stride, 0.03), "ankle": (-0.9 * lift, 0), "elbow": (-0.6 * stride, 0.15), "wrist": (0.5, 0)}


def _squat(beat: Tensor, side: int) -> Angles:
    depth = (1 + beat.sin()) / 2
    return {
        "knee": (1.3 * depth, 0.15),
        "ankle": (-1.9 * depth, 0),
        "neck": (-0.5 * depth, 0),
        "elbow": (2 * depth, 0.2),
    }


def _star_jump(beat: Tensor, side: int) -> Angles:
    spread = (1 + beat.sin()) / 2
    return {"knee": (0.1, 0.45 * spread), "ankle": (-0.2, 0), "elbow": (0, 0.2 + 2.3 * spread), "wrist": (0.2, 0.2)}


def _punch(beat: Tensor, side: int) -> Angles:
    reach = (side * beat.sin()).relu()
    arms: Angles = {"elbow": (0.4 + 1.2 * reach, 0.2), "wrist": (1.9 - 1.8 * reach, 0)}
    return arms | {"knee": (0.3, 0.15), "ankle": (-0.5, 0), "neck": (-0.15, 0)}


# Each action's angles for one side of the body, and how fast it carries the figure forward in mm/s.
ACTIONS: dict[str, tuple[Callable[[Tensor, int], Angles], float]] = {
    "walk": (_walk, 1100),
    "squat": (_squat, 0),
    "star_jump": (_star_jump, 0),
    "punch": (_punch, 200),
}


def random_body(rng: np.random.Generator) -> Body:
    stature = rng.uniform(0.93, 1.07)
    proportions = {name: stature * rng.uniform(0.95, 1.05) for name in _MIDDLE | _LEFT}
    return {
        name: (parent, proportions[name.rpartition("_")[2]] * torch.tensor(offset, dtype=torch.float64))
        for name, (parent, *offset) in _REST.items()
    }


def animate(
    action: str, body: Body, times: Float[Tensor, " N"], rng: np.random.Generator
) -> dict[str, Float[Tensor, "N 3"]]:
    """Every point of the figure in the world, with a random tempo, vigour, place and heading."""
    motion, speed = ACTIONS[action]
    beat = math.tau * (rng.uniform(0.7, 1.1) * times + rng.random())
    heading = math.tau * rng.random() + rng.uniform(-1.2, 1.2) * times
    vigour = rng.uniform(0.8, 1.15)
    zero = torch.zeros_like(times)

    def about(axis: int, angle: Tensor | float) -> Tensor:
        return axis_angle_to_rotation_matrix((zero + angle)[:, None] * torch.eye(3)[axis])

    turns = {"pelvis": about(2, heading)}
    points = {"pelvis": zero[:, None].expand(-1, 3)}
    for name, (parent, offset) in body.items():
        side = -1 if name.startswith("right") else 1
        forwards, outwards = motion(beat, side).get(name.rpartition("_")[2], (0, 0))
        turns[name] = turns[parent] @ about(0, side * vigour * outwards) @ about(1, -vigour * forwards)
        points[name] = points[parent] + turns[name] @ offset

    path = (speed * turns["pelvis"][:, :, 0] * torch.cat([zero[:1], times.diff()])[:, None]).cumsum(0)
    path = 1200 * ((path - path.mean(0)) / 1200).tanh()  # long takes stay in the room
    path[:, :2] += torch.from_numpy(rng.uniform(-300, 300, 2))
    path[:, 2] = 70 - torch.minimum(points["left_ankle"], points["right_ankle"])[:, 2]
    return {name: point + path for name, point in points.items()}
