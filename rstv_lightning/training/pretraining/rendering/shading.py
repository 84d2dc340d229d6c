"""Lighting what the depth buffer shows: a sun that casts short shadows, a fill light and the sky."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, normalize

from rstv_lightning.nn.heatmaps import unit_square
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.depth_buffer import Visible

LAMPS = ((0, -1, -0.7), (0, -0.3, -0.5), (0, -30, 0))  # the mean way to the sun, the fill and the sky; noise is 1
# The spread of each `Part`'s dye, as logarithms: of each channel, and of all three together.
HUE_SPREADS = (0.04, 0.25, 0.25, 0.2, 0.08)
BRIGHTNESS_SPREADS = (0.12, 0.35, 0.35, 0.3, 0.3)
SHADOW_REACH = 0.025  # crop sides towards the sun, at which something may stand in its way
SHADOW_GAP = 0.04  # ... and how much nearer that must be

Strength = Float[Tensor, "N 3 1 1"]  # of each colour, from 0 to about 1


class Lighting(NamedTuple):
    lamps: Float[Tensor, "N 3 3"]  # the way to each of `LAMPS`, in the camera's axes
    dyes: Float[Tensor, "N parts 3"]
    ambient: Strength
    sun: Strength
    fill: Strength
    gloss: Strength
    creases: Strength


def random_lighting(count: int, dice: Dice, dtype: torch.dtype) -> Lighting:
    lamps = normalize(dice.constant(*LAMPS) + dice.normal(1, count, 3, 3), dim=2)
    hues = dice.constant(*HUE_SPREADS)[:, None] * dice.normal(1, count, len(HUE_SPREADS), 3)
    brightness = dice.constant(*BRIGHTNESS_SPREADS)[:, None] * dice.normal(1, count, len(HUE_SPREADS), 1)
    strengths = dice.uniform(0, 1, 5, count, 1, 1, 1) * (1 + dice.normal(0.08, 5, count, 3, 1, 1))
    return Lighting(lamps, (hues + brightness).exp().to(dtype), *strengths.to(dtype))


def shaded(
    visible: Visible,
    looks: Float[Tensor, "people P 8"],
    people: Int[Tensor, " N"],
    turns: Float[Tensor, "N B 3 3"],
    light: Lighting,
) -> Float[Tensor, "N 4 S S"]:
    """RGBA, premultiplied. `people` says whose `looks` each picture shows, and `turns` how their bones are turned."""
    pictures = torch.arange(len(people), device=people.device)[:, None, None]
    colours, normals, parts, bones = looks[people[:, None, None], visible.numbers].split([3, 3, 1, 1], dim=-1)
    albedo = (colours * light.dyes[pictures, parts[..., 0].long()]).permute(0, 3, 1, 2)
    # Normals stay as they are at rest, and the lamps are turned into each bone's axes.
    lamps = (light.lamps[:, None] @ turns).to(looks.dtype)[pictures, bones[..., 0].long()]
    to_sun, to_fill, to_sky = (lamps * normals[..., None, :]).sum(-1).permute(3, 0, 1, 2)[:, :, None]

    depths = visible.depths[:, None]
    cover = visible.hit[:, None].float()
    open_air = 1 - 22 * _sunk(depths, cover).to(looks.dtype) * light.creases[:, :1]
    sunlit = to_sun.clamp_min(0) * torch.where(_in_shadow(depths, light.lamps[:, 0]), 0.25, 1).to(looks.dtype)
    ambient = (0.12 + 0.55 * light.ambient) * (1 + 0.35 * to_sky) * open_air
    incoming = ambient + 0.95 * light.sun * sunlit + 0.5 * light.fill * to_fill.clamp_min(0)
    exposure = 0.45 + 0.35 * light.ambient + 0.3 * light.sun
    colours = albedo * (incoming / exposure) ** 0.8 + 0.1 * light.gloss**2 * sunlit**8
    return torch.cat([colours.clamp(0, 1), torch.ones_like(sunlit)], dim=1) * cover.to(looks.dtype)


def _sunk(depths: Float[Tensor, "N 1 S S"], cover: Float[Tensor, "N 1 S S"]) -> Float[Tensor, "N 1 S S"]:
    """How far a pixel lies behind the body around it, in crop sides: ambient occlusion."""
    around = avg_pool2d(depths * cover, 7, stride=1, padding=3) / (avg_pool2d(cover, 7, stride=1, padding=3) + 1e-4)
    return (depths - around).clamp(0, 0.02)


def _in_shadow(depths: Float[Tensor, "N 1 S S"], sun: Float[Tensor, "N 3"]) -> Tensor:
    towards_sun = unit_square(depths.shape[-1], depths.device) + SHADOW_REACH * sun[:, :2, None, None]
    there = grid_sample(depths, 2 * towards_sun.permute(0, 2, 3, 1), "nearest", "border", align_corners=False)
    return there < depths - SHADOW_GAP
