"""The temporal network: from the encoder's estimates over a window to the central pose and its expected error."""

import math
from collections.abc import Sequence
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.features.extractor import Extractor
from rstv_lightning.features.windows import window_extent
from rstv_lightning.nn.heatmaps import UNIT
from rstv_lightning.regressors.regressor import Regressor
from rstv_lightning.spec import ModelSpec

WAVES = 4  # the slowest cosines over the window, which are all that the dense layers see, so they add no jitter


class TemporalNetwork(Regressor):
    """A learned filter that trusts sure frames more, then dense layers that correct the pose as a whole.

    `crop_span` is a crop's side in mm, for the mean training body.
    """

    estimates_errors = True
    per_joint = 3  # rows of the output layer

    def __init__(self, window: int, joints: int, crop_span: float, hidden: Sequence[int]) -> None:
        super().__init__()
        self.unit = UNIT * crop_span
        lags = (torch.arange(window) - window_extent(window)[0])[:, None].expand(-1, joints)
        self.kernel = nn.Parameter((-((lags / 3.0) ** 2) / 2).clamp_min(-6).flatten())
        self.sharpen = nn.Parameter(torch.zeros(window * joints))
        self.trust = nn.Parameter(torch.ones(joints))
        waves = (math.pi * torch.arange(1, WAVES + 1)[:, None] * (torch.arange(window) + 0.5) / window).cos()
        self.waves = nn.Buffer(2 * waves / window, persistent=False)
        self.dense = nn.Sequential()
        width = joints * (5 + 3 * WAVES)
        for units in hidden:
            self.dense.append(nn.Sequential(nn.Linear(width, units), nn.GELU()))
            width = units
        self.output = nn.Linear(width, 3 * joints)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        # Few enough values to carry over to new people: a level for each joint, and the weights of two signs of doubt.
        self.error_level = nn.Parameter(torch.zeros(joints))
        self.error_weights = nn.Parameter(torch.tensor([0.7, 0.2]))

    @classmethod
    def build(cls, spec: ModelSpec, features: Extractor) -> Self:
        return cls(spec.window, len(spec.joints), spec.crop_span, **spec.regressor.arguments())

    def forward(self, windows: Float[Tensor, "B T J 4"]) -> Float[Tensor, "B J 4"]:
        """Joints, and the error to expect of each, in mm."""
        points = windows[..., :3] / UNIT
        log_error = windows[..., 3:]
        shape = (*windows.shape[1:3], 1)
        weights = (self.kernel.view(shape) - self.trust[:, None] * log_error).softmax(1)
        mean = (weights * points).sum(1)
        doubt = (weights * log_error).sum(1)
        deviations = points - mean[:, None]
        unrest = ((weights * deviations.norm(dim=-1, keepdim=True)).sum(1) + 0.02).log()
        motion = (self.waves @ deviations.flatten(2)).flatten(1)
        context = torch.cat([0.3 * mean.flatten(1), doubt.flatten(1), 0.3 * unrest.flatten(1), motion], dim=1)
        correction = 0.1 * self.output(self.dense(context)).unflatten(1, (-1, 3))
        pose = mean + 0.1 * (self.sharpen.view(shape) * deviations).sum(1) + correction
        error = (self.error_level + (torch.cat([doubt, unrest], dim=-1).detach() * self.error_weights).sum(-1)).exp()
        return self.unit * torch.cat([pose, error[..., None]], dim=-1).float()
