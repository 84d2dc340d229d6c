"""Smoothing over time, at any spacing of the samples."""

import torch
from jaxtyping import Float
from torch import Tensor

STIFFNESS = 0.02  # a ridge on all but the constant term, for where there are too few samples to tell those


def local_polynomial(
    times: Float[Tensor, " N"],
    values: Float[Tensor, "N J D"],
    weights: Float[Tensor, "N J 1"],
    degree: int,
    width: float,
    behind: float,
    ahead: float,
) -> Float[Tensor, "N J D"]:
    """At each time, the weighted least-squares polynomial through the samples from `behind` to `ahead` seconds of it.

    They also count by a Gaussian of this `width`. Unlike a mean, a parabola keeps the height of a peak.
    """
    lags = times - times[:, None]
    inside = (lags >= -behind - 1e-4) & (lags <= ahead + 1e-4)  # the leeway keeps rounding from deciding
    powers = torch.linalg.vander(lags.flatten() / width, N=2 * degree + 1).T.unflatten(1, lags.shape)
    kernels = (inside * (-powers[2] / 2).exp() * powers).float()  # (power, N, N)
    moments = kernels @ weights[..., 0]  # (power, N, J)
    terms = torch.arange(degree + 1)
    matrices = (moments / moments[0])[terms[:, None] + terms].movedim((0, 1), (2, 3))  # (N, J, term, term)
    matrices = matrices + STIFFNESS * torch.diag((terms > 0).float())
    sums = (kernels[: degree + 1] @ (weights * values).flatten(1)).unflatten(2, values.shape[1:])
    constant_term = torch.linalg.inv(matrices)[..., 0, :].movedim(2, 0)  # (term, N, J)
    return (constant_term[..., None] * sums).sum(0) / moments[0, ..., None]
