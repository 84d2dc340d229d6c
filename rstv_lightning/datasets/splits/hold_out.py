"""Validation for data that lists none: whole subjects, or else whole takes, or else a stretch of each take."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median, mode
from typing import NamedTuple

import torch
from jaxtyping import Int
from torch import Tensor

from rstv_lightning.config import ValidationConfig
from rstv_lightning.datasets.clip import Clip, Dataset, HoldOut
from rstv_lightning.datasets.splits.views import Views, takes_of
from rstv_lightning.datasets.takes import plain, selected
from rstv_lightning.io.video import frame_rate

SHARE = 0.1  # of the labelled training frames that should validate
TOO_SMALL = 0.2  # of a fair part of that: a subject or take with less says too little
GAP = 12  # frames, however short the window: nearer ones are all but copies
LEAST_GAP = 0.25  # of what a short take can spare
LONGEST_STEP = 100  # ticks between two frames; the rest of a pause is not filled
NAMED = 5  # subjects or takes that a description lists


class Lengths(NamedTuple):
    """For a stretch, in frames. A take that is too short for all gives up some of the gap, then of the stretch."""

    stretch: int  # that validates, at least
    gap: int  # before it, which neither trains nor validates
    training: int  # that are left to train on, at least; half of the take always is
    rate: float | None = None  # these frames a second; None is the training clips' commonest rate

    @classmethod
    def for_window(cls, window: int, rate: float | None = None) -> "Lengths":
        return cls(window + 1, max(window, GAP), window, rate)


def as_configured(
    dataset: Dataset, settings: ValidationConfig, window: int, rate: float | None, left_out: str | None
) -> Dataset:
    """The splits of a run whose model has this window and frame rate."""
    if left_out is not None:
        dataset = leave_out(dataset, left_out)
    largest: str = settings.hold_out
    if largest == "auto":
        largest = "subjects" if left_out is None else "takes"
    return hold_out(dataset, Lengths.for_window(settings.window or window, settings.frame_rate or rate), largest)


def leave_out(dataset: Dataset, subject: str) -> Dataset:
    """One subject tests and all others train, whatever splits they had."""
    tested = {id(clip) for clip in selected(dataset.clips, {"subject": [subject]}, key="leave_out")}
    return replace(dataset, clips=[replace(c, split="test" if id(c) in tested else "train") for c in dataset.clips])


def hold_out(dataset: Dataset, lengths: Lengths, largest: str = "subjects", share: float = SHARE) -> Dataset:
    """With `val` clips, and with `hold_out` saying how they were made. No seed enters the choice.

    `largest` is the first to try of `subjects`, `takes` and `stretch`. A dataset's own `val` clips are kept.
    """
    root = dataset.skeleton.root
    clips = dataset.split("train")
    if dataset.split("val"):
        return replace(dataset, hold_out=_listed(dataset))
    if not clips:
        return dataset
    if largest == "clip_ends":
        return _clip_ends(dataset)
    frames = [int(clip.in_view(root).sum()) for clip in clips]

    if largest == "subjects" and all(clip.subject for clip in clips):
        subjects = [
            [index for index, clip in enumerate(clips) if plain(clip.subject) == subject]
            for subject in dict.fromkeys(plain(clip.subject) for clip in clips)
        ]
        if held := [subjects[n] for n in choose([sum(frames[i] for i in own) for own in subjects], share)]:
            names = [clips[own[0]].subject for own in held]
            return _whole(dataset, held, HoldOut("subjects", f"whole subjects ({_listing(names)})", names))
    takes = takes_of(clips, root)
    if largest != "stretch" and (chosen := choose([sum(frames[i] for i in take) for take in takes], share)):
        held = [list(takes[n]) for n in chosen]
        names = [f"{clips[own[0]].subject} {clips[own[0]].take_name}".strip() for own in held]
        text = f"whole takes ({_listing(names)}), whose subjects may also train"
        return _whole(dataset, held, HoldOut("takes", text, names))
    return _stretches(dataset, takes, lengths, share)


def choose(sizes: Sequence[float], share: float) -> list[int]:
    """The groups to set aside, so that they make about `share` of the whole and never more than half. Maybe none."""
    total = sum(sizes)
    count = max(1, round(share * len(sizes)))
    fair = share * total / count
    usable = [index for index, size in enumerate(sizes) if TOO_SMALL * fair < size <= total / 2]
    # Among equals, a spread from the last: neighbours in a list tend to be alike.
    step = len(sizes) // count or 1
    usable.sort(key=lambda index: (abs(math.log(sizes[index] / fair)), (len(sizes) - 1 - index) % step, -index))
    return sorted(usable[:count])


def _whole(dataset: Dataset, held: list[list[int]], how: HoldOut) -> Dataset:
    clips = dataset.split("train")
    parts = {index: [replace(clips[index], split="val")] for group in held for index in group}
    return _with_parts(dataset, parts, how)


def _with_parts(dataset: Dataset, parts: dict[int, list[Clip]], how: HoldOut) -> Dataset:
    """`parts` replace the training clips with these indices."""
    clips = [part for index, clip in enumerate(dataset.split("train")) for part in parts.get(index, [clip])]
    return replace(dataset, clips=clips + dataset.split("test"), hold_out=how)


def _stretches(dataset: Dataset, takes: list[Views], lengths: Lengths, share: float) -> Dataset:
    """The same moments are cut from every view of a take."""
    clips = dataset.split("train")
    root = dataset.skeleton.root
    rate = lengths.rate or mode([frame_rate(clip.times.numpy()) or 1.0 for clip in clips])
    parts: dict[int, list[Clip]] = {}
    cuts = []
    for views in takes:
        ticks = {index: ((clips[index].times + lead) * rate + 1e-3).round().long() for index, lead in views.items()}
        labelled = torch.cat([own[clips[index].in_view(root)] for index, own in ticks.items()])
        moments = _filled(labelled.unique(), list(ticks.values()))
        stretch, gap = _fitted(len(moments), lengths, share)
        if not gap:
            continue
        cuts.append((stretch, gap))
        for index, own in ticks.items():
            clip = clips[index]
            end, first = (int((own < moments[-back]).sum()) for back in (stretch + gap, stretch))
            pieces = [clip.part(0, end), replace(clip.part(first, len(clip)), split="val")]
            parts[index] = [piece for piece in pieces if len(piece) and piece.in_view(root).any()]
    if not cuts:
        return dataset
    stretch, gap = (round(median(values)) for values in zip(*cuts, strict=True))
    text = f"the last {stretch} frames of each training take, after a gap of {gap}"
    if stretch < lengths.stretch:
        text += f"; the takes are too short to spare {lengths.stretch}"
    return _with_parts(dataset, parts, HoldOut("stretch", text, optimistic=True))


def _filled(labelled: Int[Tensor, " K"], views: list[Int[Tensor, " N"]]) -> Int[Tensor, " M"]:
    """With the ticks that fall between two labelled frames of a slower video."""
    step = min(LONGEST_STEP, max(int(own.diff().max()) if len(own) > 1 else 1 for own in views))
    between = labelled[:-1, None] + torch.arange(step)
    return torch.cat([between[between < labelled[1:, None]], labelled[-1:]])


def _fitted(count: int, lengths: Lengths, share: float) -> tuple[int, int]:
    """The stretch and the gap for a take with so many labelled frames. Both are 0 if it can spare none."""
    spare = count - max(math.ceil(count / 2), lengths.training)
    if spare < 2:
        return 0, 0
    stretch = max(lengths.stretch, round(share * count))
    gap = max(1, min(lengths.gap, max(spare - stretch, int(LEAST_GAP * spare))))
    return min(stretch, spare - gap), gap


def _listed(dataset: Dataset) -> HoldOut:
    subjects = {plain(clip.subject) for clip in dataset.split("val")}
    clips = [clip for clip in dataset.clips if clip.split != "test" and plain(clip.subject) in subjects]
    if any(len({clips[index].split for index in views}) > 1 for views in takes_of(clips, dataset.skeleton.root)):
        return HoldOut("listed", "the data's own val clips, which share a take with training clips", optimistic=True)
    return HoldOut("listed", "the data's own val clips")


def _clip_ends(dataset: Dataset) -> Dataset:
    """The split of runs whose settings name none. Their checkpoints hold a fingerprint of it, order included."""

    def parts(clip: Clip) -> list[Clip]:
        usable = clip.in_view(dataset.skeleton.root).nonzero()[:, 0]
        count = len(usable) // 10
        if clip.split != "train" or not count:
            return [clip]
        cut = int(usable[-count])
        return [clip.part(0, cut), replace(clip.part(cut, len(clip)), split="val")]

    how = HoldOut("clip_ends", "the last tenth of each training clip, with no gap", optimistic=True)
    return replace(dataset, clips=[part for clip in dataset.clips for part in parts(clip)], hold_out=how)


def _listing(names: list[str]) -> str:
    return ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED} more" if len(names) > NAMED else "")
