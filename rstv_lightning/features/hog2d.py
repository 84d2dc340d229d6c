"""The paper's baseline: a pyramid of 2D histograms of oriented gradients, from a single frame."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from kornia.filters import spatial_gradient3d
from torch import Tensor

from rstv_lightning.features.pyramid import Pyramid, grey


class HOG2D(Pyramid):
    """Each grey pixel gives its gradient's magnitude to the nearest of `bins` unsigned orientations."""

    def __init__(
        self,
        crop_size: int = 96,
        levels: Sequence[int] = (1, 2, 4, 8),
        bins: int = 9,
        soft_cells: bool = False,
        local_contrast: bool = False,
    ) -> None:
        angles = math.pi * torch.arange(bins) / bins
        super().__init__(torch.stack([angles.cos(), angles.sin()], 1), crop_size, levels, 1, soft_cells, local_contrast)

    def per_frame(self, sequences: Float[Tensor, "B N 3 S S"]) -> Float[Tensor, "B N bins G G"]:
        # Of volumes one frame deep: the 2D function would make a GPU wait for its kernel.
        gradients = spatial_gradient3d(grey(sequences))[:, :, :2, 0].flatten(-2)
        along = (self.axes @ gradients).abs()
        nearest = (along - along.amax(-2, keepdim=True)).sign() + 1
        votes = nearest * (gradients.square().sum(-2, keepdim=True).sqrt() / nearest.sum(-2, keepdim=True))
        return self.cells(votes.unflatten(-1, sequences.shape[-2:]))
