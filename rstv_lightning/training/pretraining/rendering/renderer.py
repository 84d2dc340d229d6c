"""From dressed people at rest to crops of them, with their joints."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.ready.skeleton import span_of
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.depth_buffer import View, keyed, nearest
from rstv_lightning.training.pretraining.rendering.poses import Poser
from rstv_lightning.training.pretraining.rendering.rig import Rig
from rstv_lightning.training.pretraining.rendering.shading import random_lighting, shaded
from rstv_lightning.training.pretraining.rendering.turns import about
from rstv_lightning.training.pretraining.rendering.wardrobe import Figures

SIZE = 192  # pixels across a crop
DISTANCES = (2.0, 11.0)  # m from the camera


class Rendered(NamedTuple):
    layers: Float[Tensor, "N 4 S S"]  # RGBA, premultiplied
    points: Float[Tensor, "N 30 3"]  # across and down from the centre, and depth from the pelvis, in crop sides


class Renderer:
    def __init__(self, rig: Rig, poser: Poser, compiled: bool = False) -> None:
        self.rig = rig
        self.poser = poser
        self.keyed = torch.compile(keyed, dynamic=False) if compiled else keyed
        self.shaded = torch.compile(shaded, dynamic=False) if compiled else shaded

    def draw(self, figures: Figures, shifts: Float[Tensor, "N 3"], wildness: float, dice: Dice) -> Rendered:
        """Each person equally often, in a random pose and view, and a box that is off by `shifts`."""
        count = len(shifts)
        turns = _viewpoints(count, wildness, dice)[:, None] @ self.poser.draw(count, wildness, dice)
        return self.picture(figures, turns, dice.log_uniform(*DISTANCES, count), shifts, dice)

    def picture(
        self,
        figures: Figures,
        turns: Float[Tensor, "N B 3 3"],
        distances: Float[Tensor, " N"],
        shifts: Float[Tensor, "N 3"],
        dice: Dice,
    ) -> Rendered:
        """`turns` take each bone from its rest to the camera's axes. For `shifts`, see `boxes.shifted`."""
        count = len(turns)
        people = torch.arange(count, device=turns.device) // (count // len(figures.rests))
        maps, joints = self.rig.posed(figures.rests[people], turns)
        sides = span_of(joints)[:, None, None]
        joints = (joints / sides).mT
        # Linear blend skinning, as one product for all of a person's poses.
        rows = (maps / sides[..., None]).transpose(1, 2).reshape(len(figures.rests), -1, figures.skinning.shape[1])
        points = (rows.to(figures.skinning.dtype) @ figures.skinning).view(count, 3, -1)

        size = (-shifts[:, 2:]).exp()
        aspect = 1 + dice.normal(0.02, count, 2)
        view = View(sides[:, 0] / distances[:, None], size * aspect, -size * shifts[:, :2])
        visible = nearest(*self.keyed(points, view, SIZE), SIZE)
        layers = self.shaded(visible, figures.looks, people, turns, random_lighting(count, dice, points.dtype))
        return Rendered(layers, torch.cat([view.project(joints), size[..., None] * joints[:, 2:]], dim=1).mT)


def _viewpoints(count: int, wildness: float, dice: Dice) -> Float[Tensor, "N 3 3"]:
    """From the world's axes to a camera's. Most are level, and look slightly down."""
    heading = dice.uniform(0, math.tau, count)
    tilt = dice.mostly(0.1 + dice.normal(0.2, count), 0.1 * wildness, dice.uniform(-0.3, 1.1, count))
    roll = dice.mostly(dice.normal(0.07, count), 0.15, dice.normal(0.4, count))
    return about("zxz", roll, math.pi / 2 + tilt, heading)
