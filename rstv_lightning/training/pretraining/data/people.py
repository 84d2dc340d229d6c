"""Rendered people, in boxes that are off as a tracker's or a detector's are."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.training.pretraining.data.pictures import Layers, blurred, each
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.renderer import Renderer
from rstv_lightning.training.pretraining.rendering.wardrobe import Pool

# The spreads of a box's error; see `boxes.shifted`.
TRACKED = (0.025, 0.025, 0.07)
DETECTED = (0.065, 0.075, 0.19)


class Boxes(NamedTuple):
    shifts: Float[Tensor, "N 3"]
    detected: Bool[Tensor, " N"]  # and so further off


def random_boxes(count: int, wildness: float, dice: Dice) -> Boxes:
    detected = dice.chance(0.22 * wildness, count)
    spreads = torch.where(detected[:, None], dice.constant(*DETECTED), dice.constant(*TRACKED))
    return Boxes(spreads * dice.normal(1, count, 3).clamp(-2.2, 2.2), detected)


class Drawn(NamedTuple):
    layers: Layers
    points: Float[Tensor, "N 30 3"]  # in crop sides
    boxes: Boxes


class RandomPeople(NamedTuple):
    renderer: Renderer
    pool: Pool
    cast: int  # different people in a batch, at most

    def draw(self, count: int, wildness: float, dice: Dice) -> Drawn:
        poses_each = math.ceil(count / self.cast)
        people = math.ceil(count / poses_each)
        shifts, detected = random_boxes(people * poses_each, wildness, dice)
        layers, points = self.renderer.draw(self.pool.some(people, dice), shifts, wildness, dice)
        # Splatting leaves jagged edges.
        softness = each(dice.uniform(0.35, 1, count)).to(layers.dtype)
        layers = layers[:count].lerp(blurred(layers[:count]), softness)
        return Drawn(layers, points[:count], Boxes(shifts[:count], detected[:count]))
