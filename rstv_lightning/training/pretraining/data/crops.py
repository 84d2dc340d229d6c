"""Crops for the pose networks: rendered people, then photographed ones, then nobody. Lengths are in crop sides."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import pad

from rstv_lightning.motion.crops import Regions, as_seen, sample_crops, turn
from rstv_lightning.nn.heatmaps import IMAGENET_MEAN, unit_square
from rstv_lightning.ready.skeleton import OUTPUT_SKELETON
from rstv_lightning.training.data.augmentation import either
from rstv_lightning.training.pretraining.data.camera import Camera
from rstv_lightning.training.pretraining.data.cuttings import Backgrounds, Portraits
from rstv_lightning.training.pretraining.data.mix import Mix
from rstv_lightning.training.pretraining.data.people import Boxes, Drawn, RandomPeople, random_boxes
from rstv_lightning.training.pretraining.data.photographs import Shelf
from rstv_lightning.training.pretraining.data.pictures import Layers, Pictures, backdrops, blurred, each, over, sampled
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.renderer import SIZE

Points = Float[Tensor, "N 30 3"]

OBSTACLES = 2  # in a crop, at most


class Crops(NamedTuple):
    pictures: Pictures
    points: Points  # across and down from the centre, and depth from the pelvis; NaN where unknown
    mix: Mix


class CropMaker(NamedTuple):
    people: RandomPeople
    photographs: Shelf[Portraits]
    backgrounds: Shelf[Backgrounds]
    camera: Camera

    def draw(self, mix: Mix, wildness: float, dice: Dice) -> Crops:
        """`wildness` scales the odds of odd poses and views, bad boxes and things in the way."""
        drawn = self.people.draw(mix.rendered, wildness, dice)
        scenery = backdrops(self.backgrounds, mix.total, SIZE, drawn.layers.dtype, dice)
        pictures = scenery.clone()
        points = drawn.points.new_full((mix.total, *drawn.points.shape[1:]), torch.nan)
        boxes = random_boxes(mix.photographed, wildness, dice)
        everyone = Boxes(*(torch.cat(field) for field in zip(drawn.boxes, boxes, strict=True)))
        neighbours, in_front = _neighbours(drawn.layers, everyone, dice)

        rows = mix.rendered_rows
        behind = over(neighbours[rows] * each(~in_front[rows]), _with_shadows(scenery[rows], drawn, dice))
        pictures[rows] = over(_lit_like(drawn.layers, scenery[rows], dice), behind)
        points[rows] = drawn.points
        if mix.photographed:
            rows = mix.photographed_rows
            portraits = self.photographs.draw(mix.photographed, dice)
            pictures[rows], points[rows] = photographed(portraits, boxes.shifts, scenery[rows], dice)
        rows = slice(len(neighbours))
        pictures[rows] = over(neighbours * each(in_front), pictures[rows])

        pictures = torch.where(_obstacles(mix.total, wildness, dice), scenery.roll(1, 0), pictures)
        pictures, points = mirrored(dice.chance(0.5, mix.total), _cut_off(pictures, dice), points)
        return Crops(self.camera.filmed(pictures, dice), points, mix)


def photographed(
    portraits: Portraits, shifts: Float[Tensor, "N 3"], scenery: Pictures, dice: Dice
) -> tuple[Pictures, Points]:
    """Beyond the photograph, half show `scenery`, and in the others its edge repeats, as it does in prediction."""
    count = len(shifts)
    rolls = dice.mostly(dice.normal(0.13, count), 0.15, dice.normal(0.6, count))
    pictures = sample_crops(Regions(portraits.pixels, portraits.placement), SIZE, shifts, rolls).to(scenery.dtype)
    axes = shifts[:, 2:, None].exp() * turn(rolls)
    places = shifts[:, :2, None] + axes @ unit_square(SIZE, dice.device).flatten(2)
    low, high = portraits.edges[..., None].unbind(1)
    outside = ((places < low) | (places > high)).any(1).view(count, 1, SIZE, SIZE)
    pictures = torch.where(outside & each(dice.chance(0.5, count)), scenery, pictures)
    return pictures, pad(as_seen(portraits.points, shifts, rolls), (0, 1), value=torch.nan)


def mirrored(chosen: Bool[Tensor, " N"], pictures: Pictures, points: Points) -> tuple[Pictures, Points]:
    return either(chosen, pictures.flip(-1), pictures), either(chosen, OUTPUT_SKELETON.mirrored(points), points)


def _lit_like(layers: Layers, scenery: Pictures, dice: Dice) -> Layers:
    """People take on some of the colour of their surroundings."""
    light = (scenery.mean((2, 3), keepdim=True) / IMAGENET_MEAN).clamp(0.3, 2)
    tint = light ** each(dice.uniform(0, 0.45, len(layers))).to(layers.dtype)
    return layers * pad(tint, (0, 0, 0, 0, 0, 1), value=1)


def _with_shadows(scenery: Pictures, drawn: Drawn, dice: Dice) -> Pictures:
    """Half cast one: their own outline, flattened and slanted about their lowest joint."""
    count = len(scenery)
    across, down = unit_square(SIZE, dice.device).chunk(2, dim=1)
    feet = each(drawn.points[..., 1].amax(1))
    slanted = across + each(dice.normal(2, count)) * (down - feet)
    flattened = feet + each(dice.uniform(1, 5, count)) * (down - feet)
    shadows = blurred(sampled(drawn.layers[:, 3:], torch.cat([slanted, flattened], dim=1)))
    darkness = dice.chance(0.5, count) * dice.uniform(0.1, 0.55, count)
    return scenery * (1 - each(darkness).to(scenery.dtype) * shadows)


def _neighbours(layers: Layers, boxes: Boxes, dice: Dice) -> tuple[Layers, Bool[Tensor, " N"]]:
    """Someone else beside a quarter of the people, and whether they are in front.

    There is none in a detector's box, which may be so far off that it would not say who is meant.
    """
    count = len(boxes.shifts)
    bearing = dice.normal(0.35, count) + math.pi * dice.chance(0.5, count)
    away = dice.uniform(0.17, 0.45, count, 1) * torch.stack([bearing.cos(), bearing.sin()], dim=1)
    places = (unit_square(SIZE, dice.device) - each(away - boxes.shifts[:, :2])) * each(dice.uniform(0.85, 1.7, count))
    present = dice.chance(0.25, count) & ~boxes.detected
    return sampled(layers[dice.below(len(layers), count)], places) * each(present), dice.chance(0.35, count)


def _obstacles(count: int, wildness: float, dice: Dice) -> Bool[Tensor, "N 1 S S"]:
    """Where rectangles and ellipses of scenery stand in the way. Many are upright, as furniture is."""
    shape = count * OBSTACLES
    centres = torch.stack([dice.uniform(-0.3, 0.3, shape), dice.uniform(-0.35, 0.5, shape)], dim=1)
    angles = dice.uniform(0, math.pi, shape) * dice.chance(0.6, shape)
    to_own_axes = turn(angles).mT / dice.uniform(0.02, 0.2, shape, 2, 1)
    squares = (to_own_axes @ (unit_square(SIZE, dice.device).flatten(2) - centres[..., None])).square()
    inside = dice.mostly(squares.amax(1), 0.5, squares.sum(1)) < 1
    return (inside & dice.chance(0.18 * wildness, shape, 1)).view(count, OBSTACLES, SIZE, SIZE).any(1, keepdim=True)


def _cut_off(pictures: Pictures, dice: Dice) -> Pictures:
    """The video's frame ends within some crops, most often below, and its edge repeats outwards."""
    count = len(pictures)

    def edge(beyond: float, odds: float, low: float, high: float) -> Tensor:
        return torch.where(dice.chance(odds, count), dice.uniform(low, high, count), beyond)

    left_top = torch.stack([edge(-0.5, 0.04, -0.35, -0.05), edge(-0.5, 0.04, -0.475, -0.175)], dim=1)
    right_bottom = torch.stack([edge(0.5, 0.04, 0.05, 0.35), edge(0.5, 0.12, -0.075, 0.4)], dim=1)
    return sampled(pictures, unit_square(SIZE, dice.device).clamp(each(left_top), each(right_bottom)), "border")
