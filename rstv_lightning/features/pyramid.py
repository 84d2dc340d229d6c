"""What 2D and 3D HOG share: votes are summed into cells for each frame, and cells into a pyramid for each window.

Windows that overlap thus share the costly step: `per_frame` turns crops into histograms on the finest grid, and
`per_window` sums T of those into a descriptor.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from kornia.color import rgb_to_grayscale
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

from rstv_lightning.errors import InputError
from rstv_lightning.features.extractor import Extractor
from rstv_lightning.runtime.transfer import sent
from rstv_lightning.spec import FeaturesSpec

CONTRAST_FLOOR = 0.3  # of the mean cell's strength; it keeps noise in flat cells from growing into edges
TINY = 1e-12  # a floor for divisors. Adding it would not do: ONNX's optimiser takes it for zero


class Pyramid(Extractor):
    """`axes` are the bins' unit directions, x first. `levels` are the grids, and `temporal_cell` a cell's frames.

    With `soft_cells`, a vote is shared between the nearest cells. With `local_contrast`, faint and strong edges are
    evened out, so that it matters less what the person wears.
    """

    def __init__(
        self,
        axes: Float[Tensor, "bins dimensions"],
        crop_size: int,
        levels: Sequence[int],
        temporal_cell: int,
        soft_cells: bool,
        local_contrast: bool,
    ) -> None:
        super().__init__(crop_size)
        self.levels = sorted(levels)
        self.temporal_cell = temporal_cell
        self.local_contrast = local_contrast
        finest = self.levels[-1]
        if crop_size % finest or any(finest % level for level in levels):
            raise InputError(
                f"features.levels {list(levels)}: each level must divide the finest, "
                f"and the finest must divide features.crop_size ({crop_size})"
            )
        self.axes = nn.Buffer(axes, persistent=False)
        self.mirror_bins = nn.Buffer(mirror_bins(axes), persistent=False)
        self.cell_weights = nn.Buffer(cell_weights(crop_size, finest, soft_cells), persistent=False)

    @classmethod
    def check(cls, settings: FeaturesSpec, window: int) -> None:
        cls(**settings.arguments()).grids(window)

    def forward(self, volumes: Float[Tensor, "B T+2*halo 3 S S"]) -> Float[Tensor, "B D"]:
        """Describe volumes, each with its halo at both ends."""
        if volumes.ndim != 5 or volumes.shape[2:] != (3, self.crop_size, self.crop_size):
            shape = f"(B, T+{2 * self.halo}, 3, {self.crop_size}, {self.crop_size})"
            raise InputError(f"volumes must be {shape}, not {volumes.shape}")
        self.grids(volumes.shape[1] - 2 * self.halo)
        return self.per_window(self.per_frame(volumes))

    def grids(self, window: int) -> list[tuple[int, int]]:
        if window < 1 or window % self.temporal_cell:
            raise InputError(f"window {window} must be a multiple of features.temporal_cell ({self.temporal_cell})")
        return [(window // self.temporal_cell * len(self.axes), level) for level in self.levels]

    def cells(self, votes: Float[Tensor, "*N bins S S"]) -> Float[Tensor, "*N bins G G"]:
        return self.cell_weights @ (votes @ self.cell_weights.T)

    def per_window(self, frames: Float[Tensor, "B T ..."], both_ways: bool = False) -> Float[Tensor, "B D"]:
        cells = self.temporal_cells(frames)
        return self.pyramid(torch.cat([cells, self.mirrored(cells)]) if both_ways else cells)

    def temporal_cells(self, frames: Float[Tensor, "B T bins G G"]) -> Float[Tensor, "B C bins G G"]:
        return frames.unflatten(1, (-1, self.temporal_cell)).sum(2, dtype=self.axes.dtype)

    def pyramid(self, cells: Float[Tensor, "B C bins G G"]) -> Float[Tensor, "B D"]:
        """Merge cells into the coarser levels. Each level is scaled to a mean of 1, then square-rooted."""
        finest = cells.flatten(1, 2)
        if self.local_contrast:
            strength = finest.mean(1, keepdim=True)
            finest = finest / (strength + CONTRAST_FLOOR * strength.mean((2, 3), keepdim=True)).clamp_min(TINY)
        finest = finest / finest.mean((1, 2, 3), keepdim=True).clamp_min(TINY)
        levels = [avg_pool2d(finest, self.levels[-1] // level) for level in self.levels[:-1]] + [finest]
        return torch.cat([level.flatten(1) for level in levels], dim=1).clamp_min(TINY).sqrt()

    def mirrored(self, cells: Float[Tensor, "*N bins G G"]) -> Float[Tensor, "*N bins G G"]:
        """The cells of the left-right flipped crops. The axes are symmetric, so bins only swap."""
        return cells.flip(-1).index_select(-3, self.mirror_bins)


def grey(crops: Float[Tensor, "*N 3 S S"]) -> Float[Tensor, "*N 1 S S"]:
    """With kornia's own weights, for whose copy it would make a GPU wait."""
    return rgb_to_grayscale(crops, sent(torch.tensor([0.299, 0.587, 0.114], dtype=crops.dtype), crops.device))


def undirected(bins: int) -> Float[Tensor, "bins dimensions"]:
    """The `axes` of bins that have no direction, such as colours. A mirror leaves each as it is."""
    return pad(torch.eye(bins), (1, 0))


def mirror_bins(axes: Float[Tensor, "bins dimensions"]) -> Int[Tensor, " bins"]:
    """What each bin becomes in a mirror: the mirrored axis itself or, among unsigned bins, its opposite."""
    likeness = torch.cat([-axes[:, :1], axes[:, 1:]], dim=1) @ axes.T
    partners = (likeness.abs() + 1e-3 * likeness).argmax(1)
    if len(partners.unique()) < len(axes) or likeness.abs().amax(1).min() < 0.999:
        raise InputError("a Pyramid's axes must be different unit vectors, and hold each one's mirror image in x")
    return partners


def cell_weights(pixels: int, cells: int, soft: bool) -> Float[Tensor, "cells pixels"]:
    """How much each pixel along one axis counts in each cell."""
    distance = ((torch.arange(pixels) + 0.5) * cells / pixels - (torch.arange(cells)[:, None] + 0.5)).abs()
    return (1 - distance).relu() if soft else (distance < 0.5).float()
