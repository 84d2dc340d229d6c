"""From a folder's `clips.csv` and `dataset.yaml` to its takes."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import mode

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.folder.clip_list import ClipRow, read_clip_list
from rstv_lightning.datasets.folder.description import Description, read_description
from rstv_lightning.datasets.folder.rows import check_rows
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.datasets.takes import Filters, Labelled, Listing, Problems, Take, selected
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.timeline import interpolate_within
from rstv_lightning.io.calibration import centred_lens, read_camera
from rstv_lightning.io.files import require_file
from rstv_lightning.io.poses import read_poses
from rstv_lightning.spec import PoseFiles

Labels = tuple[Tensor, Tensor | None]  # world joints (N, J, 3) in mm, and their times in seconds


def list_folder(root: Path, filters: Filters, problems: Problems) -> Listing:
    """The small files are read at once, so that their faults show before any time goes into decoding."""
    rows = []
    with problems.noted():
        rows = selected(read_clip_list(root / "clips.csv", problems), filters)
    description = read_description(root / "dataset.yaml")

    by_models = set()  # the pose files that say so themselves

    @cache
    def labels(path: Path) -> Labels:
        recording = read_poses(path, description.pose_units)
        if recording.model_labelled:
            by_models.add(path)
        return description.world_joints(recording, path).float(), recording.times

    @cache
    def camera(path: Path, name: str) -> Camera:
        return read_camera(path, name, description.calibration_units)

    takes = []
    placed = False  # whether any camera has a place in a world
    for row in rows:
        known = None
        lens = None
        with problems.noted():
            known = labels(row.poses)
        with problems.noted():
            lens = camera(row.calibration, row.camera) if row.calibration else row.focal
            placed |= isinstance(lens, Camera) and lens.is_placed
        with problems.noted():
            if not row.video.is_dir():
                require_file(row.video, "video")
            elif row.fps is None:
                raise InputError(f"{row.where}: {row.video} is a folder of frames, so the column fps is needed")
            if known and lens:
                names = (row.split, row.subject, row.action, row.camera)
                label = partial(_label, row, known, lens, description.in_camera_frame, problems)
                take = Take(row.where, row.video, *names, label, row.fps, str(row.poses), row.offset)
                takes.append(replace(take, model_labelled=description.model_labelled or row.poses in by_models))
    up = description.up or ("z" if placed else "-y")
    dataset = Dataset(description.skeleton, [], description.calibration_units or "mm", up)
    return Listing(replace(dataset, pose_files=pose_files(description, rows)), takes)


def pose_files(description: Description, rows: list[ClipRow]) -> PoseFiles | None:
    """None where they are in no world."""
    if description.in_camera_frame or not rows:
        return None
    return PoseFiles(axes=description.pose_axes, format=mode(row.poses.suffix.lower()[1:] for row in rows))


def _label(
    row: ClipRow, labels: Labels, lens: Camera | float, in_camera_frame: bool, problems: Problems, video: VideoFacts
) -> Labelled:
    count = len(video.times)
    end = count if row.end is None else row.end
    if not row.start < end <= count:
        raise InputError(f"{row.where}: start {row.start} and end {end} do not fit the {count} frames of {row.video}")
    camera = fitted(lens, row, video)
    check_rows(row, len(labels[0]), labels[1], video.times, problems)
    joints = at_times(labels, video, video.times[row.start : end] + row.offset)
    return Labelled(row.start, (joints if in_camera_frame else camera.from_world(joints)).to(torch.float32), camera)


def fitted(lens: Camera | float, row: ClipRow, video: VideoFacts) -> Camera:
    """The clip's camera, from a calibrated one or from a focal length in pixels."""
    if isinstance(lens, Camera):
        return lens.fitted_to(video.size, str(row.video))
    return centred_lens(video.size, lens, row.where)


def at_times(labels: Labels, video: VideoFacts, times: Float[Tensor, " M"]) -> Float[Tensor, "M J 3"]:
    """The labels at these seconds of pose time."""
    joints, pose_times = labels
    if pose_times is None:  # row i is decoded frame i
        joints, pose_times = joints[: len(video.times)], video.times[: len(joints)]
    return interpolate_within(joints, pose_times, times)
