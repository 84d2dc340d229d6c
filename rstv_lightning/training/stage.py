"""The LightningModules: one for each kind of network."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from rstv_lightning.config import Schedule
from rstv_lightning.errors import InputError
from rstv_lightning.features.backbones import TimmBackbone
from rstv_lightning.features.cnn import UNIT, Encoder
from rstv_lightning.features.windows import windows
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.motion.shift_cnn import ShiftCNN
from rstv_lightning.regressors.dn import DN
from rstv_lightning.regressors.temporal import TemporalNetwork
from rstv_lightning.training.data.crops import CropBatch
from rstv_lightning.training.data.estimates import PairBatch
from rstv_lightning.training.data.patches import PatchBatch
from rstv_lightning.training.data.volumes import DescriptorBatch
from rstv_lightning.training.losses import error_likelihood, mean_distance, mean_over
from rstv_lightning.training.muon import Muon

WARM_UP = 0.05  # the share of all steps over which the learning rate rises; it then falls straight to zero
HEALTH_STEPS = 100
BACKBONE_RATE = 0.5  # a pretrained backbone's learning rate, over that of the layers on top
HEAT_SPREAD = 0.042  # crop sides, of the Gaussian that a heatmap is drawn towards


class Stage(LightningModule):
    """What the stages share: the optimiser, its schedule, and curves under the stage's own prefix."""

    def __init__(self, name: str, network: ShiftCNN | DN | Encoder | TemporalNetwork, schedule: Schedule) -> None:
        super().__init__()
        self.stage, self.network, self.schedule = name, network.train(), schedule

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
        output, decay = self.network.output.weight, self.schedule.weight_decay
        hidden = [weight for weight in weights if weight.ndim > 1 and weight is not output]
        return [
            {"params": hidden, "weight_decay": decay, "orthogonal": True},
            {"params": [output], "weight_decay": decay},
            {"params": [weight for weight in weights if weight.ndim == 1], "weight_decay": 0.0},
        ]

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        groups, rate = self.parameter_groups(list(self.parameters())), self.schedule.learning_rate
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


class ShiftModule(Stage):
    def measure(self, batch: PatchBatch) -> dict[str, Tensor]:
        sighting = self.network(batch.patches)
        centre = mean_distance(sighting.shift[:, :2], batch.shift[:, :2])
        scale = mean_distance(sighting.shift[:, 2:], batch.shift[:, 2:])
        someone = batch.shift[:, 0].isfinite()
        surprise = binary_cross_entropy_with_logits(sighting.presence, someone.float(), reduction="none")
        presence = mean_over(surprise, torch.ones_like(someone))
        loss = centre + 0.5 * scale + 0.1 * presence + mean_distance(sighting.landmarks, batch.landmarks)
        return {"loss": loss, "centre": centre, "scale": scale}


class DNModule(Stage):
    network: DN

    def __init__(self, network: DN, schedule: Schedule, skeleton: Skeleton, squared: bool) -> None:
        super().__init__("regressor", network, schedule)
        self.skeleton, self.squared = skeleton, squared

    def measure(self, batch: DescriptorBatch) -> dict[str, Tensor]:
        poses, unit = self.skeleton.relative(self.network(batch.descriptors)), self.network.spread
        loss = mean_distance(poses / unit, batch.poses / unit, self.squared)
        return {"loss": loss, "mpjpe": mean_distance(poses.detach(), batch.poses)}


class EncoderModule(Stage):
    """A `pretrained` backbone takes gentler steps than the layers on top."""

    network: Encoder

    def __init__(self, network: Encoder, schedule: Schedule, pretrained: bool, crop_span: float) -> None:
        super().__init__("encoder", network, schedule)
        self.crop_span, self.pretrained = crop_span, pretrained and isinstance(network.backbone, TimmBackbone)

    def parameter_groups(self, weights: list[nn.Parameter]) -> list[dict[str, Any]]:
        inherited = set(self.network.backbone.parameters()) if self.pretrained else set()
        tuned = [weight for weight in weights if weight in inherited and weight.requires_grad]
        rate, decay = BACKBONE_RATE * self.schedule.learning_rate, self.schedule.weight_decay
        return [
            *super().parameter_groups([weight for weight in weights if weight not in inherited]),
            {"params": [weight for weight in tuned if weight.ndim > 1], "lr": rate, "weight_decay": decay},
            {"params": [weight for weight in tuned if weight.ndim == 1], "lr": rate, "weight_decay": 0.0},
        ]

    def measure(self, batch: CropBatch) -> dict[str, Tensor]:
        estimate, relative = self.network(batch.crops), self.network.skeleton.relative
        poses, truth = relative(estimate.points) / UNIT, relative(batch.points) / UNIT
        position = mean_distance(poses, truth)
        squares = (batch.points[..., :2, None] - estimate.centres).square().sum(2)
        wanted = (-squares / (2 * HEAT_SPREAD**2)).softmax(-1).nan_to_num()
        heat = mean_over(-(wanted * estimate.log_heat).sum(-1), squares[..., 0].isfinite())
        loss = position + 0.1 * heat + 0.05 * error_likelihood(estimate.log_error, poses, truth)
        return {"loss": loss, "mpjpe": position.detach() * UNIT * self.crop_span}


class TemporalModule(Stage):
    network: TemporalNetwork

    def __init__(self, network: TemporalNetwork, schedule: Schedule, skeleton: Skeleton, velocity: float) -> None:
        super().__init__("regressor", network, schedule)
        self.skeleton, self.velocity = skeleton, velocity

    def measure(self, batch: PairBatch) -> dict[str, Tensor]:
        unit, window = self.network.unit, batch.estimates.shape[1] - 1
        answers = self.network(windows(batch.estimates, window)).unflatten(0, (-1, 2)) / unit
        poses, truth = self.skeleton.relative(answers[..., :3]), batch.poses / unit
        position, velocity = mean_distance(poses, truth), mean_distance(poses.diff(dim=1), truth.diff(dim=1))
        loss = position + self.velocity * velocity + 0.1 * error_likelihood(answers[..., 3].log(), poses, truth)
        return {"loss": loss, "mpjpe": unit * position.detach(), "mpjve": unit * velocity.detach()}
