"""2.5D heatmaps: every cell votes for each joint's place, depth and error, and a soft-argmax counts the votes."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

IMAGENET_MEAN = 0.45
IMAGENET_SPREAD = 0.225
UNIT = 0.1  # crop sides for each unit that a head puts out
VOTES = 5  # channels for each joint: heat, right, down, depth, and the logarithm of the error


class Estimate(NamedTuple):
    points: Float[Tensor, "B J 3"]  # from the crop's centre, in crop sides; depth has any origin
    log_error: Float[Tensor, "B J"]  # how far off it expects each to be, in units of `UNIT`
    log_heat: Float[Tensor, "B J cells"]  # where it looked
    centres: Float[Tensor, "2 cells"]  # x and y of those cells


def standardised(pictures: Float[Tensor, "B 3 H W"]) -> Float[Tensor, "B 3 H W"]:
    """From RGB between 0 and 1, as pretrained backbones expect it."""
    return (pictures - IMAGENET_MEAN) / IMAGENET_SPREAD


def soft_argmax(grid: Float[Tensor, "B 5*J G G"]) -> Estimate:
    votes = grid.float().flatten(2).unflatten(1, (-1, VOTES))
    centres = unit_square(grid.shape[-1], grid.device).view(2, -1)
    log_heat = votes[:, :, 0].log_softmax(-1)
    heat = log_heat.exp()
    points = (heat[:, :, None] * (pad(centres, (0, 0, 0, 1)) + UNIT * votes[:, :, 1:4])).sum(-1)
    return Estimate(points, (heat.detach() * votes[:, :, 4]).sum(-1), log_heat, centres)


def unit_square(size: int, device: torch.device) -> Float[Tensor, "1 2 size size"]:
    """The x and y of each pixel's centre, in a picture that spans -0.5 to 0.5."""
    steps = torch.linspace(0.5 / size - 0.5, 0.5 - 0.5 / size, size, device=device)
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"))[None]
