"""HLG and PQ video, as phones record it, in the ordinary colours that the networks were trained on.

The curves are those of ITU-R BT.2100, and white is that of BT.2408. FFmpeg's own conversion takes two seconds to set up
for each size of picture.
"""

from functools import cache

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image as Pillow
from PIL import ImageFilter

Colours = Float[np.ndarray, "*N 3"]

PQ = 16  # transfer characteristics, as ITU-T H.273 numbers them
HLG = 18
BT709 = 1  # primaries, likewise

WHITE = 203.0  # cd/m²
KNEE = 0.8  # of white; what is brighter is squeezed into the rest of the range
STEPS = 52  # of the table along each axis: one for every fifth byte value
BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593])
BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def in_ordinary_colours(image: UInt8[np.ndarray, "H W 3"], transfer: int, primaries: int) -> UInt8[np.ndarray, "H W 3"]:
    return np.array(Pillow.fromarray(image).filter(_table(transfer, primaries)))


@cache
def _table(transfer: int, primaries: int) -> ImageFilter.Color3DLUT:
    steps = np.linspace(0, 1, STEPS)
    signal = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1)  # red changes fastest
    light = (_pq_light if transfer == PQ else _hlg_light)(signal) / WHITE
    if primaries != BT709:
        light = (light @ BT2020_TO_BT709.T).clip(0)
    brightest = light.max(-1, keepdims=True).clip(KNEE)
    excess = (brightest - KNEE) / (1 - KNEE)
    light *= (KNEE + (1 - KNEE) * excess / (1 + excess)) / brightest
    return ImageFilter.Color3DLUT(STEPS, (light ** (1 / 2.4)).astype(np.float32))


def _pq_light(signal: Colours) -> Colours:
    """In cd/m²."""
    power = signal ** (1 / 78.84375)
    return 10000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_light(signal: Colours) -> Colours:
    """In cd/m², on the reference display, whose peak is 1000."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene * (scene @ BT2020_LUMINANCE)[..., None] ** 0.2
