"""Calibrating a camera from joints that someone clicked in a few frames of its video."""

from pathlib import Path
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.resection import FEWEST_POINTS, Resection, resect
from rstv_lightning.geometry.timeline import interpolate_within
from rstv_lightning.io.poses import Recording
from rstv_lightning.io.tables import read_table

STEP = 0.02  # seconds between the offsets that are tried


class Clicks(NamedTuple):
    lines: list[int]  # of the file
    frames: Int[Tensor, " N"]
    points: Int[Tensor, " N"]  # of the recording
    pixels: Float[Tensor, "N 2"]


def read_clicks(path: Path, recording: Recording, video: VideoFacts) -> Clicks:
    table = read_table(path, "list of points", ("frame", "joint", "u", "v"))
    table.require_no_spare_cells()
    values = table.numbers(table.rows, {table.column(name): name for name in ("frame", "u", "v")})
    points = []
    width, height = video.size
    for (line, cells), (frame, u, v) in zip(table.rows.items(), values.tolist(), strict=True):
        name = "".join(cells[table.column("joint") :][:1])
        if len(matches := recording.named(name)) != 1:
            raise InputError(f"{path}, line {line}: the joint '{name}' is not one of {', '.join(recording.names)}")
        if frame not in range(len(video.times)):
            raise InputError(
                f"{path}, line {line}: frame is {frame:g}; the video has frames 0 to {len(video.times) - 1}"
            )
        if not (-0.05 < u / width < 1.05 and -0.05 < v / height < 1.05):
            raise InputError(f"{path}, line {line}: u, v = {u:g}, {v:g} is not in the {width}x{height} picture")
        points.append(matches[0])
    if len(points) < FEWEST_POINTS:
        raise InputError(f"{path} has {len(points)} points; give {FEWEST_POINTS} or more, and a few dozen if you can")
    return Clicks(
        list(table.rows), torch.from_numpy(values[:, 0]).long(), torch.tensor(points), torch.from_numpy(values[:, 1:])
    )


def calibrate(clicks: Clicks, recording: Recording, video: VideoFacts) -> Resection:
    """The offset is seconds added to video time to get pose time, and the world is the recording's own."""
    clock = video.times[: len(recording.points)] if recording.times is None else recording.times
    times = video.times[clicks.frames]
    if len(clock) < 2:
        raise InputError("the pose file has a single row; calibrating needs a recording of movement")
    clicked, which = clicks.points.unique(return_inverse=True)
    paths = recording.points[:, clicked]

    def points_at(offset: float) -> Float[Tensor, "N 3"]:
        """Smooth in the offset, as a fit needs, and a little forgiving at the ends."""
        return interpolate_within(paths, clock, times + offset, snap=0, margin=1)[torch.arange(len(times)), which]

    first = float(clock[0] - times.max())
    last = float(clock[-1] - times.min())
    return resect(points_at, clicks.pixels, video.size, torch.arange(first, last + STEP, STEP, dtype=torch.float64))
