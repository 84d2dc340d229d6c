"""Kernel dependency estimation (KDE): regress random features of the pose, then search for the pose that has them.

Where one picture fits two poses, KRR answers their mean, which is neither. This search climbs to one of them.
"""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.regressors.kernel_maps import GaussianFeatures
from rstv_lightning.regressors.krr import KRR


class KDE(KRR):
    """The regression's outputs are the KRR pose, where the search starts, and then the pose's features."""

    def __init__(self, inputs: int, joints: int, features: int, pose_features: int, iterations: int) -> None:
        super().__init__(inputs, joints, features, 3 * joints + pose_features)
        self.output_map = GaussianFeatures(3 * joints, pose_features)
        self.iterations = iterations

    def encode(self, poses: Float[Tensor, "B J 3"]) -> Float[Tensor, "B outputs"]:
        return torch.cat([poses.flatten(1), self.output_map(poses.flatten(1))], dim=1)

    def decode(self, outputs: Float[Tensor, "B outputs"]) -> Float[Tensor, "B J 3"]:
        return super().decode(self.pre_image(outputs[:, : 3 * self.joints], outputs[:, 3 * self.joints :]))

    def pre_image(self, start: Float[Tensor, "B 3*J"], wanted: Float[Tensor, "B E"]) -> Float[Tensor, "B 3*J"]:
        """Descend |features(pose) - wanted|², with the pose measured in kernel widths.

        The objective's curvature near a mode is twice the mode's height, which gives each sample its own step. That
        step stays smooth in the input, unlike a line search. A sample that ends no lower keeps its start.
        """
        directions = self.output_map.directions
        phases = self.output_map.phases
        scale = (2 * self.output_map.gamma).sqrt()
        amplitude = math.sqrt(2 / len(phases))
        place = start * scale
        step = 0.4 / wanted.norm(dim=1, keepdim=True).clamp_min(0.1)
        for _ in range(self.iterations):
            angles = torch.addmm(phases, place, directions)
            gradient = -2 * amplitude * (angles.sin() * (amplitude * angles.cos() - wanted)) @ directions.T
            place = place - step * gradient
        before, after = ((self.output_map(pose) - wanted).norm(dim=1, keepdim=True) for pose in (start, place / scale))
        return torch.where(after < before, place / scale, start)
