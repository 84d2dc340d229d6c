"""Losses that pass over missing labels, which are NaN."""

from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.nn.heatmaps import Estimate
from rstv_lightning.runtime.ranks import summed, world_size


def mean_over(values: Float[Tensor, "*N"], known: Bool[Tensor, "*N"]) -> Tensor:
    """This rank's part of the mean over all ranks' known values: DDP averages the ranks, whose counts may differ."""
    return (values * known).sum() * world_size() / summed(known.sum()).clamp_min(1)


def mean_distance(predicted: Float[Tensor, "*N D"], truth: Float[Tensor, "*N D"], squared: bool = False) -> Tensor:
    """Mean distance along the last axis, over the points whose truth is known."""
    difference = predicted - truth.nan_to_num()
    return mean_over(difference.square().sum(-1) if squared else difference.norm(dim=-1), truth.isfinite().all(-1))


def error_likelihood(
    log_expected: Float[Tensor, "*N"], predicted: Float[Tensor, "*N D"], truth: Float[Tensor, "*N D"]
) -> Tensor:
    """The loss that is least when the expected error is the mean distance. It does not move the prediction."""
    distance = (predicted.detach() - truth).norm(dim=-1) + 0.01  # the root's error is always zero
    return mean_over(distance.nan_to_num() / log_expected.exp() + log_expected, distance.isfinite())


def heatmap_loss(estimate: Estimate, truth: Float[Tensor, "B J D"], spread: float) -> Tensor:
    """The cross-entropy with a Gaussian at each joint's place in the picture. Lengths are in crop sides."""
    squares = (truth[..., :2, None] - estimate.centres).square().sum(2)
    wanted = (-squares / (2 * spread**2)).softmax(-1).nan_to_num()
    return mean_over(-(wanted * estimate.log_heat).sum(-1), squares[..., 0].isfinite())
