"""Poses that no recording holds, made by joining half of one picture to half of another.

A lab records a few movements, in each of which the arms go with the legs. An encoder that has seen only those guesses
one limb from the others, and fails on a new movement.
"""

import math

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad

from rstv_lightning.motion.crops import unit_square

TRUNK = 5  # the joints nearest to the root, itself included, which show how the body is turned
OFFSET = 0.04  # crop sides from the root to the seam, which keeps the root itself in the first picture
SEAM = 0.03  # crop sides over which one picture fades into the other
SIDEWAYS = 0.3  # the share of seams that part left from right; the others part top from bottom
BEND = 0.25  # radians: the spread of the turn between the two halves


def partners(poses: Float[Tensor, "B J 3"], count: int) -> Int[Tensor, " count"]:
    """For each of the first poses, the other one whose trunk is most like its own. Poses are from the root."""
    nearest = poses.norm(dim=-1).nanmean(0).nan_to_num(math.inf).argsort()[:TRUNK]
    trunks = poses[:, nearest].flatten(1)
    unlike = (trunks[:count, None] - trunks).square().nanmean(-1).nan_to_num(math.inf)
    return (unlike + 1e12 * torch.eye(count, len(poses), device=poses.device)).argmin(1)


def random_seams(roots: Float[Tensor, "B 3"]) -> Float[Tensor, "B 3"]:
    """Lines (a, b, c) near each root, in crop sides from the centre. The other picture shows where ax + by + c > 0."""
    sideways = (torch.rand(len(roots), device=roots.device) < SIDEWAYS).float()
    normals = torch.stack([sideways, sideways - 1], dim=1)
    return torch.cat([normals, -(normals * roots[:, :2]).sum(1, keepdim=True) - OFFSET], dim=1)


def spliced(
    crops: Float[Tensor, "2 B 3 S S"], points: Float[Tensor, "2 B J 3"], seams: Float[Tensor, "B 3"]
) -> tuple[Float[Tensor, "B 3 S S"], Float[Tensor, "B J 3"]]:
    """Each pair as one picture, and its joints. A joint that shows twice or not at all is missing."""
    pixels = pad(unit_square(crops.shape[-1], crops.device)[0], (0, 0, 0, 0, 0, 1), value=1)
    weight = (torch.einsum("bc,cyx->byx", seams, pixels) / SEAM).sigmoid()
    first, second = (pad(points[..., :2], (0, 1), value=1) * seams[:, None]).sum(-1, keepdim=True)
    only_first, only_second = (first <= 0) & (second <= 0), (first > 0) & (second > 0)
    return crops[0].lerp(crops[1], weight[:, None]), points[0].where(
        only_first, points[1].where(only_second, torch.nan)
    )
