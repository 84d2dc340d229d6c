"""Rotation matrices on any device. kornia's take five times as many operations, and no batches of batches."""

import math
from functools import reduce

import torch
from jaxtyping import Float
from torch import Tensor


def rotation(vectors: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N 3 3"]:
    """Rodrigues' formula, for axes times radians."""
    identity = torch.eye(3, device=vectors.device).expand(*vectors.shape, 3)
    skew = torch.linalg.cross(identity, vectors[..., None, :].expand_as(identity))
    angles = vectors.norm(dim=-1)[..., None, None]
    return identity + (angles / math.pi).sinc() * skew + (angles / math.tau).sinc().square() / 2 * skew @ skew


def about(axes: str, *angles: Float[Tensor, "*N"]) -> Float[Tensor, "*N 3 3"]:
    """Turns in radians about moving axes, such as zxz."""
    units = torch.eye(3, device=angles[0].device)
    vectors = [angle[..., None] * units["xyz".index(axis)] for axis, angle in zip(axes, angles, strict=True)]
    return reduce(torch.matmul, rotation(torch.stack(vectors)))
