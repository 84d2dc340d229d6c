"""A video with the skeleton drawn over it, beside a view of the same pose from another side."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image as Pillow
from PIL import ImageDraw
from torch import Tensor
from torch.nn.functional import normalize

from rstv_lightning.export.world import World
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.frames import Frame, Image
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector
from rstv_lightning.io.video import frame_rate, write_video
from rstv_lightning.reports.drawing import LEFT, MIDDLE, RIGHT, draw_skeleton, resized
from rstv_lightning.runtime.parallel import read_ahead

BACKDROP = (24, 26, 32)
GRID = (70, 74, 86)
HEIGHTS = (480, 960)  # pixels: smaller video is enlarged, and larger is reduced
AZIMUTH = math.radians(55)  # of the second view, from the camera's
ELEVATION = math.radians(15)


def write_overlay(
    path: Path, frames: Iterable[Frame], prediction: Prediction, skeleton: Skeleton, world: World
) -> None:
    camera = world.camera
    up = axis_vector(world.up, "up")
    height = min(max(camera.size[1], HEIGHTS[0]), HEIGHTS[1])
    zoom = height / camera.size[1]
    width = 2 * math.ceil(zoom * camera.size[0] / 2)
    panel = 2 * round(0.375 * height)
    joints = torch.from_numpy(prediction.joints)
    root = torch.from_numpy(prediction.root)
    over_video = (camera.project(root[:, None] + joints) + 0.5) * zoom - 0.5
    beside, floor = _second_view(joints, camera.rotation.float() @ torch.tensor(up))
    beside, floor = (torch.tensor([width + panel / 2, height / 2]) + 0.9 * panel * points for points in (beside, floor))
    pen = max(2, round(height / 220))

    blank = Pillow.new("RGB", (width + panel, height), BACKDROP)
    draw = ImageDraw.Draw(blank)
    for line in floor.flatten(1).tolist():
        draw.line(line, GRID)
    for place, (word, colour) in enumerate((("left", LEFT), ("right", RIGHT))):
        draw.text((width + 4 * pen + 20 * pen * place, 3 * pen), word, colour, font_size=7 * pen)

    def pictures() -> Iterator[tuple[float, Image]]:
        for row, frame in zip(range(len(prediction.time)), frames, strict=False):
            picture = blank.copy()
            picture.paste(resized(frame, (width, height)))
            draw = ImageDraw.Draw(picture)
            if prediction.tracked[row]:
                draw_skeleton(draw, over_video[row].tolist(), skeleton, pen)
                draw_skeleton(draw, beside[row].tolist(), skeleton, pen + 1)
            else:
                draw.text((width + panel / 2, height / 2), "person lost", MIDDLE, anchor="mm", font_size=9 * pen)
            yield prediction.time[row] - prediction.time[0], np.asarray(picture)

    write_video(path, read_ahead(pictures(), 4), frame_rate(prediction.time) or 25, "superfast")


def _second_view(
    joints: Float[Tensor, "N J 3"], up: Float[Tensor, "3"]
) -> tuple[Float[Tensor, "N J 2"], Float[Tensor, "lines 2 2"]]:
    """Orthographic joints and a grid under the lowest of them, scaled so that every pose fits a unit square."""
    camera_axes = torch.eye(3)
    ahead = camera_axes[2] if abs(up[2]) < 0.95 else -camera_axes[1]  # the latter for a camera that looks straight down
    right = normalize(torch.linalg.cross(ahead, up), dim=0)
    forward = torch.linalg.cross(up, right)
    across = math.cos(AZIMUTH) * right + math.sin(AZIMUTH) * forward
    down = -math.cos(ELEVATION) * up - math.sin(ELEVATION) * torch.linalg.cross(up, across)
    known = joints.nan_to_num()
    view = torch.stack([across, down], dim=1) / (2 * known.norm(dim=-1).max().clamp_min(1))
    half = 0.55 * known.norm(dim=-1).max()
    lines = [
        torch.stack([step * a - b, step * a + b]) * half + (known @ up).min() * up
        for a, b in ((right, forward), (forward, right))
        for step in (-1, -0.5, 0, 0.5, 1)
    ]
    return joints @ view, torch.stack(lines) @ view
