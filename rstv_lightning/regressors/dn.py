"""The paper's deep network (DN), from a window's descriptor to its central pose."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.nn.layers import Halving, convolution, halved


class DN(nn.Module):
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
        super().__init__()
        depth, cells = grids[-1]
        width = sum(depth * cells**2 for depth, cells in grids)
        self.finest, self.coarser = (depth, cells, cells), width - depth * cells**2
        self.inputs, self.convolutions = width, None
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
        self.mean = nn.Buffer(torch.zeros(joints, 3))
        self.spread = nn.Buffer(torch.ones(()))

    def standardise(self, poses: Float[Tensor, "N J 3"]) -> None:
        """Take the output's origin and unit from the training poses, mm."""
        self.mean.copy_(poses.nanmean(0))
        self.spread.copy_((poses - self.mean).norm(dim=-1).nanmean().clamp_min(1e-3))

    def forward(self, descriptors: Float[Tensor, "B D"]) -> Float[Tensor, "B J 3"]:
        """Joints in mm."""
        hidden = descriptors - descriptors.mean(1, keepdim=True)
        if self.convolutions is not None:
            finest = hidden[:, self.coarser :].unflatten(1, self.finest).contiguous(memory_format=torch.channels_last)
            hidden = torch.cat([hidden[:, : self.coarser], self.convolutions(finest).flatten(1)], dim=1)
        return self.mean + self.spread * self.output(self.dense(hidden)).float().unflatten(1, (-1, 3))
