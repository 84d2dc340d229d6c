"""What a user may tell `rstv init` that it would otherwise work out."""

from pathlib import Path
from typing import NamedTuple


class Options(NamedTuple):
    calibration: Path | None = None
    focal: float | None = None  # pixels
    fps: float | None = None  # of the folders of pictures or, where there are none, of the files
    poses: str | None = None  # a pattern that the pose files must match
    names: str | None = None  # a pattern for the pose files' paths
    skeleton: str | None = None  # a preset
    pose_axes: tuple[str, ...] | None = None
    pose_units: str | None = None
    units: str | None = None  # the calibration's
    up: str | None = None
