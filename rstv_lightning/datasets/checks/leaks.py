"""Moments of one take that are tested on and also learned from, through another camera or a copied file."""

import filecmp
from collections.abc import Collection, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree
from torch import Tensor

from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.splits.views import PROBES, SAME, distances_within
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.geometry.timeline import interpolate_within

INTERPOLATION = 0.1  # of the change from one frame to the next: what resampling to another camera's clock may add
ROUGHLY = 2.0  # ... and what is left before the clocks are matched to a part of a frame
FEWEST = 5  # frames that must be alike
NEARLY_ALL = 0.9  # of those that two clips would share
PLENTY = 50  # alike frames, which settle it whatever the others are
MOVEMENT = 10  # times the difference between two clips: how far their shapes must move. Anybody stands still alike
SHIFTS = torch.arange(-12, 13) / 8  # frames around the nearest shape, at which the clocks are tried


class _Labels(NamedTuple):
    clip: Clip
    shapes: Float[Tensor, "N distances"]  # mm; NaN where missing
    rows: Int[Tensor, " M"]  # those that are labelled

    @classmethod
    def of(cls, clip: Clip, root: int) -> "_Labels":
        shapes = distances_within(clip.joints, root)
        return cls(clip, shapes, shapes.isfinite().any(1).nonzero()[:, 0])


class _Shared(NamedTuple):
    first: int  # frames of the test clip's video
    last: int
    other: Clip


def check_leaks(dataset: Dataset, problems: Problems, ignore: Collection[str]) -> None:
    """A leak that is meant is still a warning, so that it stands beside the figures. So is one into validation."""
    listed = dataset.hold_out is None or dataset.hold_out.method == "listed"
    for split, before in (("test", ("train", "val")), ("val", ("train",) * listed)):
        scored = dataset.split(split)
        learned = [clip for clip in dataset.clips if clip.split in before]
        for index, (first, last, other) in sorted(_shared_moments(scored, learned, dataset.skeleton.root).items()):
            problems.doubt(
                f"the same moments are in two splits, so the {split} figures flatter: frames {first} to {last} of "
                f"{_named(scored[index])} are in {split}, and {_named(other)} shows them in {other.split}",
                "Keep each moment of a take in one split, with all its cameras. If it is meant, as in a test of a new "
                "viewpoint, set data.ignore=[takes]",
                certain=split == "test" and "takes" not in ignore,
            )


def _named(clip: Clip) -> str:
    return f"{clip.video} ({Path(clip.source).name})" if clip.source else str(clip.video)


def _shared_moments(tested: list[Clip], learned: list[Clip], root: int) -> dict[int, _Shared]:
    """For each test clip that has any. With one pose file the clocks tell, even of a movement that repeats exactly."""
    if not (tested and learned):
        return {}
    tests, others = ([_Labels.of(clip, root) for clip in clips] for clips in (tested, learned))
    tests_sources, others_sources = ({clip.source for clip in clips} - {""} for clips in (tested, learned))
    size = cache(lambda path: Path(path).stat().st_size)
    copies = {
        (a, b)
        for a, b in product(tests_sources, others_sources)
        if a == b or (size(a) == size(b) and filecmp.cmp(a, b, shallow=False))
    }
    found: dict[int, _Shared] = {}
    for (index, test), other in product(enumerate(tested), learned if copies else ()):
        if (test.source, other.source) in copies and (rows := _same_times(test, other, root)):
            found.setdefault(index, _Shared(test.start + rows[0], test.start + rows[-1], other))

    backwards = ((index, match, -lead) for match, index, lead in _candidates(others, tests))
    for index, match, lead in [*_candidates(tests, others), *backwards]:
        test, other = tested[index], learned[match]
        if index in found or (test.source, other.source) in copies:
            continue
        if rows := _same_movement(tests[index], others[match], lead):
            found[index] = _Shared(test.start + rows[0], test.start + rows[-1], other)
    return found


def _same_times(test: Clip, other: Clip, root: int) -> list[int]:
    """The test clip's labelled rows that fall within the other's labelled time."""
    times = test.times + test.offset
    known = other.times[other.joints[:, root, 0].isfinite()] + other.offset
    if not len(known):
        return []
    inside = (times > known[0] - 1e-4) & (times < known[-1] + 1e-4) & test.joints[:, root, 0].isfinite()
    return inside.nonzero()[:, 0].tolist()


def _candidates(asked: list[_Labels], known: list[_Labels]) -> Iterator[tuple[int, int, float]]:
    """A clip of each list, and the seconds from the first's video time to the second's at which they look most alike.

    Wherever two clips overlap, an end of one lies in the other, and the probes include both ends.
    """
    if not any(len(labels.rows) for labels in known):
        return
    owners = torch.cat([torch.full((len(labels.rows),), index) for index, labels in enumerate(known)])
    times = torch.cat([labels.clip.times[labels.rows] for labels in known])
    tree = KDTree(torch.cat([labels.shapes[labels.rows] for labels in known]).nan_to_num(), balanced_tree=False)
    for index, labels in enumerate(asked):
        if len(rows := labels.rows) < FEWEST:
            continue
        probes = rows[torch.linspace(0, len(rows) - 1, PROBES).long()]
        # A copy's shape lies between two of the original's, so it is nearer than the next frame is.
        steps = labels.shapes[rows].nan_to_num().diff(dim=0).norm(dim=1)
        reach = float(steps.quantile(0.9)) + SAME * labels.shapes.shape[1] ** 0.5
        _, nearest = tree.query(labels.shapes[probes].nan_to_num(), distance_upper_bound=reach)
        for probe, row in zip(probes.tolist(), nearest.tolist(), strict=True):
            if row < len(times):
                yield index, int(owners[row]), float(times[row] - labels.clip.times[probe])


def _same_movement(test: _Labels, other: _Labels, lead: float) -> list[int]:
    """The test clip's rows that the other repeats about `lead` seconds later."""
    times = other.clip.times
    if min(len(times), len(test.clip)) < FEWEST:
        return []

    def differences(shift: float) -> Float[Tensor, " N"]:
        return (interpolate_within(other.shapes, times, test.clip.times + lead + shift) - test.shapes).abs().nanmean(1)

    def mostly(alike: Bool[Tensor, " N"]) -> bool:
        return int(alike.sum()) >= max(FEWEST, min(PLENTY, NEARLY_ALL * int(shared.sum())))

    step = max(float(own.diff().median()) for own in (times, test.clip.times))
    rough = differences(0)
    shared = rough.isfinite()
    speed = test.shapes[shared].diff(dim=0).abs().nanmean().nan_to_num() / test.clip.times.diff().median()
    if not mostly(rough < SAME + ROUGHLY * step * speed):
        return []
    apart = min(map(differences, (step * SHIFTS).tolist()), key=lambda own: float(own.nanmean().nan_to_num(torch.inf)))
    shared = apart.isfinite()
    if not mostly(alike := apart < SAME + INTERPOLATION * step * speed):
        return []
    shapes = test.shapes[alike]
    movement = (shapes - shapes[0]).abs().nanmean(1).max()
    return alike.nonzero()[:, 0].tolist() if movement > max(SAME, MOVEMENT * float(apart[alike].mean())) else []
