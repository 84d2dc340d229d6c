"""Training the learned encoder on single crops."""

from contextlib import nullcontext
from typing import Any, cast

from torch import Tensor, nn

from rstv_lightning.config import EncoderConfig, Schedule
from rstv_lightning.features.backbones import TimmBackbone
from rstv_lightning.features.cnn import Encoder
from rstv_lightning.nn.heatmaps import UNIT
from rstv_lightning.training.context import Context, paced
from rstv_lightning.training.data.crops import CropBatch, CropDataModule
from rstv_lightning.training.losses import error_likelihood, heatmap_loss, mean_distance
from rstv_lightning.training.stage import Stage

BACKBONE_RATE = 0.5  # a pretrained backbone's learning rate, over that of the layers on top
HEAT_SPREAD = 0.042  # crop sides, of the Gaussian that a heatmap is drawn towards


def fit_encoder(context: Context, encoder: Encoder, config: EncoderConfig) -> None:
    # On a CPU, depthwise convolutions are so slow to train in bfloat16 that they outweigh the others' gain.
    dense = all(layer.groups == 1 for layer in encoder.modules() if isinstance(layer, nn.Conv2d))
    precision = context.precision(gains_on_cpu=dense) if config.precision == "auto" else config.precision

    def train() -> None:
        schedule = paced(config.schedule, context.earlier is not None)
        module = EncoderModule(encoder, schedule, config.pretrained, context.model.spec.crop_span)
        data = CropDataModule(lambda: context.clips, context.model, config, context.seed("encoder"))
        with cast(TimmBackbone, encoder.backbone).tuning() if module.pretrained else nullcontext():
            context.fit(module, data, precision)

    spec = context.model.spec
    cutting = spec.frame_rate, spec.aligned, spec.virtual_camera, context.config.data.stride
    settings = config.model_dump(exclude={"both_ways"})
    context.train_once("encoders", encoder, train, context.training_data(), cutting, settings, precision)


class EncoderModule(Stage):
    """A `pretrained` backbone takes gentler steps than the layers on top."""

    network: Encoder

    def __init__(self, network: Encoder, schedule: Schedule, pretrained: bool, crop_span: float) -> None:
        super().__init__("encoder", network, schedule)
        self.crop_span = crop_span
        self.pretrained = pretrained and isinstance(network.backbone, TimmBackbone)

    def parameter_groups(self, weights: list[nn.Parameter]) -> list[dict[str, Any]]:
        inherited = set(self.network.backbone.parameters()) if self.pretrained else set()
        tuned = [weight for weight in weights if weight in inherited and weight.requires_grad]
        rate = BACKBONE_RATE * self.schedule.learning_rate
        decay = self.schedule.weight_decay
        return [
            *super().parameter_groups([weight for weight in weights if weight not in inherited]),
            {"params": [weight for weight in tuned if weight.ndim > 1], "lr": rate, "weight_decay": decay},
            {"params": [weight for weight in tuned if weight.ndim == 1], "lr": rate, "weight_decay": 0.0},
        ]

    def measure(self, batch: CropBatch) -> dict[str, Tensor]:
        estimate = self.network(batch.crops)
        relative = self.network.skeleton.relative
        poses = relative(estimate.points) / UNIT
        truth = relative(batch.points) / UNIT
        position = mean_distance(poses, truth)
        heat = heatmap_loss(estimate, batch.points, HEAT_SPREAD)
        loss = position + 0.1 * heat + 0.05 * error_likelihood(estimate.log_error, poses, truth)
        return {"loss": loss, "mpjpe": position.detach() * UNIT * self.crop_span}
