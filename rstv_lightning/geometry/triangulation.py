"""Points from the rays of several cameras. Lengths are mm in one world, and V counts the views."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

SCALES = (8.0, 4.0, 2.0, 1.5, 1.5)  # of the Cauchy loss, in expected errors. It narrows, so that a wild ray cannot win
REJECTED = 6.0  # expected errors from the answer, beyond which a ray does not count at all


class Triangulated(NamedTuple):
    points: Float[Tensor, "*N 3"]
    errors: Float[Tensor, "*N"]  # to expect. They are large where the rays disagree, or nearly coincide


def triangulate(
    centres: Float[Tensor, "V 3"],
    guesses: Float[Tensor, "V ... 3"],
    across: Float[Tensor, "V ..."],
    along: Float[Tensor, "V ..."],
) -> Triangulated:
    """Reweighted least squares over each camera's guess at a point, which is NaN where it has none.

    A guess is expected to be `across` mm off its ray from the camera's centre, and `along` mm off in depth. Depths
    matter only where rays do not cross, as between two cameras that face each other.
    """
    seen = guesses.isfinite().all(-1)
    guesses = guesses.nan_to_num()
    rays = normalize(guesses - centres.view(len(centres), *[1] * (guesses.ndim - 2), 3), dim=-1)
    in_depth = rays[..., :, None] * rays[..., None, :]
    identity = torch.eye(3, dtype=guesses.dtype)
    across, along = (errors.where(seen, torch.inf)[..., None, None] for errors in (across, along))
    precisions = (identity - in_depth) / across**2 + in_depth / along**2
    pulls = (precisions * guesses[..., None, :]).sum(-1)

    def solved(weights: Tensor) -> tuple[Tensor, Tensor]:
        covariance = torch.linalg.inv((weights[..., None, None] * precisions).sum(0) + 1e-15 * identity)
        return (covariance * (weights[..., None] * pulls).sum(0)[..., None, :]).sum(-1), covariance

    def surprise(points: Tensor) -> Tensor:
        """Squared Mahalanobis distances."""
        miss = points - guesses
        return ((precisions * miss[..., None, :]).sum(-1) * miss).sum(-1)

    points, _ = solved(seen.to(guesses.dtype))
    for scale in SCALES:
        points, _ = solved(weights := 1 / (1 + surprise(points) / scale**2))
    wild = surprise(points) > REJECTED**2
    outvoted = wild & ((seen & ~wild).sum(0) >= 2)
    points, covariance = solved(weights * ~outvoted)
    known = seen.sum(0) >= 2
    errors = covariance.diagonal(dim1=-2, dim2=-1).sum(-1).sqrt()
    return Triangulated(points.where(known[..., None], torch.nan), errors.where(known, torch.nan))


def distance_to_rays(
    points: Float[Tensor, "*N 3"], centre: Float[Tensor, "3"], rays: Float[Tensor, "*N 3"]
) -> Float[Tensor, "*N"]:
    return torch.linalg.cross(points - centre, normalize(rays, dim=-1)).norm(dim=-1)


def ray_gaps(
    baseline: Float[Tensor, "3"], first: Float[Tensor, "*N 3"], second: Float[Tensor, "*N 3"]
) -> Float[Tensor, "*N"]:
    """How far the ends of two cameras' rays must move to lie in one plane with their `baseline`, with a sign.

    It is Sampson's form of the epipolar error, which stays steady for rays that nearly coincide.
    """
    planes = [torch.linalg.cross(baseline.expand_as(rays), rays) for rays in (first, second)]
    return (planes[0] * second).sum(-1) / (sum(plane.square().sum(-1) for plane in planes) + 1e-9) ** 0.5
