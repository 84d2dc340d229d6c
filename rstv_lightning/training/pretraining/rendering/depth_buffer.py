"""Which point each pixel shows. Lengths are in crop sides, from the pelvis, along the camera's axes.

A key is an integer that sorts by depth and holds its point's number, so one scattered minimum is the whole test.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import max_pool2d

NUMBERS = 2**17  # points that a key can tell apart
LEVELS = 5000  # of depth, in a crop side
PELVIS_LEVEL = 4000
NEAREST = 128  # a level; below it a key's bits would not be those of a normal float
FURTHEST = 8000
EMPTY = 0x70000000  # the key of a pixel that no point hit
HOLE = 100 * NUMBERS  # a pixel that is this far behind its neighbours is seen through a gap between their points
SPILL = 512  # places for points outside the picture; with one, a GPU's threads would queue for it


class View(NamedTuple):
    """A pinhole camera that looks at the pelvis."""

    nearness: Float[Tensor, "N 1"]  # one over its distance
    zoom: Float[Tensor, "N 2"]
    centre: Float[Tensor, "N 2"]  # where the pelvis appears, from the crop's centre

    def project(self, points: Float[Tensor, "N 3 P"]) -> Float[Tensor, "N 2 P"]:
        magnification = 1 / (1 + points[:, 2:] * self.nearness[..., None])
        return points[:, :2] * magnification * self.zoom[..., None] + self.centre[..., None]


class Visible(NamedTuple):
    hit: Bool[Tensor, "N S S"]
    numbers: Int[Tensor, "N S S"]  # of the nearest point; 0 where there is none
    depths: Float[Tensor, "N S S"]  # ... and very far


def keyed(points: Float[Tensor, "N 3 P"], view: View, size: int) -> tuple[Int[Tensor, "N P"], Int[Tensor, "N P"]]:
    """Each point's place in the buffer, and its key."""
    points = points.float()
    column, row = ((view.project(points) + 0.5) * size).floor().int().unbind(1)
    inside = (column >= 0) & (column < size) & (row >= 0) & (row < size)
    numbers = torch.arange(points.shape[-1], dtype=torch.int32, device=points.device)
    places = torch.where(inside, row * size + column, size * size + numbers % SPILL)
    levels = (points[:, 2] * LEVELS + PELVIS_LEVEL).clamp(NEAREST, FURTHEST).int()
    return places.long(), levels * NUMBERS + numbers


def nearest(places: Int[Tensor, "N P"], keys: Int[Tensor, "N P"], size: int) -> Visible:
    buffer = keys.new_full((len(keys), size * size + SPILL), EMPTY).scatter_reduce_(1, places, keys, "amin")
    keys = _without_holes(buffer[:, : size * size].reshape(-1, 1, size, size))[:, 0]
    return Visible(keys < EMPTY, keys % NUMBERS, (keys // NUMBERS - PELVIS_LEVEL) / LEVELS)


def _without_holes(keys: Int[Tensor, "N 1 S S"]) -> Int[Tensor, "N 1 S S"]:
    """A morphological closing. Pooling takes only floats, and positive integers sort as those with the same bits do."""
    grown = -max_pool2d(-keys.view(torch.float32), 2, stride=1, padding=1)
    closed = max_pool2d(grown, 2, stride=1).view(torch.int32)
    return torch.where(keys - closed > HOLE, closed, keys)
