"""Drawing the figure: rounded limbs painted from far to near, in a cluttered room."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image as Pillow
from PIL import ImageDraw
from torch import Tensor

from rstv_lightning.geometry.camera import Camera, virtual_camera
from rstv_lightning.io.frames import Image

SIZE = (320, 256)
OVERSAMPLING = 2

Colour = tuple[int, ...]

# From, to, radius in mm, material.
_LIMBS = [("pelvis", "neck", 115, "shirt"), ("head", "head", 100, "hair"), ("face", "face", 72, "skin")] + [
    (start.format(side), end.format(side), radius, material)
    for side in ("left", "right")
    for start, end, radius, material in (
        ("{}_hip", "{}_knee", 72, "trousers"),
        ("{}_knee", "{}_ankle", 52, "trousers"),
        ("{}_ankle", "{}_toe", 42, "shoes"),
        ("neck", "{}_shoulder", 55, "shirt"),
        ("{}_shoulder", "{}_elbow", 48, "shirt"),
        ("{}_elbow", "{}_wrist", 40, "skin"),
    )
]


def ring_camera(position: float, rng: np.random.Generator) -> Camera:
    """A camera with a barrel lens, `position` of the way round the room, that looks at its middle."""
    angle = math.tau * position
    distance = rng.uniform(4200, 5000)
    centre = torch.tensor([distance * math.cos(angle), distance * math.sin(angle), rng.uniform(1200, 1900)]).double()
    y_down = centre.new_tensor([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    rotation = virtual_camera(y_down @ (centre.new_tensor([0, 0, 950]) - centre)).T @ y_down
    lens = centre.new_tensor([rng.uniform(-0.2, -0.05), 0.02, 0, 0])
    ideal = Camera.assumed(SIZE, rng.uniform(1.1, 1.25))
    return replace(ideal, distortion=lens, rotation=rotation, translation=-rotation @ centre)


def _colour(rng: np.random.Generator, low: int, high: int) -> Colour:
    return tuple(rng.integers(low, high, 3).tolist())


def random_clothes(rng: np.random.Generator) -> dict[str, Colour]:
    tone = rng.uniform(0.6, 1)
    skin = (int(245 * tone), int(190 * tone), int(155 * tone))
    garments = {name: _colour(rng, 10, 245) for name in ("shirt", "trousers", "shoes")}
    return garments | {"skin": skin, "hair": _colour(rng, 10, 60)}


def random_room(camera: Camera, rng: np.random.Generator) -> Pillow.Image:
    size = (OVERSAMPLING * camera.size[0], OVERSAMPLING * camera.size[1])
    room = Pillow.fromarray(rng.integers(90, 190, (4, 5, 3), dtype=np.uint8)).resize(size, Pillow.Resampling.BICUBIC)
    draw = ImageDraw.Draw(room, "RGBA")
    draw.rectangle((0, size[1] * 0.55, *size), fill=(*_colour(rng, 80, 160), 200))
    for _ in range(25):
        corner = rng.random(2) * size
        draw.rectangle([*corner, *(corner + rng.uniform(8, 110, 2))], fill=(*_colour(rng, 50, 220), 90))
    return room


def render(
    points: Mapping[str, Float[Tensor, "N 3"]], clothes: Mapping[str, Colour], camera: Camera, room: Pillow.Image
) -> Iterator[Image]:
    """One picture for each frame of world points."""
    ends = camera.from_world(torch.stack([torch.stack([points[a], points[b]], 1) for a, b, _, _ in _LIMBS], 1))
    pixels = ((camera.project(ends) + 0.5) * OVERSAMPLING - 0.5).tolist()
    zooms = (camera.magnification(ends.mean(2)) * OVERSAMPLING).tolist()
    far_to_near = ends.mean(2).norm(dim=-1).argsort(descending=True).tolist()
    for limbs, zoom, order in zip(pixels, zooms, far_to_near, strict=True):
        picture = room.copy()
        draw = ImageDraw.Draw(picture)
        for limb in order:
            _, _, radius, material = _LIMBS[limb]
            for width, shade in ((1.0, 0.55), (0.72, 1.0)):  # a dark rim shows which limb is in front
                reach = width * radius * zoom[limb]
                colour = tuple(int(shade * c) for c in clothes[material])
                draw.line([*limbs[limb][0], *limbs[limb][1]], colour, round(2 * reach))
                for x, y in limbs[limb]:
                    draw.ellipse((x - reach, y - reach, x + reach, y + reach), colour)
        yield np.asarray(picture.reduce(OVERSAMPLING))
