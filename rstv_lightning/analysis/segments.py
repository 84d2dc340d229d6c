"""Each body segment's axes, from the joints at its ends.

They are the ISB's (Wu et al., J. Biomech. 2002 and 2005): when a person stands, x points forward, y up and z to their
right, on both sides of the body. The ISB defines them by bony landmarks, which a pose does not have. So a limb's z is
the axis of the hinge below it, and the pelvis leans as the lower trunk does.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from rstv_lightning.analysis.movement import Movement, Points
from rstv_lightning.geometry.rotations import Rotations, about, angle_between, unit
from rstv_lightning.ready.skeleton import SKELETON

BENT = (10.0, 30.0)  # degrees, between which a hinge's own bend takes over in showing its axis
IN_LINE = 15.0  # degrees: a foot that is this near to the shank's line does not show which way it points
ANKLE_TO_TOE = 17.0  # degrees by which that line dips when the sole is level
READY_HEEL_TO_TOE = 6.0  # the same for the ready models, whose heel lies above the sole


class Limb(NamedTuple):
    upper: Rotations  # the thigh or the upper arm
    lower: Points  # along the shank or forearm, towards the body
    bend: Float[np.ndarray, " N"]  # degrees, without a sign
    shows_twist: Bool[np.ndarray, " N"]  # whether the joints determine the upper segment's turn about its length


def axes_from(up: Points, right: Points) -> Rotations:
    """y is along `up`, and z as near to `right` as that allows."""
    y = unit(up)
    x = unit(np.cross(y, right))
    return np.stack([x, y, np.cross(x, y)], axis=-1)


def pelvis_axes(movement: Movement) -> Rotations:
    """Its z runs through the hips exactly."""
    up = movement.point("spine") - movement.between("hip") if movement.has("spine") else _trunk_line(movement)
    right = movement.across("hip")
    return axes_from(np.cross(right, np.cross(up, right)), right)


def trunk_axes(movement: Movement) -> Rotations:
    return axes_from(_trunk_line(movement), movement.across("shoulder"))


def _trunk_line(movement: Movement) -> Points:
    if movement.has("left_shoulder", "right_shoulder"):
        return movement.between("shoulder") - movement.between("hip")
    return movement.point("neck") - movement.between("hip")


def leg(movement: Movement, side: str, pelvis: Rotations) -> Limb:
    """A straight knee's axis is the foot's. Without a foot, the hip is taken not to be turned."""
    hip, knee, ankle = (movement.point(f"{side}_{part}") for part in ("hip", "knee", "ankle"))
    thigh, shank = unit(hip - knee), unit(knee - ankle)
    foot = unit(foot_line(movement, side))
    from_foot = np.cross(foot, shank)
    has_foot = np.linalg.norm(from_foot, axis=-1) > np.sin(np.radians(IN_LINE))
    # A skeleton with no trunk still has the line of its hips.
    unturned = _either(_carried(pelvis, thigh), movement.across("hip"))
    return _limb(thigh, shank, np.cross(shank, thigh), np.where(has_foot[:, None], from_foot, unturned), has_foot)


def arm(movement: Movement, side: str, trunk: Rotations) -> Limb:
    """Nothing shows a straight elbow's axis, so there the shoulder is taken not to be turned."""
    shoulder, elbow, wrist = (movement.point(f"{side}_{part}") for part in ("shoulder", "elbow", "wrist"))
    upper, forearm = unit(shoulder - elbow), unit(elbow - wrist)
    return _limb(upper, forearm, np.cross(upper, forearm), _carried(trunk, upper), False)


def foot_line(movement: Movement, side: str) -> Points:
    start = f"{side}_heel" if movement.has(f"{side}_heel") else f"{side}_ankle"
    return movement.point(f"{side}_big_toe") - movement.point(start)


def foot_dip(movement: Movement, side: str) -> float:
    """Degrees by which `foot_line` points down when the sole is level."""
    if not movement.has(f"{side}_heel"):
        return ANKLE_TO_TOE
    return READY_HEEL_TO_TOE if movement.names == SKELETON.names else 0.0


def shank_axes(limb: Limb) -> Rotations:
    return axes_from(limb.lower, limb.upper[..., 2])


def swing(direction: Points) -> Points:
    """The shortest turn from the y axis to a direction, as its axis times its degrees."""
    y = np.array([0.0, 1.0, 0.0])
    return unit(np.cross(y, direction) + np.array([0, 0, 1e-12])) * angle_between(y, direction)[:, None]


def _carried(above: Rotations, direction: Points) -> Points:
    """Where the shortest turn to a limb's direction takes the z of the segment above."""
    local = np.einsum("nij,ni->nj", above, direction)
    return (above @ about(swing(local)))[..., 2]


def _limb(upper: Points, lower: Points, hinge: Points, straight: Points, known: Bool[np.ndarray, " N"] | bool) -> Limb:
    """`hinge` is the axis that the bend shows, and `straight` the one to take where there is too little."""
    bend = angle_between(upper, lower)
    share = np.clip((bend - BENT[0]) / (BENT[1] - BENT[0]), 0, 1)[:, None]
    share = np.nan_to_num(share**2 * (3 - 2 * share))
    hinge = np.nan_to_num(unit(hinge))
    axis = np.where(share == 1, hinge, share * hinge + (1 - share) * unit(straight))
    return Limb(axes_from(upper, axis), lower, bend, known | (bend >= BENT[1]))


def _either(first: Points, second: Points) -> Points:
    return np.where(np.isnan(first), second, first)
