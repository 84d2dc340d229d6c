"""Random changes to crops, cells and their labels. What is drawn on the CPU is applied on the training device."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from kornia.geometry.conversions import axis_angle_to_rotation_matrix
from torch import Tensor
from torch.nn.functional import interpolate

from rstv_lightning.config import VolumeConfig

DRIFT_FRAMES = 30  # a tracker's error changes with the pose, over about this many frames
FLICKER = 0.15  # its change from one frame to the next, as a share of the whole


class Jitter(NamedTuple):
    """How each frame of a sequence is cut and coloured."""

    shift: Float[Tensor, "*N 3"]  # see `boxes.shifted`
    roll: Float[Tensor, "*N"]  # radians
    colours: Float[Tensor, "*N 3 3"]

    def at(self, rows: Tensor) -> "Jitter":
        return Jitter(*(field[rows] for field in self))


def random_jitter(sequences: int, frames: int, config: VolumeConfig | None, generator: torch.Generator) -> Jitter:
    """Box errors like a tracker's, for each frame of one sequence after another. No `config` gives none.

    They are part bias, part slow drift and a little flicker.
    """
    if config is None:
        count = sequences * frames
        return Jitter(torch.zeros(count, 3), torch.zeros(count), torch.eye(3).expand(count, 3, 3))
    knots = torch.randn(sequences, 4, frames // DRIFT_FRAMES + 2, generator=generator)
    drift = interpolate(knots, frames, mode="linear", align_corners=True).mT
    error = 0.7 * torch.randn(sequences, 1, 4, generator=generator) + 0.85 * drift
    error[..., :2] += FLICKER * torch.randn(sequences, frames, 2, generator=generator)
    error = error.flatten(0, 1) * torch.tensor([config.shift, config.shift, config.scale, config.roll])
    colours = random_colours(sequences, config.recolour, generator).repeat_interleave(frames, 0)
    return Jitter(error[:, :3], error[:, 3], colours)


def random_colours(count: int, strength: float, generator: torch.Generator) -> Float[Tensor, "count 3 3"]:
    """Maps of RGB that stand in for other clothes: any hue, another saturation, and hue turned into brightness.

    One matrix product does all three, several times quicker than a round trip through HSV. Greys stay as they are.
    """
    grey = torch.full((3, 3), 1 / 3)
    angle = min(strength, 1) * math.pi * (2 * torch.rand(count, 1, generator=generator) - 1)
    hue = axis_angle_to_rotation_matrix(angle * torch.ones(3) / 3**0.5)
    saturation = (0.4 * strength * torch.randn(count, 1, 1, generator=generator)).exp()
    brightening = 0.6 * strength * torch.randn(count, 1, 3, generator=generator) @ (torch.eye(3) - grey)
    return grey + saturation * (hue - grey) + brightening


def recoloured(crops: Float[Tensor, "N 3 S S"], colours: Float[Tensor, "N 3 3"]) -> Float[Tensor, "N 3 S S"]:
    return (colours @ crops.flatten(2)).view_as(crops)


def repainted(crops: Float[Tensor, "B 3 S S"], strength: float) -> Float[Tensor, "B 3 S S"]:
    """Send each colour its own way, by a smooth random map, so that shirt, trousers and skin change independently."""
    count = len(crops)
    device = crops.device
    pixels = crops.flatten(2)
    waves = torch.baddbmm(
        math.tau * torch.rand(count, 4, 1, device=device), 4 * torch.randn(count, 4, 3, device=device), pixels
    )
    paint = 0.2 * strength * torch.rand(count, 1, 1, device=device) * torch.randn(count, 3, 4, device=device)
    return torch.baddbmm(pixels, paint, waves.sin()).view_as(crops)


def occluded(crops: Float[Tensor, "B 3 S S"], share: float) -> Float[Tensor, "B 3 S S"]:
    """In a share of the crops, cover a rectangle with a piece of another crop: stray limbs as well as scenery."""
    count = len(crops)
    size = crops.shape[-1]
    device = crops.device
    centre = 0.15 + 0.7 * torch.rand(count, 2, 1, device=device)
    half = 0.05 + 0.13 * torch.rand(count, 2, 1, device=device)
    inside = (torch.linspace(0, 1, size, device=device) - centre).abs() < half
    cover = inside[:, 0, :, None] & inside[:, 1, None, :] & (torch.rand(count, 1, 1, device=device) < share)
    return torch.where(cover[:, None], crops.roll((1, size // 3, size // 3), (0, 2, 3)), crops)


def cell_noise(cells: Float[Tensor, "B C bins G G"], gain: float, erase: float) -> Float[Tensor, "B C bins G G"]:
    """Vary the contrast smoothly over each volume, and blank a share of it, as if it were hidden or camouflaged."""
    count = len(cells)
    grid = cells.shape[-1]
    contrast = interpolate(gain * torch.randn(count, 1, 6, 6, device=cells.device), grid, mode="bilinear").exp()
    visible = interpolate(torch.rand(count, 1, 8, 8, device=cells.device), grid) >= erase
    return cells * (contrast * visible)[:, None]


def either(chosen: Bool[Tensor, " B"], changed: Tensor, unchanged: Tensor) -> Tensor:
    """Each sample from one batch or the other."""
    return torch.where(chosen.view(-1, *[1] * (changed.ndim - 1)), changed, unchanged)
