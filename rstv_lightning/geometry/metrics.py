"""Pose errors as the literature names them, per joint. Poses are root-relative mm; a missing label gives NaN."""

import torch
from jaxtyping import Float
from torch import Tensor

Poses = Float[Tensor, "N J 3"]
Errors = Float[Tensor, "N J"]

PCK_THRESHOLD = 150.0  # mm
AUC_THRESHOLDS = torch.linspace(0, PCK_THRESHOLD, 31)


def position_error(predicted: Poses, truth: Poses) -> Errors:
    """Its mean is MPJPE."""
    return (predicted - truth).norm(dim=-1)


def scaled_error(predicted: Poses, truth: Poses) -> Errors:
    """After the best scale for each frame. Its mean is N-MPJPE."""
    known = predicted.where(truth.isfinite(), 0)
    scale = (known * truth).nansum((1, 2), keepdim=True) / known.square().sum((1, 2), keepdim=True).clamp_min(1e-12)
    return position_error(scale * predicted, truth)


def procrustes_error(predicted: Poses, truth: Poses) -> Errors:
    """After the best rotation, translation and scale for each frame, but no mirroring. Its mean is PA-MPJPE."""
    source, target = (x - x.nanmean(1, keepdim=True) for x in (predicted + 0 * truth, truth))
    u, singular, vh = torch.linalg.svd(source.nan_to_num().mT @ target.nan_to_num())
    proper = torch.ones_like(singular)
    proper[:, 2] = (u @ vh).det().sign()
    scale = (singular * proper).sum(1) / source.square().nansum((1, 2)).clamp_min(1e-12)
    return position_error(scale[:, None, None] * source @ (u * proper[:, None]) @ vh, target)


def velocity_error(predicted: Poses, truth: Poses) -> Float[Tensor, "N-1 J"]:
    """Error of the change between consecutive frames of one clip, mm per frame. Its mean is MPJVE."""
    return position_error(predicted.diff(dim=0), truth.diff(dim=0))


def pck(errors: Errors) -> Errors:
    """1 where a joint is closer than 150 mm, else 0."""
    return (errors < PCK_THRESHOLD) + 0 * errors


def auc(errors: Errors) -> Errors:
    """PCK averaged over the thresholds 0, 5, ... 150 mm."""
    return (errors[..., None] < AUC_THRESHOLDS.to(errors)).to(errors).mean(-1) + 0 * errors


def pcp(predicted: Float[Tensor, "N 2 3"], truth: Float[Tensor, "N 2 3"]) -> Float[Tensor, " N"]:
    """3D PCP of one part, from its two ends: 1 where their mean error is at most half its length, else 0."""
    error = position_error(predicted, truth).mean(1)
    return (error <= (truth[:, 0] - truth[:, 1]).norm(dim=-1) / 2) + 0 * error
