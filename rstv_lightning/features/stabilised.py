"""The paper's STV+OF: 3D HOG of a volume that optical flow has stabilised."""

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.features.pyramid import grey
from rstv_lightning.features.windows import window_extent
from rstv_lightning.motion.flow import REDUCTIONS, lucas_kanade, stabilised


class StabilisedHOG3D(HOG3D):
    """Each window is warped onto its own central frame, so windows share their flows but not their cells."""

    def per_frame(self, sequences: Float[Tensor, "B N+2 3 S S"]) -> Float[Tensor, "B N values"]:
        """Each frame's pixels, then its flows to the next frame and to the last."""
        pictures = grey(sequences)
        own = pictures[:, 1:-1].flatten(0, 1)
        others = (pictures[:, 2:].flatten(0, 1), pictures[:, :-2].flatten(0, 1))
        flows = [lucas_kanade(own, other).flatten(1).unflatten(0, (sequences.shape[0], -1)) for other in others]
        return torch.cat([sequences[:, 1:-1].flatten(2), *flows], dim=2)

    def temporal_cells(self, frames: Float[Tensor, "B T values"]) -> Float[Tensor, "B C bins G G"]:
        window = frames.shape[1]
        size = self.crop_size
        coarse = max(2, self.crop_size // REDUCTIONS[-1])
        volumes = frames[..., : 3 * size**2].unflatten(2, (3, size, size))
        to_next, to_last = frames[..., 3 * size**2 :].unflatten(2, (2, 2, coarse, coarse)).unbind(2)
        steady = stabilised(volumes, to_next, to_last, window_extent(window)[0])
        with_halo = torch.cat([steady[:, :1], steady, steady[:, -1:]], dim=1)
        return super().temporal_cells(super().per_frame(with_halo))
