"""A video with each skeleton drawn over it, beside a view of the same poses from another side."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image as Pillow
from PIL import ImageDraw
from torch import Tensor
from torch.nn.functional import normalize, pad

from rstv_lightning.export.world import World
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.frames import Frame, Image
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector
from rstv_lightning.io.video import ROUNDING, frame_rate, write_video
from rstv_lightning.reports.drawing import LEFT, MIDDLE, RIGHT, draw_number, draw_skeleton, resized
from rstv_lightning.runtime.parallel import read_ahead

BACKDROP = (24, 26, 32)
GRID = (70, 74, 86)
HEIGHTS = (480, 960)  # pixels: smaller video is enlarged, and larger is reduced
AZIMUTH = math.radians(55)  # of the second view, from the camera's
ELEVATION = math.radians(15)
LONGEST_PAUSE = 60.0  # seconds; MP4 cannot hold one of hours
SAMPLED_POSES = 10000
STRAY = 0.005  # the share of poses that may reach beyond each edge of that view


def write_overlay(
    path: Path, frames: Iterable[Frame], people: Sequence[Prediction], skeleton: Skeleton, world: World
) -> None:
    camera = world.camera
    up = axis_vector(world.up, "up")
    height = min(max(camera.size[1], HEIGHTS[0]), HEIGHTS[1])
    zoom = height / camera.size[1]
    width = 2 * math.ceil(zoom * camera.size[0] / 2)
    together = len(people) > 1
    panel = 2 * round((0.5 if together else 0.375) * height)
    times = people[0].time
    shown_at = np.diff(times, prepend=times[0]).clip(max=LONGEST_PAUSE).cumsum()
    joints = torch.from_numpy(np.stack([person.joints for person in people], axis=1))
    in_place = joints + torch.from_numpy(np.stack([person.root for person in people], axis=1))[:, :, None]
    over_video = (camera.project(in_place) + 0.5) * zoom - 0.5
    beside, floor = _second_view(in_place if together else joints, camera.rotation.float() @ torch.tensor(up))
    beside, floor = (torch.tensor([width + panel / 2, height / 2]) + 0.9 * panel * points for points in (beside, floor))
    pen = max(2, round(height / 220))

    blank = Pillow.new("RGB", (width + panel, height), BACKDROP)
    draw = ImageDraw.Draw(blank)
    for line in floor.flatten(1).tolist():
        draw.line(line, GRID)
    for place, (word, colour) in enumerate((("left", LEFT), ("right", RIGHT))):
        draw.text((width + 4 * pen + 20 * pen * place, 3 * pen), word, colour, font_size=7 * pen)

    def pictures() -> Iterator[tuple[float, Image]]:
        for row, frame in _rows_of(frames, times):
            picture = blank.copy()
            draw = ImageDraw.Draw(picture)
            present = [column for column, person in enumerate(people) if person.tracked[row]]
            present.sort(key=lambda column: -people[column].root[row, 2])
            for points, own_pen in ((beside, pen - 1 if together else pen + 1), (over_video, pen)):
                if points is over_video:
                    picture.paste(resized(frame, (width, height)))
                for column in present:
                    draw_skeleton(draw, points[row, column].tolist(), skeleton, own_pen)
                for column in present:
                    if number := people[column].person:
                        draw_number(draw, points[row, column], number, own_pen + 1)
            if not present:
                words = "nobody is tracked" if together else "person lost"
                draw.text((width + panel / 2, height / 2), words, MIDDLE, anchor="mm", font_size=9 * pen)
            yield shown_at[row], np.asarray(picture)

    write_video(path, read_ahead(pictures(), 4), frame_rate(times) or 25, "superfast")


def _rows_of(frames: Iterable[Frame], times: Float[np.ndarray, " N"]) -> Iterator[tuple[int, Frame]]:
    """By time, since two readings of a damaged video need not give the same frames."""
    for frame in frames:
        row = int(np.searchsorted(times, frame.time - ROUNDING))
        if row == len(times):
            return
        if times[row] <= frame.time + ROUNDING:
            yield row, frame


def _second_view(
    joints: Float[Tensor, "N people J 3"], up: Float[Tensor, "3"]
) -> tuple[Float[Tensor, "N people J 2"], Float[Tensor, "lines 2 2"]]:
    """Orthographic joints and a grid under them, scaled so that all but stray poses fit a unit square."""
    camera_axes = torch.eye(3)
    ahead = camera_axes[2] if abs(up[2]) < 0.95 else -camera_axes[1]  # the latter for a camera that looks straight down
    right = normalize(torch.linalg.cross(ahead, up), dim=0)
    forward = torch.linalg.cross(up, right)
    across = math.cos(AZIMUTH) * right + math.sin(AZIMUTH) * forward
    down = -math.cos(ELEVATION) * up - math.sin(ELEVATION) * torch.linalg.cross(up, across)
    view = torch.stack([across, down], dim=1)
    axes = torch.stack([right, forward, up], dim=1)

    poses = joints[joints.isfinite().all(-1).all(-1)]
    poses = poses[:: 1 + len(poses) // SAMPLED_POSES] if len(poses) else torch.zeros(1, 1, 3)
    low, high = _bounds(poses @ axes)
    middle = (low + high) / 2
    half = ((high - low) / 2).maximum(0.3 * (high - low)[2])
    steps = torch.linspace(-1, 1, 5).tolist()
    lines = [[(step, -1), (step, 1)] for step in steps] + [[(-1, step), (1, step)] for step in steps]
    floor = pad(middle[:2] + half[:2] * torch.tensor(lines), (0, 1), value=float((poses @ up).amin(1).median()))
    floor = floor @ axes.T @ view

    low, high = _bounds(poses @ view)
    low, high = low.minimum(floor.amin((0, 1))), high.maximum(floor.amax((0, 1)))
    side = (high - low).max().clamp_min(1)
    return (joints @ view - (low + high) / 2) / side, (floor - (low + high) / 2) / side


def _bounds(poses: Float[Tensor, "N J D"]) -> tuple[Float[Tensor, " D"], Float[Tensor, " D"]]:
    return poses.amin(1).quantile(STRAY, dim=0), poses.amax(1).quantile(1 - STRAY, dim=0)
