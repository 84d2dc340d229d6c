"""The colours and folds of cloth. Points are on the body at rest, in metres."""

import math

import torch
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.nn.functional import normalize

from rstv_lightning.training.pretraining.dice import Dice

GREYS = ((0.02, 0.12), (0.02, 0.5), (0.2, 0.9), (0.7, 0.95))  # equally likely ranges, so much is black or white
COLOURFULNESS = (0.05, 0.3, 0.8)  # equally likely spreads of the channels, as logarithms
WAVES = 10
WAVE_NUMBERS = (25.0, 25.0, 45.0)  # their spread in radians a metre; most folds run round the body


def cloth_colours(points: Float[Tensor, "P 3"], prints: UInt8[Tensor, "N S S 3"], dice: Dice) -> Float[Tensor, "P 3"]:
    """Striped, with a picture on the chest, printed all over, or plain."""
    host = dice.host
    plain = _dye(host.uniform(*host.choice(GREYS)), dice).expand_as(points)
    across, depth, height = points.unbind(1)
    kind = host.random()
    if kind < 0.15:
        stripes = (host.choice([across, height, height]) * host.uniform(25, 160)).sin() > host.uniform(-0.3, 0.8)
        return torch.where(stripes[:, None], _dye(host.uniform(0.05, 0.9), dice), plain)
    if kind >= 0.5:
        return plain
    picture = prints[host.randrange(len(prints))]
    pixels = (torch.stack([height, across + 0.6 * depth]) * host.uniform(60, 600)).long() % len(picture)
    printed = picture[pixels[0], pixels[1]] / 255
    if kind < 0.33:
        from_middle = (height - host.uniform(0.2, 0.4)).abs()
        on_chest = (across.abs() < host.uniform(0.03, 0.12)) & (from_middle < host.uniform(0.03, 0.12))
        return torch.where(on_chest[:, None], printed, plain)
    return plain.lerp(printed, host.uniform(0.3, 1))


def _dye(grey: float, dice: Dice) -> Float[Tensor, " 3"]:
    return (grey * dice.normal(dice.host.choice(COLOURFULNESS), 3).exp()).clamp(0.015, 0.95)


def folded(
    points: Float[Tensor, "P 3"], normals: Float[Tensor, "P 3"], strength: Float[Tensor, " P"], dice: Dice
) -> tuple[Float[Tensor, "P 3"], Float[Tensor, "P 3"]]:
    """The points and normals after a sum of random, bent waves. At a strength of 1 each is a millimetre high."""
    waves = dice.constant(*WAVE_NUMBERS)[:, None] * dice.normal(1, 3, WAVES)
    straight = points @ waves
    phases = straight + 1.5 * (straight.roll(1, 1) / 2).sin() + dice.uniform(0, math.tau, WAVES)
    lift = 0.001 * strength[:, None] * phases.sin().sum(1, keepdim=True)
    slope = 0.002 * strength[:, None] * phases.cos() @ waves.T
    return points + lift * normals, normalize(normals + slope)
