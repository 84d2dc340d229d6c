"""Fitting the map from a ready model's joints to a lab's, in closed form."""

from collections.abc import Iterator
from copy import deepcopy
from statistics import median
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import one_hot

from rstv_lightning.config import MappingConfig
from rstv_lightning.geometry.camera import virtual_camera
from rstv_lightning.geometry.joint_names import match_joints
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.ready.skeleton import SKELETON
from rstv_lightning.regressors.joint_map import READY_JOINTS, JointMap, likeness
from rstv_lightning.training.ready_tuning.answers import Answer

RIGID = 0.03  # a labelled bone's spread over its length, below which it is kept constant
FLOOR_GAINS = (0.92, 1.08)  # beyond these, the lab's origin is off its floor, which then tells nothing
LOOSE = 150.0  # mm of noise, for sums that say where a joint is without fitting its errors
LOPSIDED = (1.7, 15.0)  # times its error, and mm more, by which such a joint misses its mirror image
BLOCK = 2048  # poses


class Pairs(NamedTuple):
    """In the terms of `JointMap`. Missing labels are NaN."""

    ready: Float[Tensor, "N 28 3"]
    own: Float[Tensor, "N J 3"]
    root: Float[Tensor, "N 3"]  # whose depth is mostly the model's error


def pairs_of(answers: list[Answer], skeleton: Skeleton) -> Pairs:
    parts = []
    for answer in answers:
        pelvis = answer.body.root[answer.usable]
        axes = virtual_camera(pelvis)
        labels = answer.clip.joints[answer.usable] / answer.true_size
        root = (labels[:, skeleton.root, None] - pelvis[:, None]) @ axes
        parts.append(Pairs(answer.body.joints[answer.usable] @ axes, skeleton.relative(labels) @ axes, root[:, 0]))
    return Pairs(*(torch.cat(column).double() for column in zip(*parts, strict=True)))


def mirrored(pairs: Pairs, skeleton: Skeleton) -> Pairs:
    return Pairs(SKELETON.mirrored(pairs.ready), skeleton.mirrored(pairs.own), pairs.root * torch.tensor([-1, 1, 1]))


def symmetric_joints(empty: JointMap, pairs: Pairs, skeleton: Skeleton) -> Bool[Tensor, " J"]:
    """Those that a mirror image can teach. Marker sets have some on one side only, or at another height on each."""
    mix = _sums(empty, pairs, skeleton, LOOSE).mix.double()
    plain, flipped = (
        (own - mix @ ready).norm(dim=-1).nanmean(0) for ready, own, _ in (pairs, mirrored(pairs, skeleton))
    )
    symmetric = flipped < LOPSIDED[0] * plain + LOPSIDED[1]
    return symmetric & symmetric[skeleton.opposite]


def both_ways(pairs: Pairs, skeleton: Skeleton, symmetric: Bool[Tensor, " J"]) -> Pairs:
    other = mirrored(pairs, skeleton)
    other = other._replace(own=other.own.where(symmetric[:, None], torch.nan))
    return Pairs(*map(torch.cat, zip(pairs, other, strict=True))) if symmetric.any() else pairs


def counterparts(pairs: Pairs, skeleton: Skeleton) -> tuple[Int[Tensor, " J"], Bool[Tensor, " J"]]:
    """For each joint, the ready one of the same name, or else the one that stays nearest; and which are by name."""
    matches = match_joints(skeleton.names, SKELETON.names)
    ready, own, root = (column[:: 1 + len(column) // BLOCK] for column in pairs)
    from_pelvis = own + (root * torch.tensor([1, 1, 0]))[:, None]
    nearest = torch.cdist(from_pelvis, ready).nanmean(0).nan_to_num(torch.inf).argmin(1)
    for name, other in matches.items():
        nearest[skeleton.names.index(name)] = SKELETON.names.index(other)
    return nearest, torch.tensor([name in matches for name in skeleton.names])


def plain_map(empty: JointMap, pairs: Pairs, skeleton: Skeleton, noise: float) -> JointMap:
    """The ready model as it is, for every joint that it has."""
    plain = _sums(empty, pairs, skeleton, noise)
    _, named = counterparts(pairs, skeleton)
    itself = one_hot(plain.nearest, READY_JOINTS).float()
    if named[skeleton.root]:
        plain.root_mix.copy_(itself[skeleton.root])
    plain.mix[named] = (itself - plain.root_mix)[named]
    return plain


def summed_map(empty: JointMap, answers: list[Answer], pairs: Pairs, skeleton: Skeleton, noise: float) -> JointMap:
    """The sums alone, with what the labels tell of sizes and bones."""
    sums = _sums(empty, pairs, skeleton, noise)
    lengths = [skeleton.bone_lengths(answer.clip.joints) for answer in answers]
    spreads = torch.stack([(own / own.nanmean(0) - 1).square().nanmean(0).sqrt() for own in lengths])
    sums.rigid.copy_(spreads.nanmedian(0).values < RIGID)
    sums.usual_size.fill_(median(answer.true_size for answer in answers))
    if gains := [answer.true_size / answer.floor_size for answer in answers if answer.floor_size]:
        sums.floor_gain.fill_(median(gains) if FLOOR_GAINS[0] < median(gains) < FLOOR_GAINS[1] else 0)
    return sums


def corrected_maps(sums: JointMap, pairs: Pairs, config: MappingConfig) -> Iterator[JointMap]:
    """The sums with each kernel regression that the settings list."""
    centres = pairs.ready[torch.linspace(0, len(pairs.ready) - 1, min(len(sums.centres), len(pairs.ready))).long()]
    residuals = (pairs.own - sums.mix.double() @ pairs.ready).nan_to_num().flatten(1)
    for width in config.widths:
        gram = torch.zeros(len(centres), len(centres), dtype=torch.float64)
        moments = torch.zeros(len(centres), residuals.shape[1], dtype=torch.float64)
        for poses, wanted in zip(pairs.ready.split(BLOCK), residuals.split(BLOCK), strict=True):
            features = likeness(poses, centres, width)
            gram += features.T @ features
            moments += features.T @ wanted
        # The identity keeps weights small enough for single precision, where centres are nearly the same.
        penalty = likeness(centres, centres, width) + 1e-3 * torch.eye(len(centres))
        for ridge in config.ridges:
            fitted = deepcopy(sums)
            fitted.width.fill_(width)
            fitted.centres[: len(centres)] = centres
            fitted.corrections[: len(centres)] = torch.linalg.solve(gram + ridge * penalty, moments)
            yield fitted


def _sums(empty: JointMap, pairs: Pairs, skeleton: Skeleton, noise: float) -> JointMap:
    """Each joint as a sum of the ready ones. The `noise` in mm that it must bear draws it towards its counterpart."""
    sums = deepcopy(empty).cpu()
    nearest, _ = counterparts(pairs, skeleton)
    itself = one_hot(nearest, READY_JOINTS).double()
    sums.nearest.copy_(nearest)
    sums.root_mix.copy_(_ridge(pairs.ready[..., :2], pairs.root[:, :2], itself[skeleton.root], noise))
    for joint, prior in enumerate(itself - itself[skeleton.root]):
        sums.mix[joint] = _ridge(pairs.ready, pairs.own[:, joint], prior, noise)
    return sums


def _ridge(
    ready: Float[Tensor, "N 28 D"], wanted: Float[Tensor, "N D"], prior: Float[Tensor, "28"], noise: float
) -> Float[Tensor, "28"]:
    known = wanted.isfinite().all(1)
    inputs = ready[known].mT.flatten(0, 1)
    residuals = wanted[known].flatten() - inputs @ prior
    penalty = noise**2 * max(1, len(inputs)) * torch.eye(READY_JOINTS)
    return prior + torch.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ residuals)
