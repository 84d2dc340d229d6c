"""How unlike two cameras' sightings are, when their rows are taken to be the same moments."""

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.triangulation import ray_gaps
from rstv_lightning.multiview.sightings import SIZES, Sighting, shared_size

PLACE_SHARE = 0.25  # one camera judges distance poorly, so a difference in place counts for less
POSE_SHARE = 0.5
SAME_PERSON = 250.0  # mm of `mismatch`. It is about 100 for one person, and more under a poor calibration


def gaps(first: Sighting, second: Sighting) -> Float[Tensor, "*lags N J"]:
    """By how much each joint's rays miss each other, in mm with a sign."""
    return ray_gaps(second.centre - first.centre, *torch.broadcast_tensors(first.rays, second.rays))


def pose_differences(first: Sighting, second: Sighting) -> Float[Tensor, "*lags N J 3"]:
    differences = first.rays - second.rays
    return differences - differences.mean(-2, keepdim=True)


def weights(first: Sighting, second: Sighting) -> Float[Tensor, "*lags N J"]:
    return (1 / torch.hypot(first.errors, second.errors)).nan_to_num()


def mismatch(first: Sighting, second: Sighting) -> Float[Tensor, "*lags"]:
    """In mm; NaN if they share no row. Level cameras' rays meet for any two people, so pose and place count too."""
    size = shared_size([first, second]).nanmedian(-1, keepdim=True).values.clamp(*SIZES)[..., None]
    apart = first.centre - second.centre + size * (first.rays - second.rays).mean(-2)
    each = gaps(first, second).abs() + POSE_SHARE * pose_differences(first, second).norm(dim=-1)
    weight = weights(first, second)
    return (weight * each).nansum((-2, -1)) / weight.sum((-2, -1)) + PLACE_SHARE * apart.norm(dim=-1).nanmean(-1)
