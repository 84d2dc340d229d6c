"""3D histograms of oriented gradients (Kläser, Marszałek and Schmid, 2008), as a pyramid over a volume.

The descriptor is defined in two steps, so that windows which overlap share the costly one:
`per_frame` turns crops into cell histograms, and `per_window` sums T of those into a descriptor.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import torch
from jaxtyping import Float
from kornia.color import rgb_to_grayscale
from kornia.filters import spatial_gradient3d
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, normalize

from rstv_lightning.errors import InputError

PHI = (1 + 5**0.5) / 2

# One face normal of each opposite pair, in (x, y, t), and the cosine between neighbouring normals.
POLYHEDRA = {
    "dodecahedron": ([axis for s in (1, -1) for axis in ((0, s, PHI), (s, PHI, 0), (PHI, 0, s))], 1 / 5**0.5),
    "icosahedron": (
        [(x, y, 1) for x, y in product((1, -1), repeat=2)]
        + [axis for s in (1 / PHI, -1 / PHI) for axis in ((0, s, PHI), (s, PHI, 0), (PHI, 0, s))],
        5**0.5 / 3,
    ),
}
CONTRAST_FLOOR = 0.3  # of the mean cell's strength; it keeps noise in flat cells from growing into edges
TINY = 1e-12


class HOG3D(nn.Module):
    """Volumes of RGB crops to descriptors.

    `levels` are the pyramid's grids and `temporal_cell` the frames in a cell. With `colour`, each voxel votes with
    its strongest channel instead of its grey value. With `soft_cells`, a vote is shared between the nearest cells.
    With `local_contrast`, faint and strong edges are evened out, so that it matters less what the person wears.
    """

    halo = 1  # frames that the time derivative reads on each side

    def __init__(
        self,
        crop_size: int = 96,
        levels: Sequence[int] = (2, 4, 8),
        temporal_cell: int = 4,
        polyhedron: str = "icosahedron",
        signed: bool = False,
        colour: bool = False,
        soft_cells: bool = False,
        local_contrast: bool = False,
    ) -> None:
        super().__init__()
        self.crop_size, self.levels, self.temporal_cell = crop_size, sorted(levels), temporal_cell
        self.signed, self.colour, self.local_contrast = signed, colour, local_contrast
        finest = self.levels[-1]
        if crop_size % finest or any(finest % level for level in levels):
            raise InputError(
                f"features.levels {list(levels)}: each level must divide the finest, "
                f"and the finest must divide features.crop_size ({crop_size})"
            )
        half, self.threshold = POLYHEDRA[polyhedron]
        axes = normalize(torch.tensor(half, dtype=torch.float32), dim=1)
        axes = torch.cat([axes, -axes]) if signed else axes
        likeness = (axes * torch.tensor([-1, 1, 1])) @ axes.T
        self.axes = nn.Buffer(axes, persistent=False)
        self.mirror_bins = nn.Buffer((likeness if signed else likeness.abs()).argmax(1), persistent=False)
        self.cell_weights = nn.Buffer(cell_weights(crop_size, finest, soft_cells), persistent=False)

    def forward(self, volumes: Float[Tensor, "B T+2 3 S S"]) -> Float[Tensor, "B D"]:
        """Describe volumes, each with its one frame of halo at both ends."""
        if volumes.ndim != 5 or volumes.shape[2:] != (3, self.crop_size, self.crop_size):
            raise InputError(f"volumes must be (B, T+2, 3, {self.crop_size}, {self.crop_size}), not {volumes.shape}")
        self.grids(volumes.shape[1] - 2 * self.halo)
        return self.per_window(self.per_frame(volumes))

    def grids(self, window: int) -> list[tuple[int, int]]:
        """The descriptor's parts in order, each a square grid: (channels, cells across)."""
        if window < 1 or window % self.temporal_cell:
            raise InputError(f"window {window} must be a multiple of features.temporal_cell ({self.temporal_cell})")
        return [(window // self.temporal_cell * len(self.axes), level) for level in self.levels]

    def per_frame(self, runs: Float[Tensor, "B N+2 3 S S"]) -> Float[Tensor, "B N bins G G"]:
        """Histograms on the finest grid, for all but the halo frames of each run."""
        votes = self.votes(self.gradients(runs))
        return self.cell_weights @ (votes @ self.cell_weights.T)

    def gradients(self, runs: Float[Tensor, "B N+2 3 S S"]) -> Float[Tensor, "B N 3 S S"]:
        """Central differences in x, y and t."""
        channels = runs if self.colour else rgb_to_grayscale(runs)
        each = spatial_gradient3d(channels.transpose(1, 2))[:, :, :, 1:-1]  # (B, C, xyt, N, S, S)
        strongest, energy = each[:, 0], each.square().sum(2, keepdim=True)
        best = energy[:, 0]
        for channel in range(1, each.shape[1]):
            # Blending by a sign is several times quicker on a CPU than argmax and gather.
            strongest = strongest.lerp(each[:, channel], (energy[:, channel] - best).sign().relu())
            best = best.maximum(energy[:, channel])
        return strongest.transpose(1, 2)

    def votes(self, gradients: Float[Tensor, "*N 3 H W"]) -> Float[Tensor, "*N bins H W"]:
        """Share each gradient's magnitude among the axes nearest to it (Kläser's equations 5 to 7, with an L1 norm)."""
        flat = gradients.flatten(-2)
        magnitude = flat.square().sum(-2, keepdim=True).clamp_min(TINY).sqrt()
        along = self.axes.expand(*flat.shape[:-2], -1, -1) @ flat
        excess = (along if self.signed else along.abs()).sub(magnitude, alpha=self.threshold).relu_()
        return (excess * (magnitude / (excess.sum(-2, keepdim=True) + TINY))).unflatten(-1, gradients.shape[-2:])

    def per_window(self, cells: Float[Tensor, "B T bins G G"]) -> Float[Tensor, "B D"]:
        return self.pyramid(self.temporal_cells(cells))

    def temporal_cells(self, cells: Float[Tensor, "B T bins G G"]) -> Float[Tensor, "B C bins G G"]:
        return cells.unflatten(1, (-1, self.temporal_cell)).sum(2, dtype=self.axes.dtype)

    def pyramid(self, cells: Float[Tensor, "B C bins G G"]) -> Float[Tensor, "B D"]:
        """Merge cells into the coarser levels. Each level is scaled to a mean of 1, then square-rooted."""
        finest = cells.flatten(1, 2)
        if self.local_contrast:
            strength = finest.mean(1, keepdim=True)
            finest = finest / (strength + CONTRAST_FLOOR * strength.mean((2, 3), keepdim=True) + TINY)
        finest = finest / (finest.mean((1, 2, 3), keepdim=True) + TINY)
        levels = [avg_pool2d(finest, self.levels[-1] // level) for level in self.levels[:-1]] + [finest]
        return torch.cat([level.flatten(1) for level in levels], dim=1).clamp_min(TINY).sqrt()

    def identity(self) -> Any:
        """All that `per_frame` depends on."""
        return self.colour, self.axes, self.cell_weights

    def mirrored(self, cells: Float[Tensor, "*N bins G G"]) -> Float[Tensor, "*N bins G G"]:
        """What `per_frame` gives for the left-right flipped crops. Both polyhedra are symmetric, so bins only swap."""
        return cells.flip(-1).index_select(-3, self.mirror_bins)


def cell_weights(pixels: int, cells: int, soft: bool) -> Float[Tensor, "cells pixels"]:
    """How much each pixel along one axis counts in each cell."""
    distance = ((torch.arange(pixels) + 0.5) * cells / pixels - (torch.arange(cells)[:, None] + 0.5)).abs()
    return (1 - distance).relu() if soft else (distance < 0.5).float()
