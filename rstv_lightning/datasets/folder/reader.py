"""From a folder's `clips.csv` and `dataset.yaml` to its takes."""

from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.folder.clip_list import ClipRow, read_clip_list
from rstv_lightning.datasets.folder.description import Description
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.datasets.takes import Filters, Labelled, Listing, Problems, Take, selected
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.timeline import interpolate_within
from rstv_lightning.io.calibration import read_camera
from rstv_lightning.io.files import require_file
from rstv_lightning.io.poses import read_poses

Labels = tuple[Tensor, Tensor | None]  # world joints (N, J, 3) in mm, and their times in seconds


def list_folder(root: Path, filters: Filters, problems: Problems) -> Listing:
    """The small files are read at once, so that their faults show before any time goes into decoding."""
    rows = []
    with problems.noted():
        rows = selected(read_clip_list(root / "clips.csv", problems), filters)
    description = Description(root / "dataset.yaml")

    @cache
    def labels(path: Path) -> Labels:
        recording = read_poses(path, description.pose_units)
        return description.world_joints(recording, path).float(), recording.times

    @cache
    def camera(path: Path, name: str) -> Camera:
        return read_camera(path, name, description.calibration_units)

    takes = []
    for row in rows:
        known = None
        lens = None
        with problems.noted():
            known = labels(row.poses)
        with problems.noted():
            lens = camera(row.calibration, row.camera)
        with problems.noted():
            if not row.video.is_dir():
                require_file(row.video, "video")
            elif row.fps is None:
                raise InputError(f"{row.where}: {row.video} is a folder of frames, so the column fps is needed")
            if known and lens:
                names = (row.split, row.subject, row.action, row.camera)
                label = partial(_label, row, known, lens)
                fps = row.fps if row.video.is_dir() else None
                takes.append(Take(row.where, row.video, *names, label, fps, str(row.poses), row.offset))
    return Listing(Dataset(description.skeleton, [], description.calibration_units, description.up), takes)


def _label(row: ClipRow, labels: Labels, camera: Camera, video: VideoFacts) -> Labelled:
    count = len(video.times)
    end = count if row.end is None else row.end
    if not row.start < end <= count:
        raise InputError(f"{row.where}: start {row.start} and end {end} do not fit the {count} frames of {row.video}")
    world, pose_times = labels
    if pose_times is None:  # row i is decoded frame i
        world, pose_times = world[:count], video.times[: len(world)]
    camera = camera.fitted_to(video.size, str(row.video))
    joints = camera.from_world(interpolate_within(world, pose_times, video.times[row.start : end] + row.offset))
    return Labelled(row.start, joints.to(torch.float32), camera)
