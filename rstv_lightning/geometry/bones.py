"""Giving poses fixed bone lengths."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from rstv_lightning.geometry.skeleton import Skeleton

ITERATIONS = 3


def with_bone_lengths(
    joints: Float[Tensor, "N J 3"],
    lengths: Float[Tensor, "*N bones"],
    freedom: Float[Tensor, "N J"],
    skeleton: Skeleton,
) -> Float[Tensor, "N J 3"]:
    """The nearest poses that have these lengths, from their roots. A joint with more `freedom`, a variance, moves more.

    Each iteration solves the constraints as they are linearised at the last answer.
    """
    incidence = torch.zeros(len(skeleton.bones), joints.shape[1])  # takes joints to bones
    for bone, (parent, child) in enumerate(skeleton.bones):
        incidence[bone, parent] = -1
        incidence[bone, child] = 1
    coupling = (incidence * freedom[:, None]) @ incidence.T
    seen = incidence @ joints
    moved = joints
    for _ in range(ITERATIONS):
        directions = normalize(incidence @ moved, dim=-1)
        excess = (directions * seen).sum(-1) - lengths
        tension = torch.linalg.solve(coupling * (directions @ directions.mT), excess)
        moved = moved.lerp(joints - freedom[..., None] * (incidence.T @ (tension[..., None] * directions)), 0.6)
    bones = lengths[..., None] * normalize(incidence @ moved, dim=-1)
    return skeleton.relative(torch.linalg.pinv(incidence) @ bones)
