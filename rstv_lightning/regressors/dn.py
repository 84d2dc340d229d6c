"""The paper's deep network (DN), from a window's descriptor to its central pose."""

from collections.abc import Sequence
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.features.extractor import Extractor
from rstv_lightning.nn.layers import Halving, convolution, halved
from rstv_lightning.regressors.regressor import StandardisedRegressor
from rstv_lightning.spec import ModelSpec


class DN(StandardisedRegressor):
    """Dense layers of `hidden` units with ReLU and dropout. `grids` are the descriptor's (channels, cells across).

    The paper's DN has `channels` 0. Otherwise convolutions of that width first read the finest grid, so that what
    is learned about a limb in one cell serves in all of them.
    """

    per_joint = 3  # rows of the output layer

    def __init__(
        self,
        grids: Sequence[tuple[int, int]],
        joints: int,
        channels: int = 0,
        hidden: Sequence[int] = (3000, 3000),
        batch_norm: bool = False,
        dropout: float = 0.5,
    ) -> None:
        super().__init__(joints)
        depth, cells = grids[-1]
        width = sum(depth * cells**2 for depth, cells in grids)
        self.finest = (depth, cells, cells)
        self.coarser = width - depth * cells**2
        self.convolutions = None
        if channels:
            self.convolutions = nn.Sequential(
                convolution(depth, channels, kernel=1),
                Halving(channels, 2 * channels),
                Halving(2 * channels, 3 * channels),
            ).to(memory_format=torch.channels_last)
            width = self.coarser + 3 * channels * halved(cells, 2) ** 2
        self.dense = nn.Sequential()
        for units in hidden:
            norm = nn.BatchNorm1d(units) if batch_norm else nn.Identity()
            self.dense.append(nn.Sequential(nn.Linear(width, units), norm, nn.ReLU(), nn.Dropout(dropout)))
            width = units
        self.output = nn.Linear(width, 3 * joints)
        nn.init.zeros_(self.output.weight)  # training starts from the mean pose
        nn.init.zeros_(self.output.bias)

    @classmethod
    def build(cls, spec: ModelSpec, features: Extractor) -> Self:
        return cls(features.grids(spec.window), len(spec.joints), **spec.regressor.arguments())

    def forward(self, descriptors: Float[Tensor, "B D"]) -> Float[Tensor, "B J 3"]:
        """Joints in mm."""
        hidden = descriptors - descriptors.mean(1, keepdim=True)
        if self.convolutions is not None:
            finest = hidden[:, self.coarser :].unflatten(1, self.finest).contiguous(memory_format=torch.channels_last)
            hidden = torch.cat([hidden[:, : self.coarser], self.convolutions(finest).flatten(1)], dim=1)
        return self.in_millimetres(self.output(self.dense(hidden)))
