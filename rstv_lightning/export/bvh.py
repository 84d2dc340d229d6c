"""BVH for Blender: a skeleton of constant bone lengths, turned so that each bone points as the predicted one does.

Joints alone do not show how a limb is twisted about its own length, so each bone takes the least twist that keeps its
rotation continuous. A joint with several children gets a helper of no length for each, since the angles between them
change.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rstv_lightning.export.timing import evenly_timed
from rstv_lightning.geometry.rotations import steady
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.files import written_whole

UNTWIST = 0.9  # what remains, one frame later, of twist that was only taken on for continuity
CHANNELS = "Zrotation Xrotation Yrotation"

Vectors = Float[np.ndarray, "N 3"]


def write_bvh(
    path: Path,
    joints: Float[np.ndarray, "N J 3"],
    times: Float[np.ndarray, " N"],
    skeleton: Skeleton,
    default_rate: float,
) -> None:
    """From one tracklet's joints in mm, y up. The file is in metres, at the tracklet's own mean rate."""
    joints, step = evenly_timed(joints, times, default_rate)
    rig = _Rig(joints / 1000, skeleton)
    lines = ["HIERARCHY", *rig.joint(skeleton.root, np.zeros(3), None), "MOTION"]
    lines += [f"Frames: {len(joints)}", f"Frame Time: {step:.9f}"]
    with written_whole(path) as partial:
        np.savetxt(partial, np.hstack(rig.channels), "%.5f", header="\n".join(lines), comments="", encoding="utf-8")


class _Rig:
    def __init__(self, joints: Float[np.ndarray, "N J 3"], skeleton: Skeleton) -> None:
        self.joints = joints
        self.skeleton = skeleton
        self.names = ["_".join(name.replace("{", " ").replace("}", " ").split()) for name in skeleton.names]
        self.channels = [joints[:, skeleton.root]]  # filled in the order of the hierarchy

    def joint(self, index: int, offset: np.ndarray, parent: Rotation | None) -> Iterator[str]:
        children = [child for start, child in self.skeleton.bones if start == index]
        above = Rotation.identity(len(self.joints)) if parent is None else parent
        body: Iterator[str]
        if parent is not None and len(children) == 1:
            body = self._bone(index, children[0], above)
        else:
            own = self._heading(index, children) if parent is None else above
            self.channels.append(_angles(above.inv() * own))
            helpers = (
                _node(f"JOINT {self.names[index]}_to_{self.names[c]}", np.zeros(3), self._bone(index, c, own))
                for c in children
            )
            body = (line for helper in helpers for line in helper)
            if not children:  # a short tip, since Blender drops a bone of no length
                body = iter(["End Site", "{", f"\tOFFSET {_numbers(0.2 * offset)}", "}"])
        yield from _node(f"{'ROOT' if parent is None else 'JOINT'} {self.names[index]}", offset, body)

    def _bone(self, start: int, end: int, above: Rotation) -> Iterator[str]:
        """Its rest direction is its mean direction as its parent sees it."""
        bone = above.inv().apply(self.joints[:, end] - self.joints[:, start])
        directions = _unit(bone)
        rest = _unit(directions.mean(0, keepdims=True) + 1e-3 * directions[:1])[0]
        local = _steady_swing(rest, directions)
        self.channels.append(_angles(local))
        yield from self.joint(end, rest * np.median(np.linalg.norm(bone, axis=1)), above * local)

    def _heading(self, root: int, children: list[int]) -> Rotation:
        """The turn about the vertical that follows the first mirror pair, or else the first bone."""
        pairs = [[self.skeleton.names.index(name) for name in pair] for pair in self.skeleton.mirror]
        left, right = pairs[0] if pairs else (children[0], root)
        across = self.joints[:, left] - self.joints[:, right]
        level = np.hypot(across[:, 0], across[:, 2]) > 0.5 * np.linalg.norm(across, axis=1)
        if not level.any():
            return Rotation.identity(len(across))
        angles = np.unwrap(np.arctan2(-across[level, 2], across[level, 0]))
        return Rotation.from_rotvec(
            np.interp(np.arange(len(across)), np.flatnonzero(level), angles)[:, None] * [0, 1, 0]
        )


def _node(title: str, offset: np.ndarray, body: Iterator[str]) -> Iterator[str]:
    channels = f"6 Xposition Yposition Zposition {CHANNELS}" if title.startswith("ROOT") else f"3 {CHANNELS}"
    yield from (title, "{", f"\tOFFSET {_numbers(offset)}", f"\tCHANNELS {channels}")
    yield from (f"\t{line}" for line in body)
    yield "}"


def _numbers(vector: np.ndarray) -> str:
    return " ".join(f"{value:.6f}" for value in vector)


def _unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(lengths > 1e-12, vectors / np.maximum(lengths, 1e-12), [0, 1, 0])


def _swing(start: Vectors, end: Vectors) -> Rotation:
    """The shortest turn from each direction to another."""
    sideways = np.cross(start, np.eye(3)[np.abs(start).argmin(1)])  # any axis will do for a half turn
    halfway = _unit(start + end + 1e-9 * sideways)
    return Rotation.from_quat(np.c_[np.cross(start, halfway), (start * halfway).sum(1)])


def _steady_swing(rest: np.ndarray, directions: Vectors) -> Rotation:
    """The shortest turn from rest spins as a bone passes the opposite direction, so a fading twist cancels that."""
    swings = _swing(np.tile(rest, (len(directions), 1)), directions)
    twists = [0.0]
    if len(directions) > 1:
        slips = (swings[1:].inv() * _swing(directions[:-1], directions[1:]) * swings[:-1]).as_rotvec() @ rest
        for slip in slips.tolist():
            twists.append(UNTWIST * ((twists[-1] + slip + np.pi) % (2 * np.pi) - np.pi))
    return swings * Rotation.from_rotvec(np.array(twists)[:, None] * rest)


def _angles(rotations: Rotation) -> Vectors:
    """Degrees for `CHANNELS`."""
    return steady(rotations.as_euler("ZXY", degrees=True, suppress_warnings=True))
