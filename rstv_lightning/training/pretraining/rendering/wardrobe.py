"""Dressed people at rest, and the changing pool of them from which pictures are drawn."""

from typing import NamedTuple

import torch
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.nn.functional import pad

from rstv_lightning.runtime.transfer import sent
from rstv_lightning.training.pretraining.assets.people_file import People
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.cloth import folded
from rstv_lightning.training.pretraining.rendering.outfit import Layer, Outfit
from rstv_lightning.training.pretraining.rendering.rig import Rig
from rstv_lightning.training.pretraining.rendering.surfaces import clothing_of, evenly_among, skin_of

POINTS = 98304  # of each person
KINDS = ("suit", "dress", "shoes", "hair")


class Figures(NamedTuple):
    """One person has no leading axis. Lengths are in metres."""

    skinning: Float[Tensor, "*N 4*B P"]  # each point and a 1, times each bone's weight: posing is one product with it
    looks: Float[Tensor, "*N P 8"]  # each point's colour, normal, `Part` and strongest bone
    rests: Float[Tensor, "*N B+30 3"]  # as `Rig.posed` takes them


class Wardrobe:
    """`prints` are pictures for cloth. A person's large arrays have the type `dtype`."""

    def __init__(self, people: People, prints: UInt8[Tensor, "N S S 3"], dtype: torch.dtype) -> None:
        device = prints.device
        self.body = people.body
        self.prints = prints
        self.dtype = dtype
        self.rig = Rig(people.body, people.mesh, device)
        self.shapes = sent(pad(people.body.shapes, (1, 0), value=1), device)
        self.skin = skin_of(people.body, people.mesh).to(device)
        self.skins = sent(people.skins[..., :3], device)
        clothes = {name: clothing_of(people.body, name, own).to(device) for name, own in people.garments.items()}
        self.garments = {kind: [own for name, own in clothes.items() if name.startswith(f"{kind}/")] for kind in KINDS}

    def person(self, dice: Dice) -> Figures:
        host = dice.host
        who = host.randrange(len(self.shapes))
        shape = self.shapes[who]
        complexion = self.skin.coloured(self.skins[host.randrange(len(self.skins))]) * host.uniform(0.75, 1.1)
        outfit = Outfit(self.body, Layer(self.skin, complexion), self.prints, dice)
        layers = outfit.choose(self.garments, bool(self.body.male[who]))

        kept = evenly_among(torch.cat([layer.shown for layer in layers]), POINTS)
        fields = zip(*(_fields(layer, shape) for layer in layers), strict=True)
        points, normals, weights, colours, parts, lift, folds = (torch.cat(field)[kept] for field in fields)
        points, normals = folded(points + lift[:, None] * normals, normals, folds, dice)

        proportions = host.uniform(0.94, 1.06), host.uniform(-0.07, 0.07), outfit.hip - 0.1
        points = pad(_stretched(points, *proportions), (0, 1), value=1).to(self.dtype)
        skinning = weights.T.to(self.dtype).contiguous()[:, None] * points.T.contiguous()
        looks = torch.cat([colours, normals, parts[:, None], weights.argmax(1, keepdim=True)], dim=1)
        rests = _stretched(torch.tensordot(shape, self.rig.rests, dims=1), *proportions)
        return Figures(skinning.flatten(0, 1), looks.to(self.dtype), rests)


def _fields(layer: Layer, shape: Float[Tensor, " 1+K"]) -> list[Tensor]:
    surface = layer.surface
    points = surface.shaped(shape)
    return [points, surface.normals, surface.weights, layer.colours, layer.parts, layer.lift, layer.folds]


def _stretched(points: Float[Tensor, "P 3"], breadth: float, longer_legs: float, crotch: float) -> Float[Tensor, "P 3"]:
    """Proportions vary more among people than in the body model."""
    across, depth, height = points.unbind(1)
    return torch.stack([breadth * across, depth, height + longer_legs * (height - crotch).clamp_max(0)], dim=1)


class Pool:
    """`size` people in a row of an endless list, which `names` seed. So a resumed run has those of an unbroken one."""

    def __init__(self, wardrobe: Wardrobe, size: int, *names: int | str) -> None:
        self.wardrobe = wardrobe
        self.names = names
        first = self._person(0)
        self.figures = Figures(*(field.expand(size, *field.shape).clone() for field in first))
        self.numbers = [0] * size  # of the person in each slot

    def move_to(self, first: int) -> None:
        """Dress those who are missing, in place of those whose turn is over."""
        size = len(self.numbers)
        for number in range(first, first + size):
            if self.numbers[number % size] != number:
                self.numbers[number % size] = number
                for field, own in zip(self.figures, self._person(number), strict=True):
                    field[number % size] = own

    def some(self, count: int, dice: Dice) -> Figures:
        """Neighbours, so that nothing is copied."""
        start = dice.host.randint(0, len(self.numbers) - count)
        return Figures(*(field[start : start + count] for field in self.figures))

    def _person(self, number: int) -> Figures:
        return self.wardrobe.person(Dice(self.wardrobe.prints.device, *self.names, "person", number))
