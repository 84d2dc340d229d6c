"""What training, evaluation and prediction ask of every regressor."""

from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.features.extractor import Extractor
from rstv_lightning.spec import ModelSpec


class Regressor(nn.Module):
    """`forward` turns descriptors (B, D) into joints (B, J, 3) in mm.

    The constructor takes D, the number of joints, and then the part's own settings by name.
    """

    estimates_errors = False  # whether each joint has a fourth value: the error to expect of it, in mm

    @classmethod
    def build(cls, spec: ModelSpec, features: Extractor) -> Self:
        inputs = sum(channels * cells**2 for channels, cells in features.grids(spec.window))
        return cls(inputs, len(spec.joints), **spec.regressor.arguments())

    def standardise(self, poses: Float[Tensor, "N J 3"]) -> None:
        """Learn what is needed of the training poses, in mm, before the first step."""


class StandardisedRegressor(Regressor):
    """For layers whose outputs are of about unit size. Zeros from them are the mean training pose."""

    def __init__(self, joints: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(joints, 3))
        self.spread = nn.Buffer(torch.ones(()))

    def standardise(self, poses: Float[Tensor, "N J 3"]) -> None:
        self.mean.copy_(poses.nanmean(0))
        self.spread.copy_(spread_of(poses))

    def in_millimetres(self, outputs: Float[Tensor, "B 3*J"]) -> Float[Tensor, "B J 3"]:
        return self.mean + self.spread * outputs.float().unflatten(1, (-1, 3))


def spread_of(poses: Float[Tensor, "N J 3"]) -> Float[Tensor, ""]:
    """A joint's mean distance from its mean place."""
    return (poses - poses.nanmean(0)).norm(dim=-1).nanmean().clamp_min(1e-3)
