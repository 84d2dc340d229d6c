"""The tracked box: a square centred on the root, held as (u, v, side) in pixels.

Its side is a fixed length in space, the `span`, as it appears at the root. So it holds still when the person sits,
and it tells the root's depth.
"""

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.camera import Camera

Box = tuple[float, float, float]  # a single box, as plain numbers


def box_around(root: Float[Tensor, "N 3"], span: float, camera: Camera) -> Float[Tensor, "N 3"]:
    """Boxes for roots in the camera's frame. `root` and `span` are in mm."""
    return torch.cat([camera.project(root), span * camera.magnification(root)[:, None]], dim=-1)


def root_of(boxes: Float[Tensor, "N 3"], span: float, camera: Camera) -> Float[Tensor, "N 3"]:
    """The inverse of `box_around`."""
    rays = camera.rays(boxes[:, :2])
    return rays * (span * camera.magnification(rays) / boxes[:, 2])[:, None]


def shifted(boxes: Float[Tensor, "*N values"], shift: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N values"]:
    """Move boxes by a shift: right and down in box sides, then the logarithm of the change in size.

    A box may have a width and a height in place of its side.
    """
    centre, side = boxes.tensor_split([2], dim=-1)
    move, growth = shift.tensor_split([2], dim=-1)
    return torch.cat([torch.addcmul(centre, side, move), side * growth.exp()], dim=-1)


def shift_between(boxes: Float[Tensor, "*N 3"], targets: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N 3"]:
    """The shift that takes each box to its target."""
    side = boxes[..., 2:]
    return torch.cat([(targets[..., :2] - boxes[..., :2]) / side, (targets[..., 2:] / side).log()], dim=-1)


def as_rectangles(boxes: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N 4"]:
    """Left, top, width and height."""
    side = boxes[..., 2:]
    return torch.cat([boxes[..., :2] - side / 2, side, side], dim=-1)


def from_rectangles(rectangles: Float[Tensor, "*N 4"]) -> Float[Tensor, "*N 3"]:
    """The inverse of `as_rectangles`. A rectangle that is not square gives its longer side."""
    sides = rectangles[..., 2:]
    return torch.cat([rectangles[..., :2] + sides / 2, sides.amax(-1, keepdim=True)], dim=-1)


def as_corners(boxes: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N 4"]:
    """Left, top, right and bottom."""
    half = boxes[..., 2:] / 2
    return torch.cat([boxes[..., :2] - half, boxes[..., :2] + half], dim=-1)


def outline(points: Float[Tensor, "N J 2"], size: tuple[int, int]) -> Float[Tensor, "N 4"]:
    """The rectangle around what a picture of this size holds of each body: left, top, width and height."""
    points = points.double().clamp_min(0).minimum(torch.tensor(size))
    low = points.amin(1)
    extent = points.amax(1) - low
    flesh = 0.04 * extent.amax(1, keepdim=True) + 1
    return torch.cat([low - flesh, extent + 2 * flesh], dim=1)


def outline_fit(
    points: Float[Tensor, "N J 2"], size: tuple[int, int], rectangles: Float[Tensor, "N 4"]
) -> Float[Tensor, " N"]:
    """The intersection over union of each `outline` and its rectangle; 0 if most of the smaller is not shared."""
    corner, extent = outline(points, size).chunk(2, dim=1)
    its_corner, its_extent = rectangles.chunk(2, dim=1)
    shared = ((corner + extent).minimum(its_corner + its_extent) - corner.maximum(its_corner)).clamp_min(0).prod(1)
    union = extent.prod(1) + its_extent.prod(1) - shared
    return (shared > extent.prod(1).minimum(its_extent.prod(1)) / 2) * shared / union
