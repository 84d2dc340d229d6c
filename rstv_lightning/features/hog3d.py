"""3D histograms of oriented gradients (Kläser, Marszałek and Schmid, 2008), as a pyramid over a volume."""

from collections.abc import Sequence
from itertools import product

import torch
from jaxtyping import Float
from kornia.filters import spatial_gradient3d
from torch import Tensor
from torch.nn.functional import normalize

from rstv_lightning.features.pyramid import TINY, Pyramid, grey

PHI = (1 + 5**0.5) / 2
CPU_FRAMES = 8  # frames whose gradients and votes stay in a core's cache

# One face normal of each opposite pair, in (x, y, t), and the cosine between neighbouring normals.
POLYHEDRA = {
    "dodecahedron": ([axis for s in (1, -1) for axis in ((0, s, PHI), (s, PHI, 0), (PHI, 0, s))], 1 / 5**0.5),
    "icosahedron": (
        [(x, y, 1) for x, y in product((1, -1), repeat=2)]
        + [axis for s in (1 / PHI, -1 / PHI) for axis in ((0, s, PHI), (s, PHI, 0), (PHI, 0, s))],
        5**0.5 / 3,
    ),
}


class HOG3D(Pyramid):
    """Volumes of RGB crops to descriptors. With `colour`, each voxel votes with its strongest channel, not its grey."""

    halo = 1  # for the time derivative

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
        half, threshold = POLYHEDRA[polyhedron]
        axes = normalize(torch.tensor(half, dtype=torch.float32), dim=1)
        axes = torch.cat([axes, -axes]) if signed else axes
        super().__init__(axes, crop_size, levels, temporal_cell, soft_cells, local_contrast)
        self.threshold = threshold
        self.signed = signed
        self.colour = colour

    def per_frame(self, sequences: Float[Tensor, "B N+2 3 S S"]) -> Float[Tensor, "B N bins G G"]:
        parts = [sequences]
        if sequences.is_cpu and not torch.compiler.is_compiling():
            parts = [
                sequences[:, first : first + CPU_FRAMES + 2] for first in range(0, sequences.shape[1] - 2, CPU_FRAMES)
            ]
        return torch.cat([self.cells(self.votes(self.gradients(part))) for part in parts], dim=1)

    def gradients(self, sequences: Float[Tensor, "B N+2 3 S S"]) -> Float[Tensor, "B N 3 S S"]:
        """Central differences in x, y and t."""
        channels = sequences if self.colour else grey(sequences)
        each = spatial_gradient3d(channels.transpose(1, 2))[:, :, :, 1:-1]  # (B, C, xyt, N, S, S)
        strongest = each[:, 0]
        energy = each.square().sum(2, keepdim=True)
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
        excess = (along if self.signed else along.abs_()).sub_(magnitude, alpha=self.threshold).relu_()
        return (excess * (magnitude / excess.sum(-2, keepdim=True).clamp_min(TINY))).unflatten(-1, gradients.shape[-2:])
