"""Rotations as matrices, and their angles in degrees. NaN passes through."""

import numpy as np
from jaxtyping import Float

Vectors = Float[np.ndarray, "*N 3"]
Rotations = Float[np.ndarray, "N 3 3"]  # the turned axes are its columns


def unit(vectors: Vectors) -> Vectors:
    """NaN for a vector of no length."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, np.nan)


def angle_between(first: Vectors, second: Vectors) -> Float[np.ndarray, "*N"]:
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), (first * second).sum(-1)))


def about(turns: Float[np.ndarray, "N 3"]) -> Rotations:
    """Rodrigues' formula, for axes times degrees."""
    skew = np.cross(np.eye(3), np.radians(turns)[:, None])
    angles = np.radians(np.linalg.norm(turns, axis=-1))[:, None, None]
    return np.eye(3) + np.sinc(angles / np.pi) * skew + np.sinc(angles / (2 * np.pi)) ** 2 / 2 * skew @ skew


def cardan(rotations: Rotations, order: str) -> Float[np.ndarray, "N 3"]:
    """The angles about three different moving axes, such as zxy. The middle one lies within 90 degrees."""
    i, j, k = map("xyz".index, order)
    sign = 1 if (j - i) % 3 == 1 else -1
    first = np.arctan2(-sign * rotations[:, j, k], rotations[:, k, k])
    middle = np.arcsin(np.clip(sign * rotations[:, i, k], -1, 1))
    # From what the first turn leaves, so that the three still give the rotation where the first is arbitrary.
    rest = np.cos(first)[:, None] * rotations[:, j] + sign * np.sin(first)[:, None] * rotations[:, k]
    last = np.arctan2(sign * rest[:, i], rest[:, j])
    return np.degrees(np.stack([first, middle, last], axis=-1))


def unwrapped(angles: Float[np.ndarray, "N ..."]) -> Float[np.ndarray, "N ..."]:
    """Without jumps of a whole turn. Rows with a NaN are passed over."""
    known = np.isfinite(angles).reshape(len(angles), -1).all(1)
    result = angles.copy()
    result[known] = np.unwrap(angles[known], period=360, axis=0)
    return result


def steady(angles: Float[np.ndarray, "N 3"]) -> Float[np.ndarray, "N 3"]:
    """Two triples of Cardan angles mean each rotation. This takes the one nearer the last frame's, and unwraps it."""
    known = np.isfinite(angles).all(1)
    first = angles[known]
    second = first * [1, -1, 1] + 180
    stay, switch = (np.abs((other[1:] - first[:-1] + 180) % 360 - 180).sum(1) for other in (first, second))
    switched = np.cumsum(np.r_[False, switch < stay]) % 2 == 1
    result = angles.copy()
    result[known] = np.where(switched[: len(first), None], second, first)
    return unwrapped(result)
