"""Seeded random numbers, drawn where they are used, so that no step waits for its device."""

import math
import random

import torch
from torch import Tensor

from rstv_lightning.runtime.seeds import derive_seed
from rstv_lightning.runtime.transfer import sent


class Dice:
    """One random stream, which `names` tell from all others. Its methods draw on the device, in the given shape."""

    def __init__(self, device: torch.device, *names: int | str) -> None:
        seed = derive_seed(*names)
        self.device = device
        self.host = random.Random(seed)  # for choices that Python acts on
        self.generator = None if device.type == "meta" else torch.Generator(device).manual_seed(seed)

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(low, high, generator=self.generator)

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def normal(self, spread: float, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device).normal_(0, spread, generator=self.generator)

    def chance(self, odds: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < odds

    def below(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, shape, generator=self.generator, device=self.device)

    def mostly(self, usual: Tensor, odds: float, rare: Tensor) -> Tensor:
        """`usual`, but `rare` in a share `odds` of the rows."""
        return torch.where(self.chance(odds, len(usual), *[1] * (usual.ndim - 1)), rare, usual)

    def constant(self, *values: object) -> Tensor:
        """Numbers that scale or move what is drawn."""
        return sent(torch.tensor(values, dtype=torch.float32), self.device)
