"""The CNN that tells how far the person is from the centre of a patch (the paper's section 3.2)."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.nn.layers import Halving, convolution, halved


class ShiftEstimate(NamedTuple):
    shift: Float[Tensor, "B 3"]  # takes the patch's own square to the true one; see `boxes.shifted`
    presence: Float[Tensor, " B"]  # the logit that someone is in the patch
    landmarks: Float[Tensor, "B J 2"]  # the joints from the patch's centre, in patch sides


class ShiftCNN(nn.Module):
    """Convolutions without pooling, then dense layers.

    Beyond the paper's shift, it regresses the change of scale, whether anyone is there, and the joints. Those last
    only serve training: a network that must find every limb leans less on the clothes that it has seen.
    """

    per_joint = 2  # rows of the output layer

    def __init__(self, patch_size: int, width: int, joints: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            convolution(3, width, kernel=4, stride=2),
            Halving(width, 2 * width),
            Halving(2 * width, 4 * width),
            convolution(4 * width, 4 * width, stride=2),
        ).to(memory_format=torch.channels_last)
        self.dense = nn.Sequential(nn.Linear(4 * width * halved(patch_size // 2, 3) ** 2, 8 * width), nn.ReLU())
        self.output = nn.Linear(8 * width, 4 + 2 * joints)

    def forward(self, patches: Float[Tensor, "B 3 S S"]) -> ShiftEstimate:
        centred = patches - patches.mean((2, 3), keepdim=True)
        standard = centred * (centred.square().mean((1, 2, 3), keepdim=True) + 1e-3).rsqrt()
        hidden = self.dense(self.convolutions(standard.contiguous(memory_format=torch.channels_last)).flatten(1))
        output = self.output(hidden).float()
        # Shifts are about a tenth of the size that a fresh layer gives.
        return ShiftEstimate(0.1 * output[:, :3], output[:, 3], 0.1 * output[:, 4:].unflatten(1, (-1, 2)))
