"""Poses that no recording holds, made by joining the legs of one picture to the upper body of another.

A lab records a few movements, in each of which the arms go with the legs. An encoder that has seen only those guesses
one limb from the others, and fails on a new movement.
"""

import math

import torch
from jaxtyping import Float, Int
from torch import Tensor

from rstv_lightning.nn.heatmaps import unit_square

TRUNK = 5  # the joints nearest to the root, itself included, which show how the body is turned
WAIST = 0.04  # crop sides from the root up to the seam
SEAM = 0.03  # crop sides over which one picture fades into the other


def partners(poses: Float[Tensor, "B J 3"], count: int) -> Int[Tensor, " count"]:
    """For each of the first poses, the other one whose trunk is most like its own. Poses are from the root."""
    nearest = poses.norm(dim=-1).nanmean(0).nan_to_num(math.inf).argsort()[:TRUNK]
    trunks = poses[:, nearest].flatten(1)
    unlike = (trunks[:count, None] - trunks).square().nanmean(-1).nan_to_num(math.inf)
    return (unlike + 1e12 * torch.eye(count, len(poses), device=poses.device)).argmin(1)


def spliced(
    crops: Float[Tensor, "2 B 3 S S"], points: Float[Tensor, "2 B J 3"], root: int
) -> tuple[Float[Tensor, "B 3 S S"], Float[Tensor, "B J 3"]]:
    """Each first picture below the waist and the second above. A joint that shows twice or never is missing."""
    seams = (points[0, :, root, 1] - WAIST)[:, None, None]
    weight = ((seams - unit_square(crops.shape[-1], crops.device)[:, 1]) / SEAM).sigmoid()
    low = (points[..., 1:2] > seams).all(0)
    high = (points[..., 1:2] <= seams).all(0)
    return crops[0].lerp(crops[1], weight[:, None]), points[0].where(low, points[1].where(high, torch.nan))
