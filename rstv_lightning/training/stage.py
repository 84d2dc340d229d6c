"""The LightningModule that every network is trained through."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.util import find_spec
from shutil import which
from typing import Any, Literal, NamedTuple

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn
from torch.nn.utils import get_total_norm

from rstv_lightning.config import Schedule
from rstv_lightning.errors import InputError
from rstv_lightning.runtime.ranks import world_size
from rstv_lightning.training.muon import Muon

WARM_UP = 0.05  # the share of all steps over which the learning rate rises; it then falls straight to zero
HEALTH_STEPS = 100  # between looks at the weights, if nothing is logged
COMPILE_STEPS = 30000  # compiling can take 90 s, which these repay if each is 3 ms quicker

_READER = ThreadPoolExecutor(1)


def can_compile(device: torch.device) -> bool:
    """Triton needs a recent GPU, and a C compiler."""
    if device.type != "cuda" or world_size() > 1:
        return False
    return bool(find_spec("triton") and which("gcc")) and torch.cuda.get_device_capability(device) >= (8, 0)


class _Reading(NamedTuple):
    step: int
    values: Future[list[float]]  # the loss, and the size of the weights


class Stage(LightningModule):
    """What the stages share: the optimiser, its schedule, and curves under the stage's own prefix."""

    def __init__(self, name: str, network: nn.Module, schedule: Schedule) -> None:
        super().__init__()
        self.stage = name
        self.network = network.train()
        self.schedule = schedule
        self.compiling: Literal["auto"] | bool = False
        self._reading: _Reading | None = None

    def measure(self, batch: Any) -> dict[str, Tensor]:
        """The `loss`, and figures to watch."""
        raise NotImplementedError

    def on_train_start(self) -> None:
        repays = can_compile(self.device) and self.trainer.estimated_stepping_batches >= COMPILE_STEPS
        compiles = repays if self.compiling == "auto" else self.compiling
        self._measure_step = torch.compile(self.measure, dynamic=False) if compiles else self.measure

    def training_step(self, batch: Any) -> Tensor:
        loss = self._measure_step(batch)["loss"]
        self.log(f"{self.stage}/train_loss", loss, logger=False, batch_size=1)  # for callbacks
        return loss

    def validation_step(self, batch: Any) -> None:
        for name, value in self.measure(batch).items():
            self.log(f"{self.stage}/val_{name}", value, prog_bar=name != "loss", batch_size=1, sync_dist=True)
            if name == "loss":  # under one name in every stage, for callbacks
                self.log("val_loss", value, logger=False, batch_size=1, sync_dist=True)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        """Reading a value makes a thread wait for the device. So another one reads, and this one looks much later."""
        if self.global_step % (self._logging_steps or HEALTH_STEPS) == 0:
            self._log_reading()
            values = torch.stack([outputs["loss"].float(), self._size()])
            self._reading = _Reading(self.global_step - 1, _READER.submit(values.tolist))

    def on_validation_start(self) -> None:
        self._catch_up()

    def on_train_epoch_end(self) -> None:
        self._catch_up()

    def _catch_up(self) -> None:
        self._log_reading()
        self._require_finite(float(self._size()))

    @property
    def _logging_steps(self) -> int:
        return self.trainer.log_every_n_steps  # type: ignore[attr-defined]

    def _log_reading(self) -> None:
        if self._reading:
            step, values = self._reading
            self._reading = None
            loss, size = values.result()
            self._require_finite(size)
            if self.logger and self._logging_steps:
                self.logger.log_metrics({f"{self.stage}/train_loss": loss, "epoch": self.current_epoch}, step)

    @torch.no_grad()
    def _size(self) -> Tensor:
        """Of all weights. A NaN loss on any rank reaches those of every rank."""
        return get_total_norm(list(self.parameters())).float()

    def _require_finite(self, size: float) -> None:
        if not math.isfinite(size):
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
