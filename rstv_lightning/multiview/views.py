"""Which camera of a calibration took each video."""

from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from rstv_lightning.datasets.drafting.pairing import camera_of
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.calibration import camera_names, read_camera
from rstv_lightning.io.video import read_frames


class View(NamedTuple):
    video: Path
    name: str
    camera: Camera


def read_views(videos: Sequence[Path], calibration: Path, default_fps: float) -> list[View]:
    """The cameras' translations are still in the file's own unit."""
    if len({video.resolve() for video in videos}) < max(2, len(videos)):
        raise InputError("triangulation needs two videos or more, each from another camera and each named once")
    views = []
    for video, name in zip(videos, _names(videos, calibration), strict=True):
        size = next(read_frames(video, default_fps, lambda said_later: None)).size
        views.append(View(video, name, read_camera(calibration, name, "mm").fitted_to(size, str(video))))
    for place, view in enumerate(views):
        for other in views[:place]:
            if view.camera.centre.allclose(other.camera.centre):
                raise InputError(
                    f"{calibration} puts {other.name} and {view.name} in the same place; "
                    "triangulation needs each camera's rotation and translation"
                )
    return views


def _names(videos: Sequence[Path], calibration: Path) -> list[str]:
    """Those that the videos' paths name. The others follow in the calibration's order."""
    cameras = camera_names(calibration)
    if len(cameras) < len(videos):
        raise InputError(f"there are {len(videos)} videos, but {calibration} has only the cameras {', '.join(cameras)}")
    paths = [video.absolute() for video in videos]
    named = [camera_of(path, Path(commonpath(paths)), {calibration: cameras})[1] or None for path in paths]
    given = list(filter(None, named))
    free = [name for name in cameras if name not in given]
    if len(set(given)) < len(given):
        twice = next(name for name in given if given.count(name) > 1)
        raise InputError(f"two of the videos are named after the camera {twice}; give one video for each camera")
    if None in named and len(videos) != len(cameras):
        raise InputError(
            f"{calibration} has the cameras {', '.join(cameras)}, and {videos[named.index(None)]} names none of them; "
            "give a video for each in that order, or put each camera's name in its video's"
        )
    return [name or free.pop(0) for name in named]
