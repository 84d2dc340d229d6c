"""What the three networks' LightningModules share."""

from collections import defaultdict
from typing import Any

import torch
from torch import nn

from rstv_lightning.config import Schedule
from rstv_lightning.training.stage import Stage

BETAS = (0.9, 0.98)  # Adam's usual memory is too long for attention at these rates
EMBEDDINGS = ("pos_embed", "cls_token", "places")  # which, like biases, do not decay


class PretrainingStage(Stage):
    def __init__(self, name: str, network: nn.Module, schedule: Schedule) -> None:
        super().__init__(name, network.to(memory_format=torch.channels_last), schedule)

    def pace(self, weight: str) -> float:
        """The named weight's share of the learning rate."""
        return 1.0

    def parameter_groups(self, weights: list[nn.Parameter]) -> list[dict[str, Any]]:
        groups = defaultdict(list)
        for name, weight in self.network.named_parameters():
            decays = weight.ndim > 1 and not name.endswith(EMBEDDINGS)
            groups[self.pace(name) * self.schedule.learning_rate, decays * self.schedule.weight_decay].append(weight)
        return [{"params": own, "lr": lr, "weight_decay": decay, "betas": BETAS} for (lr, decay), own in groups.items()]
