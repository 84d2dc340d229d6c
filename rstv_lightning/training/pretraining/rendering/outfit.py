"""What one person wears. Regions are masks over whole surfaces, since picking points out would wait for the device."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import torch
from jaxtyping import Bool, Float, UInt8
from torch import Tensor

from rstv_lightning.training.pretraining.assets.people_file import Body
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.cloth import cloth_colours
from rstv_lightning.training.pretraining.rendering.surfaces import Clothing, Surface

Region = Bool[Tensor, " P"]

OVERLAP = 0.03  # m of skin that is kept under a garment's edge, so that no gap opens


class Part(IntEnum):
    """Each is dyed anew in every picture."""

    SKIN = 0
    TOP = 1
    BOTTOM = 2
    SHOES = 3
    HAIR = 4


class Layer:
    """A surface as it is worn."""

    def __init__(self, surface: Surface, colours: Float[Tensor, "P 3"]) -> None:
        self.surface = surface
        self.shown: Region = torch.ones_like(surface.on_arm)
        self.colours = colours
        self.parts = torch.full_like(surface.height, Part.SKIN)
        self.lift = torch.zeros_like(surface.height)  # m along the normal
        self.folds = torch.zeros_like(surface.height)

    def paint(self, region: Region, part: Part, colours: Tensor, lift: Tensor | float = 0, folds: float = 0) -> None:
        self.colours = torch.where(region[:, None], colours, self.colours)
        self.parts = self.parts.masked_fill(region, part)
        self.lift = torch.where(region, lift, self.lift)
        self.folds = self.folds.masked_fill(region, folds)


class Outfit:
    """Random clothes over `skin`. Half are modelled suits, cut at random; the others are the skin itself, loosened."""

    def __init__(self, body: Body, skin: Layer, prints: UInt8[Tensor, "N S S 3"], dice: Dice) -> None:
        self.skin = skin
        self.layers = [skin]
        self.prints = prints
        self.dice = dice
        self.host = dice.host
        uniform = self.host.uniform
        # Heights on the mean body, in metres.
        self.hip, knee, self.ankle, self.neck = (
            float(body.head(bone)[0, 2]) for bone in ("LeftUpLeg", "LeftLeg", "LeftFoot", "Neck")
        )
        self.waist = self.hip + uniform(0.03, 0.14)
        shorts = [self.hip - uniform(0.13, 0.22), knee + uniform(-0.05, 0.2), knee + uniform(-0.2, 0.1)]
        self.hem = self.host.choice([*shorts, *[self.ankle + 0.04] * 3])
        self.sleeve = self.host.choice([uniform(0, 0.05), *[uniform(0.1, 0.22)] * 2, uniform(0.25, 0.47), 0.48, 0.48])

    def choose(self, garments: Mapping[str, Sequence[Clothing]], male: bool) -> list[Layer]:
        """`garments` are by kind. A kind may have none."""
        host = self.host
        style = host.random()
        if style < 0.5 and garments["suit"]:
            self._wear(host.choice(garments["suit"]), cut=True)
        else:
            has_dress = style < 0.6 and bool(garments["dress"])
            if has_dress:
                self._wear(host.choice(garments["dress"]), cut=False)
            self._shirt_and_trousers(shirtless=male and host.random() < 0.3, tight=has_dress)
        if host.random() < 0.85 and garments["shoes"]:
            self._shoes(host.choice(garments["shoes"]))
        if host.random() < 0.25:
            self._socks()
        if host.random() < 0.92 and garments["hair"]:
            self._hair(host.choice(garments["hair"]))
        return self.layers

    def _put_on(self, clothing: Clothing) -> Layer:
        self.layers.append(Layer(clothing.surface, clothing.colours))
        return self.layers[-1]

    def _cloth(self, layer: Layer) -> Float[Tensor, "P 3"]:
        return cloth_colours(layer.surface.points, self.prints, self.dice)

    def _within_cut(self, surface: Surface, margin: float) -> Region:
        in_sleeve = surface.down_arm < self.sleeve + 0.04 - margin
        return torch.where(surface.on_arm, in_sleeve, surface.height > self.hem - 0.03 + margin)

    def _wear(self, clothing: Clothing, cut: bool) -> None:
        layer = self._put_on(clothing)
        covered = clothing.hides[self.skin.surface.corners].all(1)
        if cut:
            layer.shown = self._within_cut(layer.surface, 0)
            covered &= self._within_cut(self.skin.surface, OVERLAP)
        self.skin.shown &= ~covered
        upper = (layer.surface.height > self.waist) | layer.surface.on_arm
        for region, part in ((upper & layer.shown, Part.TOP), (~upper & layer.shown, Part.BOTTOM)):
            dyed = self._cloth(layer) * _shades(clothing.colours, region, 0.05).clamp(0.4, 1.6) ** 0.6
            colours = dyed if self.host.random() < 0.75 else clothing.colours
            layer.paint(region, part, colours, self.host.uniform(0, 0.012), self.host.uniform(0.3, 1.3))

    def _shirt_and_trousers(self, shirtless: bool, tight: bool) -> None:
        host = self.host
        surface = self.skin.surface
        height = surface.height
        shirt_hem = host.choice([self.waist - 0.06, self.waist, self.waist, self.hip + 0.22])
        on_trunk = (height > shirt_hem) & (height < self.neck - host.uniform(0, 0.07))
        top = torch.where(surface.on_arm, surface.down_arm < self.sleeve, on_trunk) & (not shirtless)
        bottom = ~surface.on_arm & (height < self.waist) & (height > self.hem) & ~top
        # Loose clothes stand further off towards their openings.
        top_flare = 2 * surface.down_arm.clamp_min(0) + 3 * (self.hip + 0.3 - height).clamp(0, 0.3)
        bottom_flare = 3 * (self.hip - height).clamp(0, 0.3)
        for region, part, flare in ((top, Part.TOP, top_flare), (bottom, Part.BOTTOM, bottom_flare)):
            loose = 0 if tight else host.choice([0, host.uniform(0, 1), host.uniform(0.5, 1.2)])
            self.skin.paint(region, part, self._cloth(self.skin), 0.003 + loose * (0.008 + 0.018 * flare), 0.15 + loose)

    def _shoes(self, shoes: Clothing) -> None:
        layer = self._put_on(shoes)
        layer.paint(layer.shown, Part.SHOES, self._cloth(layer) if self.host.random() < 0.6 else shoes.colours)
        self.skin.shown &= self.skin.surface.height > self.ankle - 0.02

    def _socks(self) -> None:
        surface = self.skin.surface
        low = ~surface.on_arm & (surface.height < self.ankle + self.host.uniform(0.05, 0.3))
        self.skin.paint(low & (self.skin.parts == Part.SKIN), Part.SHOES, self._cloth(self.skin), 0.002)

    def _hair(self, hair: Clothing) -> None:
        uniform = self.host.uniform
        layer = self._put_on(hair)
        lightness = self.host.choice([uniform(0.03, 0.12), uniform(0.05, 0.3), uniform(0.2, 0.7)])
        tone = lightness * self.dice.constant(1, uniform(0.65, 0.9), uniform(0.4, 0.7))
        layer.paint(layer.shown, Part.HAIR, tone * _shades(hair.colours, layer.shown, 0.03).clamp(0.4, 1.8), 0.002)


def _shades(colours: Float[Tensor, "P 3"], region: Region, floor: float) -> Float[Tensor, "P 1"]:
    """A texture's seams and strands without its colour: its brightness over the region's mean."""
    brightness = colours.mean(1) + floor
    return (brightness * region.sum() / (brightness * region).sum().clamp_min(floor))[:, None]
