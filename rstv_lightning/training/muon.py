"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal, which learns in fewer steps than Adam.

`torch.optim.Muon` takes no convolutions and computes in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Callable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

MOMENTUM = 0.9


def orthogonalised(matrix: Float[Tensor, "M N"]) -> Float[Tensor, "M N"]:
    """The matrix with its singular values brought near 1, by five Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.T if tall else wide


class Muon(torch.optim.AdamW):
    """Groups marked `orthogonal` take Muon's step, scaled to the size of Adam's. The others take AdamW's."""

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"] if group.get("orthogonal") else ():
                if weight.grad is None:
                    continue
                if not (state := self.state[weight]):
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                update = orthogonalised(weight.grad.lerp(state["momentum"], MOMENTUM).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape_as(weight), alpha=0.2 * max(update.shape) ** 0.5 * group["lr"])
                weight.grad = None  # so that AdamW passes over it
        super().step()
        return loss
