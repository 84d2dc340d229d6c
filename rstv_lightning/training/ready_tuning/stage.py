"""Training a ready network's heads, or deeper layers, through the sums that give a lab's joints."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.config import Schedule
from rstv_lightning.ready.skeleton import SKELETON
from rstv_lightning.training.losses import mean_distance
from rstv_lightning.training.ready_tuning.crops import FeatureBatch
from rstv_lightning.training.ready_tuning.levels import Level, PoseNetwork, estimate_from, unfreeze
from rstv_lightning.training.stage import Stage

STEADY = 0.003  # the weight of keeping its expected errors and its presence, as logarithms, which labels do not teach


class TuningModule(Stage):
    """It keeps its 28 outputs. `anchor` weighs their change, which holds those that the labels say nothing about."""

    network: PoseNetwork

    def __init__(
        self, network: PoseNetwork, level: Level, mix: Float[Tensor, "J 28"], schedule: Schedule, anchor: float
    ) -> None:
        super().__init__(level, network, schedule)
        unfreeze(network.eval(), level)  # a lab's batches must not change its batch statistics
        self.level: Level = level
        self.mix = nn.Buffer(mix.clone())
        self.anchor = anchor

    def answer(self, batch: FeatureBatch) -> tuple[Float[Tensor, "B J 3"], Tensor]:
        """The lab's joints, and how far the network has strayed from its first answers."""
        points, expected_error, presence = estimate_from(self.network, self.level, batch.features.float())
        with torch.autocast(points.device.type, enabled=False):
            joints = self.mix @ SKELETON.relative(points)
        change = points - batch.points
        change = torch.cat([change[..., :2], SKELETON.relative(change[..., 2:])], dim=-1)
        distance = (change.square().sum(-1) + 1e-5).sqrt().mean()
        others = (expected_error / batch.expected_error).log().abs().mean() + (presence - batch.presence).abs().mean()
        return joints, self.anchor * distance + STEADY * others

    def measure(self, batch: FeatureBatch) -> dict[str, Tensor]:
        joints, straying = self.answer(batch)
        side = batch.side[:, None, None]
        return {
            "loss": mean_distance(joints, batch.labels) + straying,
            "mpjpe": mean_distance(side * joints.detach(), side * batch.labels),
        }
