"""Backgrounds that come from no photograph.

Shapes that fall on each other, with sizes by a power law, have edges at all scales as photographs do.
"""

import numpy as np
import torch
from PIL import Image, ImageDraw

from rstv_lightning.training.pretraining.data.cuttings import SCENE, Backgrounds

LEAVES = 200
RADII = (6.0, 300.0)  # pixels


def dead_leaves(seed: int) -> Backgrounds:
    random = np.random.default_rng(seed)
    palette = random.uniform(20, 235, (8, 1)) + random.uniform(5, 45) * random.normal(size=(8, 3))
    picture = Image.new("RGB", (SCENE, SCENE), _colour(palette[0]))
    draw = ImageDraw.Draw(picture)
    radii = 1 / random.uniform(1 / RADII[1], 1 / RADII[0], LEAVES)
    for radius in np.sort(radii)[::-1]:
        centre = random.uniform(0, SCENE, 2)
        half = radius * np.exp(0.7 * random.normal(size=2))
        colour = _colour(random.choice(palette) + 12 * random.normal())
        kind = random.integers(3)
        if kind == 0:
            draw.line([*centre, *(centre + 4 * radius * random.normal(size=2))], colour, int(radius / 4) + 1)
        else:
            (draw.rectangle if kind == 1 else draw.ellipse)([*(centre - half), *(centre + half)], colour)
    pixels = np.asarray(picture, np.float32)
    for cells, spread in ((4, 0.25), (SCENE // 4, 0.08)):  # uneven light, and grain
        noise = Image.fromarray((random.uniform(0, spread) * random.normal(size=(cells, cells))).astype(np.float32))
        pixels = pixels * np.exp(np.asarray(noise.resize(picture.size)))[..., None]
    return Backgrounds(torch.from_numpy(pixels.clip(0, 255).astype(np.uint8)))


def _colour(channels: np.ndarray) -> tuple[int, ...]:
    return tuple(channels.clip(0, 255).astype(int).tolist())
