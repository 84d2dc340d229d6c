"""Bodies whose angles and steps are known by construction. They are in mm, with x forward, y up and z to the right."""

from collections import defaultdict

import numpy as np
from scipy.spatial.transform import Rotation

from rstv_lightning.analysis.movement import Movement
from rstv_lightning.io.predictions import Prediction

SIDES = {"left": -1, "right": 1}
THIGH = SHANK = 430.0


def turn(order, *degrees):
    return Rotation.from_euler(order, np.column_stack(np.broadcast_arrays(*degrees)), degrees=True)


def jointed(count=1, place=(0, 950, 0), **given):
    """Each joint's path, from angles under the product's names. An arm is raised to the front or the side, not both."""
    angle = defaultdict(lambda: np.zeros(count), {name: np.zeros(count) + value for name, value in given.items()})
    pelvis = turn("YXZ", angle["pelvis_rotation"], angle["pelvis_obliquity"], -angle["pelvis_tilt"])
    trunk = pelvis * turn("ZXY", -angle["lumbar_flexion"], angle["lumbar_bending"], angle["trunk_rotation"])
    points = {"pelvis": np.zeros((count, 3)) + place}
    points["spine"] = points["pelvis"] + pelvis.apply([0, 200, 0])
    points["neck"] = points["pelvis"] + trunk.apply([0, 500, 0])
    for side, sign in SIDES.items():
        own = defaultdict(lambda: np.zeros(count), {key.removeprefix(f"{side}_"): x for key, x in angle.items()})
        thigh = pelvis * turn("ZXY", own["hip_flexion"], -sign * own["hip_abduction"], sign * own["hip_rotation"])
        shank = thigh * turn("ZX", -own["knee_flexion"], -sign * own["knee_abduction"])
        foot = shank * turn("ZY", own["ankle_flexion"], -sign * own["ankle_abduction"])
        arm = trunk * turn(
            "ZXY", own["shoulder_flexion"], -sign * own["shoulder_abduction"], sign * own["shoulder_rotation"]
        )
        for name, parent, axes, offset in (
            ("hip", "pelvis", pelvis, [0, 0, 90 * sign]),
            ("knee", f"{side}_hip", thigh, [0, -THIGH, 0]),
            ("ankle", f"{side}_knee", shank, [0, -SHANK, 0]),
            ("heel", f"{side}_ankle", foot, [-60, -70, 0]),
            ("big_toe", f"{side}_ankle", foot, [180, -70, 0]),
            ("shoulder", "neck", trunk, [0, 0, 180 * sign]),
            ("elbow", f"{side}_shoulder", arm, [0, -290, 0]),
            ("wrist", f"{side}_elbow", arm * turn("Z", own["elbow_flexion"]), [0, -250, 0]),
        ):
            points[f"{side}_{name}"] = points[parent] + axes.apply(offset)
    return points


def walker(seconds=8, rate=50, stride=1200, period=1.1, stance=0.6, lift=130, left_lead=0.5, belt=0, heading=0):
    """Feet that stay where they land: the right at each multiple of `period`, and the left `left_lead` of it on."""
    times = np.arange(0.2, seconds, 1 / rate)
    points = jointed(len(times), np.c_[stride * times / period, 0 * times + 860, 0 * times])
    for side, phase in (("right", 0), ("left", left_lead)):
        number, share = np.divmod(times / period - phase, 1)
        swing = np.clip((share - stance) / (1 - stance), 0, 1)
        # It leaves and lands at the body's own speed, so that contact begins and ends where it turns.
        speed = (1 - stance) * (swing > 0)
        way = (3 - 2 * swing) * swing**2 + speed * swing * (1 - swing) * (1 - 2 * swing)
        hip = points[f"{side}_hip"]
        x = stride * (number + phase + stance / 2 + way)
        ankle = np.c_[x, 80 + lift * np.sin(np.pi * swing), hip[:, 2]]
        reach = ankle - hip
        length = np.linalg.norm(reach, axis=1, keepdims=True)
        bend = np.sqrt(np.clip(THIGH**2 - length**2 / 4, 0, None)) * np.cross([0, 0, 1], reach) / length
        points |= {f"{side}_ankle": ankle, f"{side}_knee": hip + reach / 2 + bend}
        points |= {f"{side}_heel": ankle + np.array([-60, -70, 0]), f"{side}_big_toe": ankle + np.array([180, -70, 0])}
    moved = {name: point - np.outer(times, [belt, 0, 0]) for name, point in points.items()}
    return times, {name: turn("Y", [heading]).apply(point) for name, point in moved.items()}


def movement(points, times=None, confidence=None):
    joints = np.stack(list(points.values()), axis=1)
    return Movement.of(np.arange(len(joints)) / 50 if times is None else times, joints, list(points), confidence)


def predicted(times, points, **facts):
    """As a faultless model would give them, in a world with y up."""
    joints = np.stack(list(points.values()), axis=1)
    rows = joints - joints[:, :1], joints[:, 0], np.zeros((len(times), 4)), np.isfinite(joints[:, 0, 0]), times
    return Prediction(*rows, np.array(list(points)), pixels=joints[..., :2] / 10, up="y", **facts)
