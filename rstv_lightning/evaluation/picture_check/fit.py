"""How well labels lie on a person who is seen, as they are and with each of the usual mistakes undone.

Distances are in sides of the person's box, which is about two metres. Sound labels are 0.02 to 0.08 off.
"""

from itertools import permutations, product
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.evaluation.picture_check.sightings import Sighting
from rstv_lightning.geometry.timeline import interpolate_within
from rstv_lightning.io.video import frame_rate

CLOSE = 0.03  # a misfit at which no gross mistake is looked for
ON = 0.1  # ... up to which labels are on the person
OFF = 0.16  # ... and from which they are not
FAR = 10.0  # ... and that of labels behind the camera
CLEARLY = 0.7  # of the misfit as it is: what undoing a mistake must leave at most
NOTICEABLY = 0.82  # ... and a small offset. With exact labels, chance leaves 0.9
FEWEST_FRAMES = 10
FEWEST_JOINTS = 4
MOST_FRAMES = 50  # of a stretch, at which a gross mistake is tried
LONGEST_OFFSET = 10.0  # seconds
SMALL_OFFSET = 0.3  # seconds
RATES = (1 / 4, 1 / 2, 5 / 6, 6 / 5, 2.0, 4.0)  # the true rate over the stated one, as between 25, 30, 50, 60 and 100
LIMBS = {"legs": slice(0, 6), "arms": slice(6, 12)}
SHORTEST_SWAP = 0.5  # seconds. The model itself confuses the sides for less, as limbs pass each other

OPPOSITE = [joint ^ 1 for joint in range(12)]
# Every way to rename and negate axes, mirror images included.
TURNS = torch.stack(
    [
        torch.eye(3)[list(order)] * torch.tensor(signs)[:, None]
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3))
    ]
)


class Verdict(NamedTuple):
    """Of one stretch. `kind` is sound, offset, rate, axes, sides or elsewhere."""

    kind: str
    times: Float[Tensor, " M"]  # seconds of the frames that it concerns
    amount: float = 0.0  # seconds to add to the offset, the factor for the rate, or the misfit
    turn: Float[Tensor, "3 3"] | None = None  # from the labels' axes to the right ones
    limbs: tuple[str, ...] = ()  # that are swapped


def judge(clip: Clip, seen: Sighting, in_world: bool) -> Verdict | None:
    """`clip` has the sighting's joints. None where too little is both labelled and seen.

    Other axes turn the labels about the world's origin if they are `in_world`, and else about the camera.
    """
    labels = _at(clip, seen.times)
    points = _pictured(clip, labels)
    misfit = float(_misfit(points, seen))
    if misfit == torch.inf:
        return None
    swaps = [points[:, OPPOSITE], *(_swapped(points, limbs) for limbs in LIMBS.values())]
    least = min(misfit, float(_misfit(torch.stack(swaps), seen).min()))
    if least > CLOSE:
        left, verdict = min(_gross_mistakes(clip, seen, in_world), key=lambda pair: pair[0])
        if left < min(ON, CLEARLY * least):
            if verdict.kind == "offset":
                return verdict._replace(amount=_small_offset(clip, seen, verdict.amount, 1.0))
            return verdict
    if least > OFF:
        return Verdict("elsewhere", seen.times, least)
    if verdict_of_sides := _sides(points, seen):
        return verdict_of_sides
    if offset := _small_offset(clip, seen, 0.0, NOTICEABLY):
        return Verdict("offset", seen.times, _small_offset(clip, seen, offset, 1.0))
    return Verdict("sound", seen.times)


def _at(clip: Clip, times: Float[Tensor, "*M"]) -> Float[Tensor, "*M J 3"]:
    return interpolate_within(clip.joints, clip.times, times.flatten()).unflatten(0, times.shape)


def _pictured(clip: Clip, joints: Float[Tensor, "*N J 3"]) -> Float[Tensor, "*N J 3"]:
    """Like a sighting's points."""
    middle = joints.nanmean(-2, keepdim=True)
    depths = (joints.norm(dim=-1) - middle.norm(dim=-1)) * clip.camera.magnification(middle)
    pixels = clip.camera.project(joints).masked_fill(joints[..., 2:] <= 0, torch.inf)
    return torch.cat([pixels, depths[..., None]], dim=-1)


def _swapped(points: Float[Tensor, "N J 3"], limbs: slice) -> Float[Tensor, "N J 3"]:
    order = list(range(len(OPPOSITE)))
    order[limbs] = OPPOSITE[limbs]
    return points[:, order]


def _gaps(points: Float[Tensor, "*ways N J 3"], seen: Sighting) -> Float[Tensor, "*ways N J 3"]:
    """To whoever is nearest in each frame. How far away the whole body is does not count."""
    gaps = (points[..., None, :, :, :] - seen.points) / seen.sizes[..., None, None]
    gaps[..., 2] -= gaps[..., 2].nanmean(-1, keepdim=True)
    gaps = gaps.clamp(-FAR, FAR)
    distances = gaps.norm(dim=-1)
    enough = distances.isfinite().sum(-1) >= FEWEST_JOINTS
    nearest = distances.nanmean(-1).where(enough, torch.inf).argmin(-2, keepdim=True)
    return gaps.where(enough[..., None, None], torch.nan).take_along_dim(nearest[..., None, None], -4).squeeze(-4)


def _misfit(points: Float[Tensor, "*ways N J 3"], seen: Sighting) -> Float[Tensor, "*ways"]:
    """The mean distance. Infinite where fewer than a third of the frames tell."""
    by_frame = _gaps(points, seen).norm(dim=-1).nanmean(-1)
    enough = by_frame.isfinite().sum(-1) >= max(FEWEST_FRAMES, len(seen.times) / 3)
    # Where the person was missed and a bystander was not, a frame must not outweigh the rest.
    limit = 2 * by_frame.nanmedian(-1, keepdim=True).values
    return by_frame.minimum(limit).nanmean(-1).where(enough, torch.inf)


def _gross_mistakes(clip: Clip, seen: Sighting, in_world: bool) -> list[tuple[float, Verdict]]:
    """The best offset, rate and axes, each with the misfit that it leaves."""
    stride = 1 + len(seen.times) // MOST_FRAMES
    few = Sighting(seen.times[::stride], seen.points[:, ::stride], seen.sizes[:, ::stride])

    def best(joints: Float[Tensor, "ways N J 3"]) -> tuple[float, int]:
        misfits = torch.cat([_misfit(_pictured(clip, some), few) for some in joints.split(len(TURNS))])
        return float(misfits.min()), int(misfits.argmin())

    offsets = _whole_frames(clip, min(LONGEST_OFFSET, float(clip.times[-1] - clip.times[0])))
    with_offset, offset = best(_at(clip, few.times + offsets[:, None]))
    with_rate, rate = best(_at(clip, torch.tensor(RATES)[:, None] * (few.times + clip.offset) - clip.offset))
    rotation = clip.camera.rotation.float() if in_world else torch.eye(3)
    origin = clip.camera.translation.float() if in_world else torch.zeros(3)
    with_axes, turn = best((_at(clip, few.times) - origin) @ (rotation @ TURNS @ rotation.T).mT[:, None] + origin)
    return [
        (with_offset, Verdict("offset", seen.times, float(offsets[offset]))),
        (with_rate, Verdict("rate", seen.times, RATES[rate])),
        (with_axes, Verdict("axes", seen.times, turn=TURNS[turn])),
    ]


def _whole_frames(clip: Clip, seconds: float) -> Float[Tensor, " offsets"]:
    """Up to so many seconds either way. The model's own smoothing is worth a third of a frame, so none is finer."""
    step = 1 / (frame_rate(clip.times.numpy()) or 1)
    count = max(1, round(seconds / step))
    return step * torch.arange(-count, count + 1, dtype=torch.float64)


def _small_offset(clip: Clip, seen: Sighting, around: float, gain: float) -> float:
    """The best offset near this one, if it leaves no more than the share `gain` of the misfit.

    Each joint's steady gap is taken off, since labs and the model put joints in different places. Depth is too rough.
    """
    offsets = around + _whole_frames(clip, SMALL_OFFSET)
    gaps = _gaps(_pictured(clip, _at(clip, seen.times + offsets[:, None])), seen)[..., :2]
    given = gaps[len(offsets) // 2].expand_as(gaps)
    both = torch.stack([gaps, given]).where((gaps + given).isfinite(), torch.nan)
    shifted, unshifted = (both - both.nanmedian(2, keepdim=True).values).norm(dim=-1).nanmean((2, 3))
    enough = both[0].isfinite().any((2, 3)).sum(1) >= max(FEWEST_FRAMES, len(seen.times) / 2)
    share, index = (shifted / unshifted).where(enough, torch.inf).min(0)
    return float(offsets[index]) if share <= gain else around


def _sides(points: Float[Tensor, "N J 3"], seen: Sighting) -> Verdict | None:
    straight, crossed = (_gaps(own, seen).norm(dim=-1) for own in (points, points[:, OPPOSITE]))
    found: dict[str, list[Tensor]] = {}
    for name, joints in LIMBS.items():
        ratio = crossed[:, joints].nanmean(1) / straight[:, joints].nanmean(1)
        known = ratio.isfinite()
        times = seen.times[known]
        swapped, counts = (ratio[known] < 1).unique_consecutive(return_counts=True)
        for is_swapped, run, ratios in zip(
            swapped, times.split(counts.tolist()), ratio[known].split(counts.tolist()), strict=True
        ):
            lasting = run[-1] - run[0] >= SHORTEST_SWAP or len(run) == len(seen.times)
            if is_swapped and lasting and ratios.median() < CLEARLY:
                found.setdefault(name, []).append(run)
    if not found:
        return None
    return Verdict("sides", torch.cat([run for runs in found.values() for run in runs]).unique(), limbs=tuple(found))
