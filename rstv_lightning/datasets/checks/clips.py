"""Checks of each clip, and of all together: units, axes, clocks, sides and leaks between splits."""

from collections import defaultdict
from collections.abc import Collection
from itertools import combinations
from typing import Any

import torch

from rstv_lightning.datasets.checks.anatomy import anatomy_warnings, side_faults
from rstv_lightning.datasets.checks.movement import FROZEN, movement_fault
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.datasets.takes import Problems, Take
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.cache.keys import fingerprint

SMALLEST_BODY = 4.0  # pixels from the root; labels any smaller are in the wrong unit
BODY_SIZES = (2.0, 30000.0)  # mm from the root to the furthest joint
SPIKE = 0.15  # of that distance: a jump away and straight back that no body makes between frames

SETTINGS = "check the camera's name, and calibration_units, pose_units and pose_axes in dataset.yaml"
Made = tuple[Take, Clip, VideoFacts]


def check_clip(
    take: Take, clip: Clip, video: VideoFacts, skeleton: Skeleton, problems: Problems, ignore: Collection[str]
) -> None:
    if take.withheld:
        return
    root = skeleton.root
    where = take.where
    source = take.source or "the pose file"
    labelled = int(clip.joints[:, root].isfinite().all(-1).sum())
    in_view = clip.in_view(root)
    if not labelled:
        raise InputError(
            f"{where}: {source} labels the root joint in none of the frames of {clip.video}, so they do not overlap "
            "in time; check start, end and offset against the pose file's times"
        )
    if (outside := labelled - int(in_view.sum())) > labelled / 2:
        raise InputError(
            f"{where}: the labels project outside the picture in {outside} of {labelled} frames of {clip.video}; "
            f"{SETTINGS}. If the person is really out of view, narrow the clip with start and end"
        )
    pixels = clip.camera.project(clip.joints[in_view])
    extent = float((pixels - pixels[:, root, None]).norm(dim=-1).nan_to_num().max())
    reach = float(skeleton.relative(clip.joints[in_view]).norm(dim=-1).nan_to_num().amax(1).median())
    if extent < SMALLEST_BODY or (reach and not BODY_SIZES[0] < reach < BODY_SIZES[1]):
        raise InputError(
            f"{where}: the joints lie within {reach:.4g} mm of the root, and {extent:.1f} pixels in {clip.video}; "
            f"check the units of {source}, and calibration_units in dataset.yaml"
        )
    if labelled < len(clip) / 2:
        problems.warnings.append(f"{where}: only {labelled} of {len(clip)} frames are labelled; check offset and end")
    if spikes := _spikes(clip, skeleton, reach):
        problems.warnings.append(f"{where}: the labels spike, in {source}, at {spikes}; blank those points")
    if "movement" not in ignore and (fault := movement_fault(clip, video, skeleton)):
        problems.doubt(
            f"{where}: {fault} in {clip.video}; {SETTINGS}, the offset, and that the calibration is for this "
            "resolution and rotation",
            "If `rstv check` draws them on the person, set data.ignore=[movement]",
            certain=fault != FROZEN,
        )


def _spikes(clip: Clip, skeleton: Skeleton, reach: float) -> str:
    steps = clip.joints.diff(dim=0)
    there = steps[:-1]
    back = steps[1:]
    size = torch.minimum(there.norm(dim=-1), back.norm(dim=-1))
    found = ((size > SPIKE * reach) & ((there + back).norm(dim=-1) < size / 2)).nonzero().tolist()
    places = [f"frame {clip.start + row + 1} ({skeleton.names[joint]})" for row, joint in found[:5]]
    return ", ".join(places) + (f" and {len(found) - 5} more" if len(found) > 5 else "")


def _same_labels(a: Clip, b: Clip, start: int, end: int) -> bool:
    first, second = (clip.joints[start - clip.start : end - clip.start] for clip in (a, b))
    return torch.allclose(first, second, atol=1.0, equal_nan=True)


def check_frames(made: list[Made], problems: Problems) -> list[Clip]:
    """No frame of a video may be in two splits. It returns the clips that repeat none."""
    repeating = set()
    by_content: dict[Any, list[Made]] = defaultdict(list)
    for one in made:
        by_content[fingerprint(one[2].times, one[2].thumbnails())].append(one)  # so a copied file is known too
    for (first, a, _), (second, b, _) in (pair for group in by_content.values() for pair in combinations(group, 2)):
        start = max(a.start, b.start)
        end = min(a.start + len(a), b.start + len(b))
        if a.split != b.split and start < end and (a.video.samefile(b.video) or _same_labels(a, b, start, end)):
            problems.errors.append(
                f"{first.where} and {second.where}: frames {start} to {end - 1} of {a.video} are in two splits, "
                f"{a.split} and {b.split}; keep each frame in one, with start and end"
            )
            repeating.add(id(b))
    return [clip for _, clip, _ in made if id(clip) not in repeating]


def check_dataset(dataset: Dataset, problems: Problems, ignore: Collection[str]) -> None:
    for fault in () if "sides" in ignore else side_faults(dataset):
        problems.doubt(fault, "If that is how they are, set data.ignore=[sides]")
    problems.warnings += anatomy_warnings(dataset)
