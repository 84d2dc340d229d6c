"""The LightningModules: one for either shift CNN, and one for the DN."""

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from rstv_lightning.config import Schedule
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.motion.shift_cnn import ShiftCNN
from rstv_lightning.regressors.dn import DN
from rstv_lightning.training.muon import Muon
from rstv_lightning.training.patches import PatchBatch
from rstv_lightning.training.volumes import DescriptorBatch

WARM_UP = 0.05  # the share of all steps over which the learning rate rises; it then falls straight to zero


def mean_distance(predicted: Tensor, truth: Tensor, squared: bool = False) -> Tensor:
    """Mean distance along the last axis, over the points whose truth is known."""
    known = truth.isfinite().all(-1, keepdim=True)
    difference = (predicted - truth.nan_to_num()) * known
    distances = difference.square().sum(-1) if squared else difference.norm(dim=-1)
    return distances.sum() / known.sum().clamp_min(1)


class Stage(LightningModule):
    """What the stages share: the optimiser, its schedule, and curves under the stage's own prefix."""

    def __init__(self, name: str, network: ShiftCNN | DN, schedule: Schedule) -> None:
        super().__init__()
        self.stage, self.network, self.schedule = name, network.train(), schedule

    def measure(self, batch: PatchBatch | DescriptorBatch) -> dict[str, Tensor]:
        """The `loss`, and figures to watch."""
        raise NotImplementedError

    def training_step(self, batch: PatchBatch | DescriptorBatch) -> Tensor:
        loss = self.measure(batch)["loss"]
        self.log(f"{self.stage}/train_loss", loss)
        return loss

    def validation_step(self, batch: PatchBatch | DescriptorBatch) -> None:
        for name, value in self.measure(batch).items():
            self.log(f"{self.stage}/val_{name}", value, prog_bar=name != "loss", batch_size=len(batch[0]))

    def on_train_epoch_end(self) -> None:
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise InputError(f"training the {self.stage} network diverged to NaN; lower its learning_rate")

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        output, rate, decay = self.network.output.weight, self.schedule.learning_rate, self.schedule.weight_decay
        hidden = [weight for weight in self.parameters() if weight.ndim > 1 and weight is not output]
        groups = [
            {"params": hidden, "weight_decay": decay, "orthogonal": True},
            {"params": [output], "weight_decay": decay},
            {"params": [weight for weight in self.parameters() if weight.ndim == 1], "weight_decay": 0.0},
        ]
        optimizer = (
            Muon(groups, rate) if self.schedule.optimizer == "muon" else torch.optim.AdamW(groups, rate, fused=True)
        )
        steps = max(1, self.trainer.estimated_stepping_batches)
        scheduler = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: max(0, min(1, (step + 1) / (WARM_UP * steps), (1 - step / steps) / (1 - WARM_UP)))
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


class ShiftModule(Stage):
    def measure(self, batch: PatchBatch) -> dict[str, Tensor]:  # type: ignore[override]
        sighting = self.network(batch.patches)
        centre = mean_distance(sighting.shift[:, :2], batch.shift[:, :2])
        scale = mean_distance(sighting.shift[:, 2:], batch.shift[:, 2:])
        presence = binary_cross_entropy_with_logits(sighting.presence, batch.shift[:, 0].isfinite().float())
        loss = centre + 0.5 * scale + 0.1 * presence + mean_distance(sighting.landmarks, batch.landmarks)
        return {"loss": loss, "centre": centre, "scale": scale}


class DNModule(Stage):
    network: DN

    def __init__(self, network: DN, schedule: Schedule, skeleton: Skeleton, squared: bool) -> None:
        super().__init__("regressor", network, schedule)
        self.skeleton, self.squared = skeleton, squared

    def measure(self, batch: DescriptorBatch) -> dict[str, Tensor]:  # type: ignore[override]
        poses, unit = self.skeleton.relative(self.network(batch.descriptors)), self.network.spread
        loss = mean_distance(poses / unit, batch.poses / unit, self.squared)
        return {"loss": loss, "mpjpe": mean_distance(poses.detach(), batch.poses)}
