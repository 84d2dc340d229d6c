"""Cutting a box out of a frame, in two steps that training and prediction share.

`cut_region` shrinks whole pixels around a box, anti-aliased and still as bytes: this is what the cache stores.
`sample_crops` then reads exact, shifted or turned crops from a batch of regions, on any device.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate, pad

from rstv_lightning.geometry.boxes import shifted
from rstv_lightning.io.frames import Frame, Image, Rectangle
from rstv_lightning.nn.heatmaps import unit_square

# A large person is cut from a frame that was shrunk as its colours were converted. Halving costs more than it saves.
REDUCTIONS = (16, 8, 4)
DETAIL = 132  # pixels; smaller regions choose the reduction that one this size would, so that they share it
DIRECT = 4  # frame pixels for each of a region's, from which halving the detail of its colours loses nothing
SPARE = 0.2  # of a patch's side, converted around it so that the person's crop needs no more


class Regions(NamedTuple):
    """Small pictures, each around one box. A single region has no leading axis."""

    pixels: UInt8[Tensor, "*N S S 3"]
    placement: Float[Tensor, "*N 4"]  # the box's centre x, y, width and height, where the region spans -1 to 1

    @classmethod
    def stack(cls, regions: Sequence["Regions"]) -> "Regions":
        return cls(*map(torch.stack, zip(*regions, strict=True)))

    def to(self, device: torch.device) -> "Regions":
        return Regions(self.pixels.to(device), self.placement.to(device))


def cut_region(frame: Frame, box: Sequence[float], margin: float, size: int) -> Regions:
    """About `margin` box sides around the box (u, v, side), as `size` pixels. The frame's edge repeats outwards."""
    pixels, placement = _cut(frame, box, margin, size)
    return Regions(torch.from_numpy(pixels), torch.from_numpy(np.array(placement, np.float32)))


def cut_regions(
    frames: Sequence[Frame], boxes: Iterable[Sequence[float]], margin: float, size: int, direct: bool = False
) -> Regions:
    """The same for many boxes, each in its own frame. `direct` is quicker where nothing else is cut from a frame."""
    cuts = [_cut(frame, box, margin, size, direct) for frame, box in zip(frames, boxes, strict=True)]
    pixels = np.array([pixels for pixels, _ in cuts])
    placements = np.array([placement for _, placement in cuts], np.float32)
    return Regions(torch.from_numpy(pixels), torch.from_numpy(placements))


class _Span(NamedTuple):
    """How a region is cut along one axis."""

    low: int  # the pixels to take
    high: int
    before: int  # the region's pixels that lie outside the frame, at each end
    after: int
    centre: float  # of the box, where the region spans -1 to 1
    extent: float


def _cut(
    frame: Frame, box: Sequence[float], margin: float, size: int, direct: bool = False
) -> tuple[Image, list[float]]:
    u, v, side = box
    reduction = next((factor for factor in REDUCTIONS if margin * side / factor >= 1.3 * max(size, DETAIL)), 1)
    if direct:
        # The rectangle is shrunk as its colours are converted, and those are stored for pairs of pixels.
        reduction = 2 if frame.has_planes and margin * side >= DIRECT * size else 1
    width, height = (-(-length // reduction) for length in frame.size)
    across = width / frame.size[0]
    down = height / frame.size[1]
    x = _span(across * (u + 0.5), across * side, margin, size, width)
    y = _span(down * (v + 0.5), down * side, margin, size, height)
    shape = size - y.before - y.after, size - x.before - x.after
    rectangle = Rectangle(*(reduction * edge for edge in (x.low, y.low, x.high, y.high)))
    if reduction == 1:
        inside = frame.part(rectangle, 0 if direct else SPARE)
    elif direct:
        inside = frame.shrunk_part(rectangle, shape[::-1])
    else:
        inside = frame.reduced(reduction)[y.low : y.high, x.low : x.high]
    pixels = torch.from_numpy(inside.copy()[None].transpose(0, 3, 1, 2))
    if inside.shape[:2] != shape:
        pixels = interpolate(pixels, shape, mode="bilinear", antialias=True)
    if shape != (size, size):
        pixels = pad(pixels, (x.before, x.after, y.before, y.after), mode="replicate")
    return pixels.numpy()[0].transpose(1, 2, 0), [x.centre, y.centre, x.extent, y.extent]


def _span(centre: float, side: float, margin: float, size: int, limit: int) -> _Span:
    """`centre` is from the frame's edge, and `limit` is the frame's length."""
    zoom = size / (margin * side)
    start = centre - margin * side / 2
    low = min(max(round(start), 0), limit - 1)
    high = min(max(round(start + margin * side), low + 1), limit)
    before = min(max(round((low - start) * zoom), 0), size - 1) if start < 0 else 0
    length = min(max(round((high - low) * zoom), 1), size - before) if high == limit else size - before
    unit = 2 * length / ((high - low) * size)  # one pixel of the frame, in the region's coordinates
    return _Span(low, high, before, size - before - length, 2 * before / size - 1 + (centre - low) * unit, side * unit)


def sample_crops(
    regions: Regions, size: int, shift: Float[Tensor, "N 3"] | None = None, roll: Float[Tensor, " N"] | None = None
) -> Float[Tensor, "N 3 size size"]:
    """RGB from 0 to 1 of each region's box, after a shift (see `boxes.shifted`) and a turn of the box in radians.

    One region may serve many shifts. The grid is built here because kornia's warps are slower; see `docs/speed.md`.
    """
    placement = regions.placement if shift is None else shifted(regions.placement, shift)
    centre, extent = placement[..., None].chunk(2, dim=1)
    points = unit_square(size, centre.device).flatten(2)
    if roll is None:
        grid = torch.addcmul(centre, extent, points)
    else:
        grid = torch.baddbmm(centre, extent * turn(roll), points.expand(len(roll), -1, -1))
    pixels = regions.pixels.permute(0, 3, 1, 2).float().expand(grid.shape[0], -1, -1, -1)
    grid = grid.mT.unflatten(1, (size, size))
    return grid_sample(pixels, grid, padding_mode="border", align_corners=False).mul_(1 / 255)


def as_seen(points: Float[Tensor, "N J D"], shift: Float[Tensor, "N 3"], roll: Float[Tensor, " N"]) -> Tensor:
    """Where `sample_crops` shows points, in crop sides from the centre. A third coordinate is depth."""
    plane = (points[..., :2] - shift[:, None, :2]) @ turn(roll)
    return torch.cat([plane, points[..., 2:]], dim=-1) / shift[:, None, 2:].exp()


def turn(roll: Float[Tensor, " N"]) -> Float[Tensor, "N 2 2"]:
    """The turned box's axes, as columns: `points @ turn(roll)` is where its crop shows those points."""
    cos = roll.cos()
    sin = roll.sin()
    return torch.stack([cos, -sin, sin, cos], dim=-1).unflatten(-1, (2, 2))
