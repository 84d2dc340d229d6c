"""What a real camera does to a picture, so that renders and photographs look alike."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from rstv_lightning.training.data.augmentation import either
from rstv_lightning.training.pretraining.data.pictures import Pictures, blurred, each
from rstv_lightning.training.pretraining.dice import Dice

MOVING = 10  # one picture in so many is smeared
SMEAR = range(-2, 3)  # pixels

PerPicture = Float[Tensor, "N 1 1 1"]


class Development(NamedTuple):
    coarse: PerPicture  # 1 where the picture has half the detail
    softness: PerPicture  # below 0 it sharpens
    saturation: PerPicture
    gains: Float[Tensor, "N 3 1 1"]
    gamma: PerPicture
    haze: PerPicture
    haze_level: PerPicture
    graininess: PerPicture


def random_development(count: int, dice: Dice, dtype: torch.dtype) -> Development:
    settings = Development(
        coarse=dice.chance(0.12, count),
        softness=dice.uniform(-0.6, 0.9, count),
        saturation=dice.uniform(0.45, 1.4, count) * dice.chance(0.95, count),
        gains=(dice.normal(0.06, count, 3) + dice.normal(0.18, count, 1)).exp(),
        gamma=dice.uniform(-0.4, 0.4, count).exp(),
        haze=0.45 * dice.uniform(0, 1, count) ** 3,
        haze_level=dice.uniform(0.2, 0.8, count),
        graininess=0.035 * dice.uniform(0, 1, count) ** 3,
    )
    return Development(*(each(values).to(dtype) for values in settings))


def developed(pictures: Pictures, camera: Development, noise: Pictures) -> Pictures:
    soft = blurred(pictures)
    coarse = interpolate(avg_pool2d(soft, 2), scale_factor=2, mode="bilinear")
    pictures = either(camera.coarse > 0, coarse, pictures.lerp(soft, camera.softness))
    pictures = pictures.mean(1, keepdim=True).lerp(pictures, camera.saturation)
    pictures = (pictures * camera.gains).clamp(1e-3, 1) ** camera.gamma
    return pictures.lerp(camera.haze_level, camera.haze).addcmul(camera.graininess, noise).clamp(0, 1)


class Camera:
    def __init__(self, compiled: bool) -> None:
        self.developed = torch.compile(developed, dynamic=False) if compiled else developed

    def filmed(self, pictures: Pictures, dice: Dice) -> Pictures:
        """It changes `pictures`."""
        across, down = dice.host.choice([(1, 0), (1, 0), (0, 1), (1, 1), (1, -1)])
        moving = pictures[dice.host.randrange(MOVING) :: MOVING]
        moving.copy_(torch.stack([moving.roll((step * down, step * across), (2, 3)) for step in SMEAR]).mean(0))
        noise = dice.normal(1, *pictures.shape, dtype=pictures.dtype)
        return self.developed(pictures, random_development(len(pictures), dice, pictures.dtype), noise)
