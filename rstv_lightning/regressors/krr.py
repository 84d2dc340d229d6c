"""Kernel ridge regression (KRR): a linear map from the descriptor's random features to the pose."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from rstv_lightning.regressors.kernel_maps import ChiSquareFeatures
from rstv_lightning.regressors.regressor import Regressor


class KRR(Regressor):
    def __init__(self, inputs: int, joints: int, features: int, outputs: int | None = None) -> None:
        super().__init__()
        self.joints = joints
        self.input_map = ChiSquareFeatures(inputs, features)
        self.weight = nn.Buffer(torch.zeros(outputs or 3 * joints, features))
        self.bias = nn.Buffer(torch.zeros(outputs or 3 * joints))

    def forward(self, descriptors: Float[Tensor, "B D"]) -> Float[Tensor, "B J 3"]:
        """Joints in mm."""
        return self.decode(linear(self.input_map(as_histograms(descriptors)), self.weight, self.bias))

    def encode(self, poses: Float[Tensor, "B J 3"]) -> Float[Tensor, "B outputs"]:
        """What the ridge regression is fitted to."""
        return poses.flatten(1)

    def decode(self, outputs: Float[Tensor, "B outputs"]) -> Float[Tensor, "B J 3"]:
        return outputs.unflatten(1, (-1, 3))


def as_histograms(descriptors: Float[Tensor, "B D"]) -> Float[Tensor, "B D"]:
    """The χ² kernel compares counts that sum to one, and descriptors hold their square roots."""
    return normalize(descriptors.square(), p=1, dim=1)
