"""The LightningModule that every network is trained through."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn

from rstv_lightning.config import Schedule
from rstv_lightning.errors import InputError
from rstv_lightning.training.muon import Muon

WARM_UP = 0.05  # the share of all steps over which the learning rate rises; it then falls straight to zero
HEALTH_STEPS = 100


class Stage(LightningModule):
    """What the stages share: the optimiser, its schedule, and curves under the stage's own prefix."""

    def __init__(self, name: str, network: nn.Module, schedule: Schedule) -> None:
        super().__init__()
        self.stage = name
        self.network = network.train()
        self.schedule = schedule

    def measure(self, batch: Any) -> dict[str, Tensor]:
        """The `loss`, and figures to watch."""
        raise NotImplementedError

    def training_step(self, batch: Any) -> Tensor:
        loss = self.measure(batch)["loss"]
        self.log(f"{self.stage}/train_loss", loss, batch_size=1)
        return loss

    def validation_step(self, batch: Any) -> None:
        for name, value in self.measure(batch).items():
            self.log(f"{self.stage}/val_{name}", value, prog_bar=name != "loss", batch_size=1, sync_dist=True)
            if name == "loss":  # under one name in every stage, for callbacks
                self.log("val_loss", value, logger=False, batch_size=1, sync_dist=True)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if (batch_idx + 1) % HEALTH_STEPS == 0 or self.trainer.is_last_batch:
            self._require_finite()

    def on_train_end(self) -> None:
        self._require_finite()

    def _require_finite(self) -> None:
        """A NaN loss reaches the weights on every rank. Looking makes a GPU wait, so it is not done at each step."""
        if not torch.stack([weight.isfinite().all() for weight in self.parameters()]).all():
            raise InputError(f"the loss of the {self.stage} network turned NaN; lower its learning_rate")

    def parameter_groups(self, weights: list[nn.Parameter]) -> list[dict[str, Any]]:
        """The last matrix is taken to be the output layer's, which Muon leaves to Adam."""
        decay = self.schedule.weight_decay
        matrices = [weight for weight in weights if weight.ndim > 1]
        return [
            {"params": matrices[:-1], "weight_decay": decay, "orthogonal": True},
            {"params": matrices[-1:], "weight_decay": decay},
            {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
        ]

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        groups = self.parameter_groups(list(self.parameters()))
        rate = self.schedule.learning_rate
        kind = Muon if self.schedule.optimizer == "muon" else torch.optim.AdamW
        # A fused step unscales its own gradients, which rules out Muon's part in float16, and clipping in any mix.
        optimizer = kind(
            groups, rate, fused=self.trainer.precision != "16-mixed" and not self.trainer.gradient_clip_val
        )
        steps = max(1, self.trainer.estimated_stepping_batches)
        scheduler = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: max(0, min(1, (step + 1) / (WARM_UP * steps), (1 - step / steps) / (1 - WARM_UP)))
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
