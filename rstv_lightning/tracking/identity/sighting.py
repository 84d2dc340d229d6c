"""What one look at one body tells of who it is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.geometry.skeleton import Skeleton

# Weights of the joints, for a row of places on the left and on the right of each part of the body.
Parts = Float[np.ndarray, "parts 2 places J"]

PLACES = 5
DARK = 20.0  # of 255; added before the logarithm, since darker colours are mostly noise
BRIGHTNESS = 0.5  # its weight beside hue, which light and shade change less
SAME_BODY = 0.06  # the `separation` below which two looks are at one body
GUESSWORK = 0.14  # ... and what is added where all of one is guessed
OTHER_POSE = 0.04  # box sides by which half of the parts move
WHOLE = 0.7  # the `sureness` from which a body is seen whole
CLEAR = ((WHOLE, 4.2), (0.35, 5.2))  # pairs of a sureness and a presence, from which it is clearly a person's
FAR_BEHIND = 0.55  # of a body's size, below which another can neither hide it nor be taken for it

# From the logarithms of RGB to their mean, and each one's difference from it.
_OPPONENT = np.c_[np.full(3, BRIGHTNESS / 3), np.eye(3) - 1 / 3]


class Sighting(NamedTuple):
    time: float  # seconds
    box: Box
    presence: float  # the logit that someone is there
    places: Float[np.ndarray, "parts 2 places 2"]  # pixels
    colours: Float[np.ndarray, "parts 4"]  # brightness, then hue
    shown: Float[np.ndarray, " parts"]  # from near 0 for a part that is guessed, to 1
    outline: Sequence[float]  # left, top, right and bottom

    @property
    def sureness(self) -> float:
        return float(self.shown.sum()) / len(self.shown)

    @property
    def is_clear(self) -> bool:
        """Things that only resemble a person are not."""
        return any(self.sureness > sureness and self.presence > presence for sureness, presence in CLEAR)

    def separation(self, other: "Sighting") -> float:
        """The mean distance between two bodies' parts, in box sides."""
        weights = self.shown + other.shown
        return float(self._gaps(other, (0, 0)) @ weights / weights.sum())

    def pose_changes(self, other: "Sighting") -> Float[np.ndarray, " parts"]:
        """Each part's distance, when the roots are brought together."""
        return self._gaps(other, (self.box[0] - other.box[0], self.box[1] - other.box[1]))

    def has_pose_of(self, other: "Sighting") -> bool:
        return bool(np.median(self.pose_changes(other)) < OTHER_POSE)

    def _gaps(self, other: "Sighting", shift: tuple[float, float]) -> Float[np.ndarray, " parts"]:
        """Whichever side each calls its left."""
        own = self.places - shift
        gaps = np.linalg.norm([own - other.places, own[:, ::-1] - other.places], axis=-1)
        return gaps.mean((2, 3)).min(0) / min(self.box[2], other.box[2])

    def touches(self, other: "Sighting") -> bool:
        left, top, right, bottom = self.outline
        return (
            left < other.outline[2]
            and other.outline[0] < right
            and top < other.outline[3]
            and other.outline[1] < bottom
        )

    def is_same_body(self, other: "Sighting") -> bool:
        guessed = 1 - min(self.sureness, other.sureness)
        return self.touches(other) and self.separation(other) < SAME_BODY + GUESSWORK * guessed

    def is_disturbed_by(self, other: "Sighting") -> bool:
        return other.box[2] > FAR_BEHIND * self.box[2] and self.touches(other)

    def distance(self, other: "Sighting") -> float:
        """Between the roots, in this one's box sides."""
        return math.dist(self.box[:2], other.box[:2]) / self.box[2]


def outline_of(points: Float[np.ndarray, "J 2"], flesh: float) -> list[float]:
    return [*(points.min(0) - flesh).tolist(), *(points.max(0) + flesh).tolist()]


def pixels_at(
    patch: UInt8[np.ndarray, "S S 3"], view: Box, places: Float[np.ndarray, "*N 2"]
) -> UInt8[np.ndarray, "*N 3"]:
    """`patch` shows the square `view` of the picture, in whose pixels the `places` are."""
    u, v, side = view
    size = len(patch)
    cells = ((places - (u - side / 2, v - side / 2)) * (size / side)).astype(int)
    cells = np.minimum(np.maximum(cells, 0), size - 1)
    return patch[cells[..., 1], cells[..., 0]]


def part_colours(pixels: UInt8[np.ndarray, "parts 2 places 3"], light: float) -> Float[np.ndarray, "parts 4"]:
    """Each part's median, which places that miss the body do not move. `light` is the picture's brightening."""
    ranked = np.sort(pixels.reshape(len(pixels), -1, 3), axis=1)
    return np.log(ranked[:, PLACES] / light + DARK) @ _OPPONENT


def parts_between(skeleton: Skeleton, lines: Sequence[tuple[np.ndarray, np.ndarray]]) -> Parts:
    """For lines on one side of the body, whose ends are weights of the joints."""
    one_side = np.array([np.linspace(start, end, PLACES) for start, end in lines])
    return np.stack([one_side, one_side[..., skeleton.opposite]], axis=1)


def parts_along_bones(skeleton: Skeleton) -> Parts:
    """The middle of each bone and of its mirror image. Joints lie on edges, too near the background."""
    joints = np.eye(len(skeleton.names))
    bones = [(joints[parent], joints[child]) for parent, child in skeleton.bones if child <= skeleton.opposite[child]]
    return parts_between(skeleton, [(0.85 * start + 0.15 * end, 0.15 * start + 0.85 * end) for start, end in bones])
