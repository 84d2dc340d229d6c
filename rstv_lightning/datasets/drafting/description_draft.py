"""A first `dataset.yaml` for some clips: their skeleton, axes and units."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.drafting.options import Options
from rstv_lightning.datasets.drafting.presets import draft_skeleton
from rstv_lightning.datasets.drafting.projection import (
    FITS,
    Reading,
    Sighting,
    evident_up,
    settle,
    units_of_body,
)
from rstv_lightning.datasets.folder.clip_list import ClipRow
from rstv_lightning.datasets.folder.description import Description, matrix_of
from rstv_lightning.datasets.folder.reader import at_times, fitted
from rstv_lightning.datasets.scans import VideoFacts, scan_video
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.joint_names import match_joints, sided
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.calibration import evident_units, read_camera
from rstv_lightning.io.poses import read_poses
from rstv_lightning.io.predictions import Prediction

SAMPLED_CLIPS = 6
SAMPLED_SECONDS = 2.0  # about the middle of each one's labels

Locator = Callable[[Path, float | None, float, float], Prediction]  # of a video at its fps, from a start to an end


class _Sample(NamedTuple):
    row: ClipRow
    video: VideoFacts
    camera: Camera  # its translation as the file has it
    labels: Float[Tensor, "N J 3"]  # mm in the pose file's axes, for each frame of the video


def draft_description(
    rows: Sequence[ClipRow], options: Options, cache: Cache, locate: Locator
) -> tuple[dict[str, Any], list[str]]:
    """The file's content, and what was found or assumed. `locate` tells where the person's joints are seen."""
    points, unstated = _points([*dict.fromkeys(row.poses for row in rows)])
    preset, section, unused = draft_skeleton(points, options.skeleton)
    notes = [f"Skeleton: {len(section['joints'])} joints, by the preset for {preset.title}. {preset.caveat}".strip()]
    notes += [f"Points that it does not use: {', '.join(unused)}"] * bool(unused)
    description = Description({"skeleton": section}, "the drafted skeleton")
    names = description.skeleton.names
    pose_units = options.pose_units
    if unstated and not pose_units:
        pose_units = _pose_units(unstated, description)
        notes.append(f"Pose files that state no units are in {pose_units}, by the length of the thighs.")

    whole = list({row.video: row for row in rows}.values())
    spread = torch.linspace(0, len(whole) - 1, min(SAMPLED_CLIPS, len(whole))).round().long().tolist()
    samples = [_sample(whole[index], description, pose_units, cache) for index in spread]
    reading, found = _reading(samples, names, options, locate)
    up = options.up or evident_up(
        [s.camera for s in samples], torch.cat([_upright(s, names, reading) for s in samples])
    )
    content = {
        "calibration_units": reading.units,
        "pose_units": pose_units,
        "pose_axes": None if reading.axes == ("x", "y", "z") else list(reading.axes),
        "pose_frame": None if reading.frame == "world" else reading.frame,
        "up": up,
        "skeleton": section,
    }
    return {key: value for key, value in content.items() if value}, [*notes, *found, f"Up is {up}."]


def _points(files: Sequence[Path]) -> tuple[list[str], list[Path]]:
    """The points that all files have, and the files that state no units."""
    shared = None
    unstated = []
    for path in files:
        recording = read_poses(path, "mm")
        owners = Counter(name.rpartition(":")[2] for name in recording.names)  # two people may each have an LKNE
        shared = [
            name
            for name in (recording.names if shared is None else shared)
            if len(recording.named(name)) == 1 and owners[name.rpartition(":")[2]] <= 1
        ]
        unstated += [path] * (not recording.states_units)
    return shared or [], unstated


def _pose_units(files: Sequence[Path], description: Description) -> str:
    hips, knees = (list(sided(description.skeleton.names, part) or ()) for part in ("hip", "knee"))
    units = {}
    for path in files:
        joints = description.world_joints(read_poses(path, "mm"), path)
        units[units_of_body(float((joints[:, hips] - joints[:, knees]).norm(dim=-1).nanmedian()), str(path))] = path
    if len(units) > 1:
        clash = ", and ".join(f"{path} is in {unit}" for unit, path in units.items())
        raise InputError(f"by the length of the thighs, {clash}; state the units in the files")
    return next(iter(units))


def _sample(row: ClipRow, description: Description, pose_units: str | None, cache: Cache) -> _Sample:
    video = scan_video(row.video, row.fps, cache)
    recording = read_poses(row.poses, pose_units)
    labels = at_times(
        (description.world_joints(recording, row.poses), recording.times), video, video.times + row.offset
    )
    if not labels[:, description.skeleton.root].isfinite().any():
        raise InputError(f"{row.poses} labels no frame of {row.video}; write clips.csv yourself, with an offset")
    lens = read_camera(row.calibration, row.camera, "mm") if row.calibration else row.focal
    assert lens is not None
    return _Sample(row, video, fitted(lens, row, video), labels)


def _reading(samples: list[_Sample], names: list[str], options: Options, locate: Locator) -> tuple[Reading, list[str]]:
    moved = [sample.row for sample in samples if sample.camera.translation.any()]
    if options.pose_axes and (options.units or not moved):
        reading = Reading(options.pose_axes, options.units, "world")
        return reading, [f"As given, and not checked: {reading}."]
    seen = [(sample.row, sighting) for sample in samples if (sighting := _sighting(sample, names, locate))]
    if not seen:
        videos = ", ".join(str(sample.row.video) for sample in samples)
        raise InputError(
            f"nobody is found in {videos}, so nothing settles axes and units; give --pose-axes and --units"
        )

    def by_distance() -> str:
        return evident_units(Path(str(moved[0].calibration)), moved[0].camera)

    reading, errors = settle([sighting for _, sighting in seen], options.pose_axes, options.units, by_distance)
    notes = [f"With {reading}, the labels lie {median_low(errors):.1%} of the person's size from where they are seen."]
    for (row, _), error in zip(seen, errors, strict=True):
        if not error <= FITS:
            notes.append(f"warning: they do not in {row.video}. Somebody else may be in view, or its row is wrong.")
    return reading, notes


def _sighting(sample: _Sample, names: list[str], locate: Locator) -> Sighting | None:
    times = sample.video.times
    middle = float(times[sample.labels[:, 0, 0].isfinite()].median())
    seen = locate(
        sample.row.video, sample.row.fps, max(0.0, middle - SAMPLED_SECONDS / 2), middle + SAMPLED_SECONDS / 2
    )
    assert seen.pixels is not None
    theirs = seen.joint_names.tolist()
    matches = match_joints(names, theirs)
    frames = (torch.from_numpy(seen.time)[:, None] - times).abs().argmin(1)
    labels = sample.labels[frames][:, [names.index(name) for name in matches]]
    pixels = torch.from_numpy(seen.pixels[:, [theirs.index(name) for name in matches.values()]])
    usable = torch.from_numpy(seen.tracked) & labels.isfinite().flatten(1).any(1)
    return Sighting(labels[usable], pixels[usable], sample.camera) if usable.any() else None


def _upright(sample: _Sample, names: list[str], reading: Reading) -> Float[Tensor, "N 3"]:
    """From the knees to the shoulders, or else to the hips, in the calibration's world."""
    top, knees = (list(pair or ()) for pair in (sided(names, "shoulder") or sided(names, "hip"), sided(names, "knee")))
    upright = (sample.labels[:, top] - sample.labels[:, knees]).mean(1).double() @ matrix_of(reading.axes).T
    return upright @ sample.camera.rotation if reading.frame == "camera" else upright
