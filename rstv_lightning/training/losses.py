"""Losses that pass over missing labels, which are NaN."""

from jaxtyping import Float
from torch import Tensor


def mean_distance(predicted: Float[Tensor, "*N D"], truth: Float[Tensor, "*N D"], squared: bool = False) -> Tensor:
    """Mean distance along the last axis, over the points whose truth is known."""
    known = truth.isfinite().all(-1, keepdim=True)
    difference = (predicted - truth.nan_to_num()) * known
    distances = difference.square().sum(-1) if squared else difference.norm(dim=-1)
    return distances.sum() / known.sum().clamp_min(1)


def error_likelihood(
    log_expected: Float[Tensor, "*N"], predicted: Float[Tensor, "*N D"], truth: Float[Tensor, "*N D"]
) -> Tensor:
    """The loss that is least when the expected error is the mean distance. It does not move the prediction."""
    distance = (predicted.detach() - truth).norm(dim=-1) + 0.01  # the root's error is always zero
    loss = distance.nan_to_num() / log_expected.exp() + log_expected
    return (loss * distance.isfinite()).sum() / distance.isfinite().sum().clamp_min(1)
