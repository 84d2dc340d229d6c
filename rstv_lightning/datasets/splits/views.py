"""Which clips are views of one take: one performance, seen by any number of cameras."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.datasets.takes import plain

PROBES = 8  # frames of a clip that are looked for in another
SAME = 1.0  # mm between two shapes, on average, below which they are one moment
DISTINCT = 3.0  # mm from most other shapes, without which a match says nothing

Views = dict[int, float]  # a clip's index, and the seconds to add to its video time to get the take's


def distances_within(joints: Float[Tensor, "N J 3"], root: int) -> Float[Tensor, "N distances"]:
    """A pose's shape, which is the same from every camera."""
    return torch.cat([joints - joints[:, root, None], joints - joints.flip(1)], dim=1).norm(dim=-1)


class _Shapes(NamedTuple):
    distances: Float[Tensor, "N distances"]  # mm
    times: Float[Tensor, " N"]

    @classmethod
    def of(cls, clip: Clip, root: int) -> "_Shapes":
        labelled = clip.joints[:, root, 0].isfinite()
        return cls(distances_within(clip.joints[labelled], root).nan_to_num(), clip.times[labelled])


def takes_of(clips: Sequence[Clip], root: int) -> list[Views]:
    """Views share a pose file or a video or, where each camera has a file of its own, the labelled movement."""
    shapes = [_Shapes.of(clip, root) for clip in clips]

    def lead(first: int, second: int) -> float | None:
        """Seconds from the second's video time to the first's, if they show one take."""
        a, b = clips[first], clips[second]
        if a.video == b.video:
            return 0.0
        if a.source and a.source == b.source:
            return b.offset - a.offset
        return _matched_lead(shapes[first], shapes[second]) if plain(a.subject) == plain(b.subject) else None

    takes = []
    waiting = list(range(len(clips)))
    while waiting:
        found = [waiting.pop(0)]
        views = {found[0]: 0.0}
        for known in found:  # which grows meanwhile
            for other in list(waiting):
                if (seconds := lead(known, other)) is not None:
                    views[other] = views[known] + seconds
                    found.append(other)
                    waiting.remove(other)
        takes.append(views)
    return takes


def _matched_lead(first: _Shapes, second: _Shapes) -> float | None:
    if not len(first.times) or not len(second.times):
        return None
    matches: list[tuple[float, float]] = []
    for asked, known, sign in ((first, second, 1), (second, first, -1)):
        probes = torch.linspace(0, len(asked.times) - 1, PROBES).long()
        apart = torch.cdist(asked.distances[probes], known.distances, p=1) / known.distances.shape[1]
        least, rows = apart.min(1)
        sure = (least < SAME) & (apart.median(1).values > DISTINCT)
        leads = sign * (asked.times[probes] - known.times[rows])
        matches += zip(least[sure].tolist(), leads[sure].tolist(), strict=True)
    return min(matches)[1] if matches else None
