"""Joint angles in degrees.

Flexion, abduction and internal rotation are positive on both sides. They follow the ISB's joint coordinate system:
flexion about the upper segment's z, rotation about the lower one's length, and abduction about the axis between.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from rstv_lightning.analysis import segments
from rstv_lightning.analysis.movement import SIDES, Movement, Points
from rstv_lightning.analysis.segments import BENT, Limb
from rstv_lightning.geometry.rotations import Rotations, about, cardan, unit, unwrapped

Degrees = Float[np.ndarray, " N"]
Angles = dict[str, Degrees]

SIDE_ON = 80.0  # degrees of abduction or obliquity, beyond which the other two angles cannot be told apart


def joint_angles(movement: Movement) -> Angles:
    """Every angle that the skeleton supports. Each is NaN where its joints are unsure, or do not determine it."""
    pelvis = segments.pelvis_axes(movement)
    trunk = segments.trunk_axes(movement)
    angles = _pelvis_and_trunk(pelvis, trunk)
    for side, sign in SIDES.items():
        leg = segments.leg(movement, side, pelvis)
        arm = segments.arm(movement, side, trunk)
        own = _hip(pelvis, leg, sign) | _knee(leg, sign) | _ankle(movement, side, leg)
        own |= _shoulder(trunk, arm, sign) | {"elbow_flexion": arm.bend}
        angles |= {f"{side}_{name}": values for name, values in own.items()}
    return {name: values for name, values in angles.items() if _is_supported(name, movement)}


def supported_angles(names: Sequence[str]) -> list[str]:
    return list(joint_angles(Movement.of(np.zeros(1), np.full((1, len(names), 3), np.nan), names)))


def _is_supported(angle: str, movement: Movement) -> bool:
    """Whether the skeleton has its joints, so that all files of one model have the same columns."""
    hips = movement.has("left_hip", "right_hip")
    shoulders = movement.has("left_shoulder", "right_shoulder")
    trunk = hips and shoulders
    pelvis = trunk or (hips and (movement.has("spine") or movement.has("neck")))
    side, _, name = angle.partition("_")

    def has(*parts: str) -> bool:
        return movement.has(*(f"{side}_{part}" for part in parts))

    supported = {
        "hip_rotation": pelvis and has("knee", "ankle"),
        "shoulder_rotation": trunk and has("elbow", "wrist"),
        "hip": pelvis and has("knee"),
        "knee": has("hip", "knee", "ankle"),
        "ankle": has("hip", "knee", "ankle", "big_toe"),
        "shoulder": trunk and has("elbow"),
        "elbow": has("shoulder", "elbow", "wrist"),
        "pelvis": pelvis,
        "trunk": trunk,
    }
    return next(supported[key] for key in (side, name, name.partition("_")[0]) if key in supported)


def _pelvis_and_trunk(pelvis: Rotations, trunk: Rotations) -> Angles:
    """Against the vertical. Turning comes first (Baker, Gait & Posture 2001), so the others ignore the heading."""
    heading, obliquity, tilt = _cardan(pelvis, "yxz")
    _, sideways, forwards = _cardan(trunk, "yxz")
    return {
        "pelvis_tilt": -tilt,
        "pelvis_obliquity": obliquity,
        "pelvis_rotation": unwrapped(heading),
        "trunk_flexion": -forwards,
        "trunk_lateral_flexion": sideways,
        "trunk_rotation": _cardan(pelvis.mT @ trunk, "zxy")[2],
    }


def _hip(pelvis: Rotations, leg: Limb, sign: int) -> Angles:
    flexion, inwards, twist = _cardan(pelvis.mT @ leg.upper, "zxy")
    return {
        "hip_flexion": flexion,
        "hip_abduction": -sign * inwards,
        "hip_rotation": np.where(leg.shows_twist, sign * twist, np.nan),
    }


def _knee(leg: Limb, sign: int) -> Angles:
    """In a bent knee, abduction looks exactly like rotation of the hip, and is counted as that."""
    x, y, z = _within(leg.upper, leg.lower).T
    return {
        "knee_flexion": np.degrees(np.arctan2(x, y)),
        "knee_abduction": np.where(leg.bend < BENT[1], -sign * np.degrees(np.arctan2(z, np.hypot(x, y))), np.nan),
    }


def _ankle(movement: Movement, side: str, leg: Limb) -> Angles:
    """Flexion is dorsiflexion, and abduction turns the toes out. Under a straight knee, that counts as the hip's."""
    x, y, z = _within(segments.shank_axes(leg), unit(segments.foot_line(movement, side))).T
    outwards = SIDES[side] * np.degrees(np.arctan2(z, np.hypot(x, y)))
    return {
        "ankle_flexion": np.degrees(np.arctan2(y, x)) + segments.foot_dip(movement, side),
        "ankle_abduction": np.where(leg.bend >= BENT[1], outwards, np.nan),
    }


def _shoulder(trunk: Rotations, arm: Limb, sign: int) -> Angles:
    """The ISB's elevation, shared between flexion and abduction as its plane lies, and the twist that is left.

    Any sequence of three turns would jump, either with the arm hanging or with it level.
    """
    upper = trunk.mT @ arm.upper
    swing = segments.swing(upper[..., 1])
    twist = cardan(about(swing).mT @ upper, "zxy")[:, 2]
    return {
        "shoulder_flexion": swing[:, 2],
        "shoulder_abduction": -sign * swing[:, 0],
        "shoulder_elevation": np.linalg.norm(swing, axis=-1),
        "shoulder_rotation": np.where(arm.shows_twist, sign * twist, np.nan),
    }


def _cardan(rotations: Rotations, order: str) -> tuple[Degrees, Degrees, Degrees]:
    first, middle, last = cardan(rotations, order).T
    told = np.abs(middle) < SIDE_ON
    return np.where(told, first, np.nan), middle, np.where(told, last, np.nan)


def _within(axes: Rotations, direction: Points) -> Points:
    return np.einsum("nij,ni->nj", axes, direction)
