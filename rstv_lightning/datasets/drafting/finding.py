"""The videos, pose files and calibrations under a folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from natsort import natsorted

from rstv_lightning.errors import InputError
from rstv_lightning.io.calibration import camera_names
from rstv_lightning.io.frame_folders import holds_pictures
from rstv_lightning.io.poses import READERS, read_poses
from rstv_lightning.io.run_folder import METRICS, RUN_CONFIG

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv"}


class Found(NamedTuple):
    videos: list[Path]  # files, and folders of pictures
    poses: list[Path]
    cameras: dict[Path, list[str]]  # each calibration's names
    unreadable: list[str]  # what is wrong with files that have the suffix of a pose file or a calibration


def find_files(root: Path) -> Found:
    found = Found([], [], {}, [])
    for path in natsorted(_paths(root), key=str):
        suffix = path.suffix.lower()
        try:
            if path.is_dir() or suffix in VIDEO_SUFFIXES:
                found.videos.append(path)
            elif suffix in READERS:
                read_poses(path, "mm")
                found.poses.append(path)
            elif suffix == ".toml" and (names := camera_names(path)):
                found.cameras[path] = names
        except InputError as error:
            found.unreadable.append(str(error))
    return found


def _paths(root: Path) -> Iterator[Path]:
    """Files and folders of pictures, through links. Hidden ones and runs' folders are left out."""
    seen = set()
    for folder, inner, files in os.walk(root, followlinks=True):
        here = Path(folder)
        is_run = here != root and (RUN_CONFIG in files or METRICS in files) and "model" in inner
        if here.resolve() in seen or is_run:
            inner.clear()
            continue
        seen.add(here.resolve())
        inner[:] = sorted(name for name in inner if not name.startswith((".", "__MACOSX")))
        yield from (here / name for name in files if not name.startswith("."))
        if here != root and holds_pictures(here) and not any(Path(f).suffix.lower() in VIDEO_SUFFIXES for f in files):
            yield here
