"""Left and right exchanged in one take, or in some of its frames, as far as the labels alone can tell."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import cosine_similarity, pad

from rstv_lightning.datasets.checks.anatomy import knees_bend_backwards
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.geometry.joint_names import sided
from rstv_lightning.geometry.skeleton import Skeleton

APART = 0.08  # of the body's reach from the root: a pair that is any closer has no sides to speak of
REVERSED = 0.35  # how far the line between a pair moves if they changed places, over how far it moves if not
SUDDEN = 4.0  # times the usual step: how far it must have moved
USUAL = 9  # steps, whose median is the usual one
BLENDED = 3  # frames: interpolation to the video's clock may spread an exchange over so many more
LONGEST_GAP = 0.25  # seconds, within which nobody turns round
BRIEF = 2  # frames: an exchange of no more is a glitch, and only a warning
WELL_BENT = 0.12  # beyond what the place of a marker does to a straight knee
LISTED = 5  # runs of frames in a message

REMEDY = "Correct or blank those points. If that is how they are, set data.ignore=[sides]"


def check_exchanges(dataset: Dataset, problems: Problems, ignore: Collection[str]) -> None:
    """Of the cameras that show the same rows of a pose file, one speaks for all."""
    views = {(clip.source or clip.video, clip.offset, clip.start, len(clip)): clip for clip in dataset.clips}
    for clip in () if "sides" in ignore else views.values():
        for fault, certain in _faults(clip, dataset.skeleton):
            problems.doubt(f"{clip.source or 'the labels'}: {fault} of {clip.video}", REMEDY, certain)


def _faults(clip: Clip, skeleton: Skeleton) -> Iterator[tuple[str, bool]]:
    swaps = _swaps(clip, skeleton)
    for rows, who in swaps.items():
        frames = frames_text(clip.start + row for row in rows)
        # A model's labels have such slips, and nobody is at hand to mend them.
        certain = len(rows) > BRIEF and not clip.model_labelled
        yield f"{', '.join(who)} change places at a jump, and are swapped against the rest in {frames}", certain
    if not swaps and (sign := _sign_of_whole_take(clip, skeleton)):
        yield f"left and right look swapped, since {sign}, in frames {clip.start} to {clip.start + len(clip) - 1}", True


def _swaps(clip: Clip, skeleton: Skeleton) -> dict[tuple[int, ...], list[str]]:
    """Rows, and who is swapped in them. All pairs together show it more surely than each, so they come first."""
    if not skeleton.mirror:
        return {}
    reach = float(skeleton.relative(clip.joints).norm(dim=-1).nanmedian(0).values.nan_to_num().max())
    lefts, rights = (list(map(skeleton.names.index, side)) for side in zip(*skeleton.mirror, strict=True))
    across = clip.joints[:, lefts] - clip.joints[:, rights]
    if rows := _exchanged(across, clip.times, APART * reach):
        return {rows: ["left and right"]}
    swaps: dict[tuple[int, ...], list[str]] = {}
    for pair, own in zip(skeleton.mirror, across.split(1, dim=1), strict=True):
        if rows := _exchanged(own, clip.times, APART * reach):
            swaps.setdefault(rows, []).append(" and ".join(pair))
    return swaps


def _exchanged(across: Float[Tensor, "N pairs 3"], times: Float[Tensor, " N"], least: float) -> tuple[int, ...]:
    """The rows in which the lines between pairs point the other way. Of the two ways, the rarer is the wrong one."""
    rows = across.isfinite().any((1, 2)).nonzero()[:, 0]
    if len(rows) < USUAL:
        return ()
    across = across[rows]
    times = times[rows]

    def moves(lag: int) -> list[Tensor]:
        """How far the lines move over so many rows: as they are, and if the later ones are reversed."""
        return [(across[lag:] - sign * across[:-lag]).norm(dim=-1).nanmean(1) for sign in (1, -1)]

    speeds = pad(torch.minimum(*moves(1)) / times.diff(), (USUAL // 2, USUAL // 2), value=torch.nan)
    usual = speeds.unfold(0, USUAL, 1).nanmedian(1).values
    jumps = torch.zeros(len(rows), dtype=torch.long)  # into each row
    for lag in range(1, BLENDED + 2):
        kept, crossed = moves(lag)
        seconds = times[lag:] - times[:-lag]
        sudden = (kept > SUDDEN * usual[: len(kept)] * seconds) & (seconds < LONGEST_GAP)
        for row in (sudden & (kept > 2 * least) & (crossed < REVERSED * kept)).nonzero()[:, 0].tolist():
            after = slice(row + 1, row + lag + 1)
            if not jumps[after].any():
                turned = (across[after] * across[row]).nansum((1, 2)) < 0
                jumps[row + 1 + int(turned.int().argmax())] = 1
    odd = jumps.cumsum(0) % 2 == 1
    return tuple(rows[odd if odd.sum() <= len(odd) / 2 else ~odd].tolist())


def _sign_of_whole_take(clip: Clip, skeleton: Skeleton) -> str | None:
    if knees_bend_backwards(skeleton.names, clip.joints, WELL_BENT):
        return "the knees bend backwards"
    pairs = [pair for part in ("hip", "shoulder") if (pair := sided(skeleton.names, part))]
    if len(pairs) == 2:
        hips, shoulders = (clip.joints[:, left] - clip.joints[:, right] for left, right in pairs)
        if cosine_similarity(hips, shoulders).nanmedian() < -0.5:
            return "the shoulders face the other way from the hips"
    return None


def frames_text(frames: Iterable[int]) -> str:
    """Increasing frame numbers, as in `frames 3, 10 to 19`."""
    groups = groupby(enumerate(frames), key=lambda pair: pair[1] - pair[0])
    runs = [[frame for _, frame in run] for _, run in groups]
    listed = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:LISTED])
    return f"frames {listed}" + (f" and {len(runs) - LISTED} more stretches" if len(runs) > LISTED else "")
