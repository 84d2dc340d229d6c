"""Ridge regression with an intercept, from running sums, so that memory does not grow with the number of rows."""

from functools import partial
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import linear

from rstv_lightning.runtime.ranks import summed
from rstv_lightning.runtime.transfer import with_float64

BLOCK = 1024  # rows of the Gram matrix updated at once. It is symmetric, so only the blocks that Cholesky reads are


class RidgeSums:
    """The origins are rough means. Measuring from them keeps the sums small enough to be solved in float32.

    They are added in float64, so for a device that has none they are kept and solved on the CPU.
    """

    def __init__(self, input_origin: Float[Tensor, " D"], output_origin: Float[Tensor, " E"]) -> None:
        self.origins = input_origin, output_origin
        inputs = len(input_origin)
        outputs = len(output_origin)
        self.device = with_float64(input_origin.device)
        zeros = partial(torch.zeros, dtype=torch.float64, device=self.device)
        self.gram = zeros(inputs, inputs)
        self.cross = zeros(inputs, outputs)
        self.count = zeros(())
        self.input_sum = zeros(inputs)
        self.output_sum = zeros(outputs)

    def add(self, inputs: Float[Tensor, "B D"], outputs: Float[Tensor, "B E"]) -> None:
        inputs = inputs - self.origins[0]
        outputs = outputs - self.origins[1]
        for first in range(0, len(self.gram), BLOCK):
            rows = inputs[:, first : first + BLOCK].T
            end = first + BLOCK
            self.gram[first:end, :end] += (rows @ inputs[:, :end]).to(self.device)
            self.cross[first:end] += (rows @ outputs).to(self.device)
        self.count += len(inputs)
        self.input_sum += inputs.sum(0).to(self.device)
        self.output_sum += outputs.sum(0).to(self.device)

    def combine_ranks(self) -> None:
        """Call once, after the last `add`. It also moves the origins to the true means."""
        for part in (self.gram, self.cross, self.count, self.input_sum, self.output_sum):
            summed(part)
        means = (self.input_sum / self.count, self.output_sum / self.count)
        dtype = self.origins[0].dtype
        self.gram = self.gram.addr_(self.input_sum, means[0], alpha=-1).to(dtype)
        self.cross = self.cross.addr_(self.input_sum, means[1], alpha=-1).to(dtype)
        origins = [origin.to(self.device) for origin in self.origins]
        self.origins = origins[0] + means[0].to(dtype), origins[1] + means[1].to(dtype)

    def solution(self, ridge: float) -> "Ridge | None":
        """None if the ridge is too small for the sums' precision."""
        diagonal = self.gram.diagonal().clone()
        self.gram.diagonal().add_(ridge)
        factor, failed = torch.linalg.cholesky_ex(self.gram)
        self.gram.diagonal().copy_(diagonal)
        return None if failed else Ridge(factor, self.cross, *self.origins)


class Ridge(NamedTuple):
    """W = (XᵀX + ridge I)⁻¹ XᵀY, about the means, with the inverse still as its Cholesky factor."""

    factor: Float[Tensor, "D D"]
    cross: Float[Tensor, "D E"]
    input_mean: Float[Tensor, " D"]
    output_mean: Float[Tensor, " E"]

    def predictions(self, inputs: Float[Tensor, "N D"]) -> Float[Tensor, "N E"]:
        """Without finding W, if there are more outputs than rows."""
        rows = inputs.to(self.factor.device)
        if len(rows) < len(self.output_mean):
            outputs = self.output_mean + self._solved((rows - self.input_mean).T).T @ self.cross
        else:
            outputs = linear(rows, *self.weight_and_bias())
        return outputs.to(inputs.device)

    def weight_and_bias(self) -> tuple[Float[Tensor, "E D"], Float[Tensor, " E"]]:
        weight = self._solved(self.cross).T
        return weight, self.output_mean - weight @ self.input_mean

    def _solved(self, columns: Float[Tensor, "D K"]) -> Float[Tensor, "D K"]:
        """`cholesky_solve` would copy the factor."""
        halfway = torch.linalg.solve_triangular(self.factor, columns, upper=False)
        return torch.linalg.solve_triangular(self.factor.T, halfway, upper=True)
