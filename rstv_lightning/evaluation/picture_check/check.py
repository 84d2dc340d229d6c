"""Which stretches of a dataset are looked at, and what is said of them."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import torch

from rstv_lightning.datasets.checks.exchanges import frames_text
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.folder.description import matrix_of
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.evaluation.picture_check.fit import FEWEST_FRAMES, Verdict, judge
from rstv_lightning.evaluation.picture_check.sightings import sighting
from rstv_lightning.geometry.joint_names import match_joints, sided
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.units import nearest_axis
from rstv_lightning.io.video import frame_rate
from rstv_lightning.ready.skeleton import LIMBS, SKELETON
from rstv_lightning.runtime.ranks import rank, shared_map
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.tracking.finding.confirmation import looks_human

STRETCH = 1.5  # seconds
STRETCH_FRAMES = 30  # at least
BEFORE_TRAINING = 20  # stretches
THOROUGH = 400  # stretches, or else one of each clip
THIGHS = (200.0, 650.0)  # mm, from a small child's to beyond anybody's
HARMLESS = 0.035  # seconds: an offset of no more, or of one frame, is only a warning
NEARBY = 0.5  # box sides: from further off, the model may have missed the labelled person and seen another

REMEDY = "If `rstv check` draws the labels on the person, with their left in blue, set data.ignore=[picture]"


class _Stretch(NamedTuple):
    clip: int  # its index
    first: int  # rows
    end: int


def check_against_pictures(
    dataset: Dataset, problems: Problems, ignore: Collection[str], cache: Cache, thorough: bool = False
) -> None:
    """Of a fixed sample of the clips or, if `thorough`, of all. It passes over subjects that are not people."""
    if "picture" in ignore or not _built_like_people(dataset):
        return
    clips = [_with_ready_limbs(clip, dataset.skeleton.names) for clip in dataset.clips]
    stretches = _chosen(clips, max(THOROUGH, len(clips)) if thorough else BEFORE_TRAINING)

    def look(stretch: _Stretch) -> Verdict | None:
        """What the small network finds stands only if the large one, which is slower, finds a fault too."""
        clip = clips[stretch.clip]
        for model in ("ready-fast", "ready"):
            seen = sighting(model, clip.part(stretch.first, stretch.end), cache)
            verdict = seen and judge(clip, seen, in_world=dataset.pose_files is not None)
            if not verdict or verdict.kind == "sound":
                break
        return verdict

    by_clip: dict[int, list[Verdict]] = {}
    for stretch, verdict in zip(stretches, shared_map(look, stretches, "Looking for the labelled person"), strict=True):
        if verdict:
            by_clip.setdefault(stretch.clip, []).append(verdict)
    # Labels that lie on nobody are no fault if they are an animal's, whose keeper is in the picture.
    on_someone = any(verdict.kind != "elsewhere" for own in by_clip.values() for verdict in own)
    if not (on_someone or _stand_like_people(dataset)):
        return
    for index, verdicts in by_clip.items():
        clip = clips[index]
        for fault, certain in _faults(clip, [v for v in verdicts if v.kind not in ignore], dataset):
            problems.doubt(f"{clip.source or 'the labels'} on {clip.video}: {fault}", REMEDY, certain)
    if rank() == 0:
        rest = "" if thorough or len(by_clip) == len(clips) else "; rstv check looks at all"
        print(f"The labels of {len(by_clip)} of the {len(clips)} clips were compared with the picture{rest}.")


def _built_like_people(dataset: Dataset) -> bool:
    hips, knees = (sided(dataset.skeleton.names, part) for part in ("hip", "knee"))
    if not (hips and knees and dataset.metric and dataset.clips):
        return False
    thighs = [(c.joints[:, list(hips)] - c.joints[:, list(knees)]).norm(dim=-1).nanmedian() for c in dataset.clips]
    return THIGHS[0] < float(torch.stack(thighs).nanmedian()) < THIGHS[1]


def _stand_like_people(dataset: Dataset) -> bool:
    pose = torch.stack([dataset.skeleton.relative(clip.joints).nanmean(0) for clip in dataset.clips]).nanmean(0)
    return looks_human(dataset.skeleton, pose, None)


def _with_ready_limbs(clip: Clip, names: list[str]) -> Clip:
    """Those that the data lacks are unlabelled."""
    limbs = [SKELETON.names[joint] for joint in LIMBS]
    matches = match_joints(limbs, names)
    joints = [clip.joints[:, [names.index(matches[limb])] if limb in matches else []].mean(1) for limb in limbs]
    return replace(clip, joints=torch.stack(joints, dim=1))


def _chosen(clips: list[Clip], count: int) -> list[_Stretch]:
    """Every pose file has its turn before any has a second, and within it every clip."""
    order = torch.randperm(len(clips), generator=generator_for(0, "stretches")).tolist()
    views: dict[object, int] = {}
    turns = {}
    for place, index in enumerate(order):
        take = clips[index].source or clips[index].video
        views[take] = views.get(take, 0) + 1
        for turn, (first, end) in enumerate(_liveliest(clips[index])):
            turns[_Stretch(index, first, end)] = turn, views[take], place
    return sorted(sorted(turns, key=turns.__getitem__)[:count])


def _liveliest(clip: Clip) -> list[tuple[int, int]]:
    """The first and end rows of its labelled stretches. Those that move most come first, since they show a clock."""
    length = max(STRETCH_FRAMES, STRETCH * (frame_rate(clip.times.numpy()) or 0))
    edges = torch.linspace(0, len(clip), max(1, round(len(clip) / length)) + 1).long().tolist()
    labelled = clip.joints[..., 0].isfinite().any(1)
    moves = clip.joints.diff(dim=0).norm(dim=-1).nansum(1)
    usable = [(first, end) for first, end in pairwise(edges) if labelled[first:end].sum() >= FEWEST_FRAMES]
    return sorted(usable, key=lambda rows: -float(moves[rows[0] : rows[1]].sum()))


def _faults(clip: Clip, verdicts: list[Verdict], dataset: Dataset) -> Iterator[tuple[str, bool]]:
    """One for each kind, and whether it stops training."""
    for kind in dict.fromkeys(verdict.kind for verdict in verdicts if verdict.kind != "sound"):
        own = [verdict for verdict in verdicts if verdict.kind == kind]
        rows = torch.searchsorted(clip.times, torch.cat([verdict.times for verdict in own]) - 1e-4)
        frames = frames_text((clip.start + rows).tolist())
        amounts = [verdict.amount for verdict in own]
        if kind == "offset":
            yield _offset_fault(clip, amounts, frames)
        elif kind == "rate":
            yield (
                f"the labels lie on the person in {frames} only at {median_low(amounts):.3g} times their rate; "
                "correct the pose file's rate, or the video's",
                True,
            )
        elif kind == "axes":
            yield f"the labels lie on the person in {frames} only {_axes_text(own[0], dataset)}", True
        elif kind == "sides":
            limbs = " and ".join(dict.fromkeys(limb for verdict in own for limb in verdict.limbs))
            yield f"left and right are swapped against the picture, in the {limbs}, in {frames}", True
        else:
            yield (
                f"the labels lie on nobody in {frames}, and miss the nearest person by {min(amounts):.0%} of their "
                "size; check that video, pose file and camera belong together, and the offset",
                min(amounts) < NEARBY and 2 * len(own) > len(verdicts),
            )


def _offset_fault(clip: Clip, offsets: list[float], frames: str) -> tuple[str, bool]:
    rate = frame_rate(clip.times.numpy()) or 1
    offset = median_low(offsets)
    count = round(abs(offset) * rate)
    fault = (
        f"the labels are {count} frame{'s' * (count != 1)} ({abs(offset):.3f} s) {'late' if offset > 0 else 'early'} "
        f"in {frames}; write {round(clip.offset + offset, 4) + 0:g} in the column offset of clips.csv"
    )
    if (max(offsets) - min(offsets)) * rate > 2.5:
        fault = (
            f"the labels' clock drifts, and needs offsets from {clip.offset + min(offsets):.3f} to "
            f"{clip.offset + max(offsets):.3f} s in {frames}; check both rates, and the video for dropped frames"
        )
    return fault, max(map(abs, offsets)) > max(HARMLESS, 1.5 / rate)


def _axes_text(verdict: Verdict, dataset: Dataset) -> str:
    assert verdict.turn is not None
    axes = verdict.turn.double() @ matrix_of(dataset.pose_files.axes if dataset.pose_files else "xyz")
    names = ", ".join(map(nearest_axis, axes.numpy()))
    if axes.det() < 0:
        return f"as a mirror image, with the axes [{names}]; negate one axis in the pose file"
    if dataset.pose_files:
        return f"with other axes; write pose_axes: [{names}] in dataset.yaml"
    return f"with the axes [{names}] of their present ones; correct pose_axes in dataset.yaml"
