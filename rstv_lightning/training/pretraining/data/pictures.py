"""Operations on batches of pictures from 0 to 1. A layer is RGBA, premultiplied. Places span -0.5 to 0.5."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.training.pretraining.data.cuttings import Backgrounds
from rstv_lightning.training.pretraining.data.photographs import Shelf
from rstv_lightning.training.pretraining.dice import Dice

Pictures = Float[Tensor, "N 3 S S"]
Layers = Float[Tensor, "N 4 S S"]
Places = Float[Tensor, "N 2 S S"]


def each(values: Tensor) -> Tensor:
    """A number or a vector for each picture, to go with all its pixels."""
    return values.reshape(len(values), -1, 1, 1)


def sampled(pictures: Tensor, places: Places, outside: str = "zeros") -> Tensor:
    """In full precision: half would round places by a tenth of a pixel, and a CPU's kernel for it is unsound."""
    grid = 2 * places.permute(0, 2, 3, 1)
    return grid_sample(pictures.float(), grid, padding_mode=outside, align_corners=False).to(pictures.dtype)


def over(layers: Layers, behind: Pictures) -> Pictures:
    return torch.addcmul(layers[:, :3], 1 - layers[:, 3:], behind)


def blurred(pictures: Tensor) -> Tensor:
    """By 1, 2, 1 each way."""
    padded = pad(pictures, (1, 1, 1, 1), mode="replicate")
    rows = torch.add(padded[:, :, :-2] + padded[:, :, 2:], padded[:, :, 1:-1], alpha=2)
    return torch.add(rows[..., :-2] + rows[..., 2:], rows[..., 1:-1], alpha=2) / 16


def backdrops(shelf: Shelf[Backgrounds], count: int, size: int, dtype: torch.dtype, dice: Dice) -> Pictures:
    """Random squares of random backgrounds. Half are mirrored, and some fade to one colour, as a plain wall does."""
    zoom = dice.uniform(0.25, 1, count, 1)
    centres = (1 - zoom) * dice.uniform(-1, 1, count, 2)
    widths = dice.mostly(2 * zoom, 0.5, -2 * zoom)
    regions = Regions(shelf.draw(count, dice).pixels, torch.cat([centres, widths, 2 * zoom], dim=1))
    pictures = sample_crops(regions, size).to(dtype)
    fading = dice.chance(0.2, count) * dice.uniform(0, 1, count)
    return pictures.lerp(pictures.mean((2, 3), keepdim=True), each(fading).to(dtype))
