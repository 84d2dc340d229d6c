"""Skeletons and heat maps as pictures."""

import math

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image as Pillow
from PIL import ImageDraw, ImageOps
from torch import Tensor

from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.frames import Frame

Colour = tuple[int, int, int]

LEFT = (60, 170, 255)
RIGHT = (255, 130, 40)
MIDDLE = (240, 240, 240)
LABEL = (60, 220, 90)
NUMBER = (255, 235, 80)
CLOSE_UP = 320  # pixels


def joint_colours(skeleton: Skeleton) -> list[Colour]:
    sides = {name: colour for pair in skeleton.mirror for name, colour in zip(pair, (LEFT, RIGHT), strict=True)}
    return [sides.get(name, MIDDLE) for name in skeleton.names]


def draw_skeleton(
    draw: ImageDraw.ImageDraw, points: list[list[float]], skeleton: Skeleton, pen: int, colour: Colour | None = None
) -> None:
    """Joints that are missing, or absurdly far out of the picture, are left out."""
    colours = [colour] * len(points) if colour else joint_colours(skeleton)
    known = [abs(x) + abs(y) < 1e5 for x, y in points]
    for parent, child in skeleton.bones:
        if known[parent] and known[child]:
            draw.line([*points[parent], *points[child]], colours[child], pen)
    for (x, y), own, shown in zip(points, colours, known, strict=True):
        if shown:
            draw.ellipse((x - pen, y - pen, x + pen, y + pen), own)


def draw_number(draw: ImageDraw.ImageDraw, points: Float[Tensor, "J 2"], number: int, pen: int) -> None:
    """Above a skeleton, and inside the picture."""
    size = 5 * pen + 12
    across, top = float(points[:, 0].median()), float(points[:, 1].min())
    if abs(across) + abs(top) < 1e5:
        place = across, max(top - 2 * pen, size)
        draw.text(place, str(number), NUMBER, anchor="ms", font_size=size, stroke_width=2, stroke_fill="black")


def resized(frame: Frame, size: tuple[int, int]) -> Pillow.Image:
    return Pillow.fromarray(frame.reduced(max(1, frame.size[1] // size[1]))).resize(size, Pillow.Resampling.BILINEAR)


def close_up(
    frame: Frame, skeleton: Skeleton, labels: Float[Tensor, "J 2"], predicted: Float[Tensor, "J 2"]
) -> Pillow.Image:
    """The square around the labels, with them in green under the prediction. Both are in pixels."""
    known = labels[labels.isfinite().all(1)].clamp(-max(frame.size), 2 * max(frame.size))
    side = math.ceil(1.3 * float((known.amax(0) - known.amin(0)).max())) + 16
    left, top = ((known.amax(0) + known.amin(0) - side) / 2).round().int().tolist()
    picture = Pillow.fromarray(frame.image).transform(
        (CLOSE_UP, CLOSE_UP), Pillow.Transform.EXTENT, (left, top, left + side, top + side), Pillow.Resampling.BILINEAR
    )
    for points, pen, colour in ((labels, 1, LABEL), (predicted, 2, None)):
        inside = (points + 0.5 - torch.tensor([left, top])) * CLOSE_UP / side - 0.5
        draw_skeleton(ImageDraw.Draw(picture), inside.tolist(), skeleton, pen, colour)
    return picture


def heat_map(strength: Float[np.ndarray, "H W"]) -> Pillow.Image:
    """From 0 to 1."""
    grey = Pillow.fromarray((255 * strength.clip(0, 1)).astype(np.uint8)).resize((CLOSE_UP, CLOSE_UP))
    return ImageOps.colorize(grey, black="#0b0630", mid="#d8432f", white="#fdf6a4")


def point_cloud(
    skeleton: Skeleton, labels: Float[np.ndarray, "J 3"], predicted: Float[np.ndarray, "J 3"]
) -> Float[np.ndarray, "points 6"]:
    """Both skeletons as x, y, z and RGB of points along their bones."""
    steps = np.linspace(0, 1, 16)[:, None]
    rows = []
    for joints, colours in ((labels, [LABEL] * len(labels)), (predicted, joint_colours(skeleton))):
        for parent, child in skeleton.bones:
            rows.append(
                np.c_[joints[parent] + steps * (joints[child] - joints[parent]), np.tile(colours[child], (16, 1))]
            )
    points = np.concatenate(rows)
    return points[np.isfinite(points).all(1)]
