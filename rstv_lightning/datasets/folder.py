"""A lab's own recordings: a folder with `clips.csv` and `dataset.yaml`."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from rstv_lightning.datasets.clip import Clip, Dataset, Scanner, VideoFacts, scan_video
from rstv_lightning.datasets.clip_list import ClipRow, read_clip_list
from rstv_lightning.datasets.description import Description
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.timeline import interpolate_within
from rstv_lightning.io.calibration import read_camera
from rstv_lightning.io.files import require_file
from rstv_lightning.io.poses import read_poses

SMALLEST_BODY = 4.0  # pixels from the root; labels any smaller are in the wrong unit

Filters = Mapping[str, Sequence[str] | None]  # a column of clips.csv, and the values to keep
Labels = tuple[Tensor, Tensor | None]  # world joints (N, J, 3) in mm, and their times in seconds


def read_folder(root: Path, filters: Filters | None = None, scan: Scanner | None = None) -> Dataset:
    """Read and check every selected clip. `scan` may stand in for decoding each video here and now."""
    if not root.is_dir():
        raise InputError(f"data.root: {root} is not a folder; name the one that holds clips.csv and dataset.yaml")
    description = Description(root / "dataset.yaml")
    rows = _select(read_clip_list(root / "clips.csv"), filters or {})

    @cache
    def labels(path: Path) -> Labels:
        recording = read_poses(path, description.pose_units)
        return description.world_joints(recording, path), recording.times

    @cache
    def camera(path: Path, name: str) -> Camera:
        return read_camera(path, name, description.calibration_units)

    # Faults in the small files show before any time goes into decoding.
    for row in rows:
        require_file(row.video, "video")
    parts = [(labels(row.poses), camera(row.calibration, row.camera)) for row in rows]
    videos = list(dict.fromkeys(row.video for row in rows))
    facts = dict(zip(videos, scan(videos) if scan else map(scan_video, videos), strict=True))
    clips = [_clip(row, facts[row.video], *part) for row, part in zip(rows, parts, strict=True)]
    for row, clip in zip(rows, clips, strict=True):
        _check_labels(row, clip, description.skeleton.root)
    return Dataset(description.skeleton, clips, description.calibration_units, description.up)


def _select(rows: list[ClipRow], filters: Filters) -> list[ClipRow]:
    kept = rows
    for column, values in filters.items():
        if values is None:
            continue
        present = {getattr(row, column).lower(): getattr(row, column) for row in rows}
        for value in values:
            if value.lower() not in present:
                raise InputError(f"data.{column}s: no clip has '{value}'; the clips have {list(present.values())}")
        kept = [row for row in kept if getattr(row, column).lower() in map(str.lower, values)]
    return kept


def _clip(row: ClipRow, video: VideoFacts, labels: Labels, camera: Camera) -> Clip:
    count = len(video.times)
    end = count if row.end is None else row.end
    if not row.start < end <= count:
        raise InputError(f"{row.where}: start {row.start} and end {end} do not fit the {count} frames of {row.video}")
    world, pose_times = labels
    if pose_times is None:  # row i is decoded frame i
        world, pose_times = world[:count], video.times[: len(world)]
    times = video.times[row.start : end]
    camera = camera.fitted_to(video.size, str(row.video))
    joints = camera.from_world(interpolate_within(world, pose_times, times + row.offset)).to(torch.float32)
    return Clip(row.video, row.start, times, joints, camera, row.split, row.subject, row.action)


def _check_labels(row: ClipRow, clip: Clip, root: int) -> None:
    labelled = int(clip.joints[:, root].isfinite().all(-1).sum())
    if not labelled:
        raise InputError(
            f"{row.where}: {row.poses} labels the root joint in none of the frames of {row.video}; "
            "check start, end and offset against the pose file's times"
        )
    outside = labelled - int(clip.in_view(root).sum())
    if outside > labelled / 2:
        raise InputError(
            f"{row.where}: the labels project outside the picture in {outside} of {labelled} frames of {row.video}; "
            "check the camera's name, and calibration_units, pose_units and pose_axes in dataset.yaml. "
            "If the person is really out of view, narrow the clip with start and end"
        )
    pixels = clip.camera.project(clip.joints[clip.in_view(root)])
    extent = float((pixels - pixels[:, root, None]).norm(dim=-1).nan_to_num().max())
    if extent < SMALLEST_BODY:
        raise InputError(
            f"{row.where}: every joint projects within {extent:.1f} pixels of the root in {row.video}; "
            f"check the units of {row.poses}, and calibration_units in dataset.yaml"
        )
