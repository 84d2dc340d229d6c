"""How much each colour changes around a frame, in a grid of cells."""

from jaxtyping import Float
from torch import Tensor

from rstv_lightning.features.pyramid import Pyramid, undirected


class Change(Pyramid):
    halo = 1

    def __init__(self, crop_size: int, cells: int) -> None:
        super().__init__(undirected(3), crop_size, [cells], temporal_cell=1, soft_cells=True, local_contrast=False)

    def per_frame(self, sequences: Float[Tensor, "B N+2 3 S S"]) -> Float[Tensor, "B N 3 G G"]:
        change = sequences[:, 2:] - sequences[:, :-2]
        return self.cells(change.abs())
