"""Whole pictures for the detector: backgrounds and photographs, with rendered people added. Lengths are in pixels."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.nn.heatmaps import unit_square
from rstv_lightning.ready.skeleton import OUTPUT_SKELETON
from rstv_lightning.training.data.augmentation import either
from rstv_lightning.training.pretraining.data.camera import Camera
from rstv_lightning.training.pretraining.data.cuttings import CROWD, SCENE, Backgrounds, Scenes
from rstv_lightning.training.pretraining.data.mix import Mix
from rstv_lightning.training.pretraining.data.people import Drawn, RandomPeople
from rstv_lightning.training.pretraining.data.photographs import Shelf
from rstv_lightning.training.pretraining.data.pictures import Layers, Pictures, backdrops, blurred, each, over, sampled
from rstv_lightning.training.pretraining.dice import Dice

CANVAS = 256
ADDED = (0.68, 0.52, 0.38)  # the odds of a first, second and third rendered person on a background
ON_PHOTOGRAPHS = 0.23  # ... and their share of those on a photograph
SIDES = (26, 520)  # of an added person's crop
FLESH = 0.03  # crop sides around the joints, to the outline

People = Float[Tensor, "N people 7"]  # the corners of each one's outline, their pelvis, and their crop's side; or NaN


class SceneBatch(NamedTuple):
    pictures: Pictures
    people: People
    complete: Bool[Tensor, " N"]  # whether everyone is listed


class SceneMaker(NamedTuple):
    people: RandomPeople
    photographs: Shelf[Scenes]
    backgrounds: Shelf[Backgrounds]
    camera: Camera

    def draw(self, mix: Mix, wildness: float, dice: Dice) -> SceneBatch:
        drawn = self.people.draw(mix.rendered, wildness, dice)
        pictures = backdrops(self.backgrounds, mix.total, CANVAS, drawn.layers.dtype, dice)
        people = torch.full((mix.total, CROWD, 7), torch.nan, device=dice.device)
        complete = torch.ones(mix.total, dtype=torch.bool, device=dice.device)
        odds = torch.zeros(mix.total, device=dice.device)
        odds[mix.rendered_rows].fill_(1)
        if mix.photographed:
            rows = mix.photographed_rows
            scenes = self.photographs.draw(mix.photographed, dice)
            pictures[rows], people[rows] = _photographed(scenes, pictures[rows], dice)
            complete[rows] = scenes.complete
            odds[rows].fill_(ON_PHOTOGRAPHS)
        for share in ADDED:
            present = dice.uniform(0, 1, mix.total) < share * odds
            layers, added = _placed(drawn, mix.total, dice)
            pictures = over(layers * each(present), pictures)
            people = torch.cat([people, added.where(present[:, None], torch.nan)[:, None]], dim=1)
        flipped = dice.chance(0.5, mix.total)
        pictures = self.camera.filmed(either(flipped, pictures.flip(-1), pictures), dice)
        return SceneBatch(pictures, either(flipped, _mirrored(people), people), complete)


def _pixel_centres(dice: Dice) -> Float[Tensor, "1 2 S S"]:
    return (unit_square(CANVAS, dice.device) + 0.5) * CANVAS


def _photographed(scenes: Scenes, scenery: Pictures, dice: Dice) -> tuple[Pictures, People]:
    """At a random size and place. A picture of one person is shown smaller."""
    count = len(scenery)
    zoom = dice.log_uniform(0.4, 1.15, count, 1) * torch.where(scenes.whole[:, None], 1, 0.7)
    corner = (CANVAS - zoom * scenes.size) * dice.uniform(-0.1, 1.1, count, 2)
    places = (_pixel_centres(dice) - each(corner)) / each(zoom)
    inside = ((places > 0) & (places < each(scenes.size))).all(1, keepdim=True)
    pictures = sampled(scenes.pixels.permute(0, 3, 1, 2).to(scenery.dtype), places / SCENE - 0.5, "border") / 255
    moves = torch.cat([corner, corner, corner, torch.zeros_like(zoom)], dim=1)
    return torch.where(inside, pictures, scenery), zoom[..., None] * scenes.people + moves[:, None]


def _placed(drawn: Drawn, count: int, dice: Dice) -> tuple[Layers, Float[Tensor, "N 7"]]:
    """One of the people for each picture, at a random size and place."""
    who = dice.below(len(drawn.layers), count)
    side = dice.log_uniform(*SIDES, count, 1)
    lower = side * dice.uniform(0, 0.15, count, 1) * dice.constant(0, 1)  # pictures cut off legs more than heads
    centre = CANVAS * dice.uniform(0.03, 0.97, count, 2) + lower
    layers = either(side < 100, blurred(blurred(drawn.layers))[who], drawn.layers[who])
    joints = centre[:, None] + side[..., None] * drawn.points[who, :, :2]
    own_side = side * (-drawn.boxes.shifts[who, 2:]).exp()
    outline = joints.amin(1) - FLESH * own_side, joints.amax(1) + FLESH * own_side
    labels = torch.cat([*outline, joints[:, OUTPUT_SKELETON.root], own_side], dim=1)
    return sampled(layers, (_pixel_centres(dice) - each(centre)) / each(side)), labels


def _mirrored(people: People) -> People:
    left, top, right, bottom, across, down, side = people.unbind(-1)
    return torch.stack([CANVAS - right, top, CANVAS - left, bottom, CANVAS - across, down, side], dim=-1)
