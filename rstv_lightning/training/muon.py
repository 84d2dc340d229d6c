"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal, which learns in fewer steps than Adam.

`torch.optim.Muon` takes no convolutions and computes in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

MOMENTUM = 0.9
SMALL = 2**19  # values in a matrix, below which launching its products costs a GPU more than computing them


def orthogonalised(matrix: Float[Tensor, "*B M N"]) -> Float[Tensor, "*B M N"]:
    """The matrix with its singular values brought near 1, by five Newton-Schulz steps."""
    tall = matrix.shape[-2] > matrix.shape[-1]
    product = torch.addmm if matrix.ndim == 2 else torch.baddbmm
    wide = (matrix.mT if tall else matrix) / (torch.linalg.matrix_norm(matrix, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = wide @ wide.mT
        wide = product(wide, product(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.mT if tall else wide


def orthogonalised_together(matrices: Sequence[Float[Tensor, "M N"]]) -> list[Float[Tensor, "M N"]]:
    """The same for matrices of any shapes, as one batch. Rows and columns of zeros change nothing, and stay zero."""
    batch = matrices[0].new_zeros(len(matrices), *map(max, zip(*(sorted(own.shape) for own in matrices), strict=True)))

    def places(batch: Tensor) -> list[Tensor]:
        corners = [padded[: min(own.shape), : max(own.shape)] for padded, own in zip(batch, matrices, strict=True)]
        return [
            corner if corner.shape == own.shape else corner.T for corner, own in zip(corners, matrices, strict=True)
        ]

    for place, matrix in zip(places(batch), matrices, strict=True):
        place.copy_(matrix)
    return places(orthogonalised(batch))


class Muon(torch.optim.AdamW):
    """Groups marked `orthogonal` take Muon's step, scaled to the size of Adam's. The others take AdamW's."""

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if group.get("orthogonal") and weights:
                self._orthogonal_step(weights, group["lr"], group["weight_decay"])
        super().step()
        return loss

    def _orthogonal_step(self, weights: list[Any], rate: float, decay: float) -> None:
        for weight in weights:
            if not (state := self.state[weight]):
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        directions = [own.flatten(1) for own in torch._foreach_lerp(gradients, momenta, MOMENTUM)]
        torch._foreach_mul_(weights, 1 - rate * decay)
        for weight, update in zip(weights, _updates(directions), strict=True):
            weight.sub_(update.reshape_as(weight), alpha=0.2 * max(update.shape) ** 0.5 * rate)
            weight.grad = None  # so that AdamW passes over it


def _updates(directions: list[Float[Tensor, "M N"]]) -> list[Float[Tensor, "M N"]]:
    small = {number: own for number, own in enumerate(directions) if not own.is_cpu and own.numel() < SMALL}
    together = dict(zip(small, orthogonalised_together([*small.values()]), strict=True)) if small else {}
    return [together[number] if number in small else orthogonalised(own) for number, own in enumerate(directions)]
