"""Training the large and the small pose network."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate

from rstv_lightning.config import Schedule
from rstv_lightning.nn.heatmaps import UNIT
from rstv_lightning.ready.networks import LargeNetwork, Outputs, SmallNetwork
from rstv_lightning.ready.skeleton import OUTPUT_SKELETON, SPAN
from rstv_lightning.training.losses import error_likelihood, heatmap_loss, mean_distance, mean_over
from rstv_lightning.training.pretraining.data.crops import Crops
from rstv_lightning.training.pretraining.stage import PretrainingStage

HEAT_SPREAD = 0.6  # cells
SMOOTHING = 0.002  # of the presence's labels, which keeps its logit within about 6
DEPTH_ALLOWANCE = 1.5  # an error in space, over the part of it that a photograph shows
# DINOv2's blocks learn more slowly than the heads, and each earlier three more slowly still.
BACKBONE_RATE = 0.147
EARLIER_RATE = 0.62
GROUP = 3


def _answers(network: SmallNetwork | LargeNetwork, pictures: Float[Tensor, "B 3 S S"]) -> Outputs:
    crops = interpolate(pictures, network.crop_size, mode="bilinear")
    return network.outputs(crops.to(torch.float32, memory_format=torch.channels_last))


class PoseStage(PretrainingStage):
    """Renders teach all three coordinates of all joints, and photographs two of some."""

    network: SmallNetwork | LargeNetwork

    def answers(self, batch: Crops) -> Outputs:
        return _answers(self.network, batch.pictures)

    def measure(self, batch: Crops) -> dict[str, Tensor]:
        heatmaps, presence = self.answers(batch)
        points = heatmaps.points / UNIT
        truth = batch.points / UNIT

        rendered = batch.mix.rendered_rows
        poses, true_poses = (OUTPUT_SKELETON.relative(own[rendered]) for own in (points, truth))
        pose_error = mean_distance(poses, true_poses)
        loss = pose_error + 0.5 * mean_distance(points[rendered, :, :2], truth[rendered, :, :2])
        loss = loss + 0.05 * error_likelihood(heatmaps.log_error[rendered], poses, true_poses)

        photos = batch.mix.photographed_rows
        places, labels = points[photos, :, :2], truth[photos, :, :2]
        photo_error = mean_distance(places, labels)
        doubt = error_likelihood(heatmaps.log_error[photos], DEPTH_ALLOWANCE * places, DEPTH_ALLOWANCE * labels)
        loss = loss + 0.8 * photo_error + 0.015 * doubt
        if self.network.training and batch.mix.photographed:
            loss = loss + self.guidance(points[photos], batch)

        cells = heatmaps.log_heat.shape[-1] ** 0.5
        loss = loss + 0.12 * heatmap_loss(heatmaps, batch.points, HEAT_SPREAD / cells)
        present = torch.where(batch.points[..., 0].isfinite().any(1), 1 - SMOOTHING, SMOOTHING)
        loss = loss + 0.5 * binary_cross_entropy_with_logits(presence.float(), present)

        errors = {"mpjpe": pose_error} | ({"photo_error": photo_error} if batch.mix.photographed else {})
        return {"loss": loss} | {name: UNIT * SPAN * error.detach() for name, error in errors.items()}

    def guidance(self, points: Float[Tensor, "photographed 30 3"], batch: Crops) -> Tensor | float:
        """A loss for what photographs do not label. `points` are in `UNIT`s."""
        return 0.0


class LargeStage(PoseStage):
    network: LargeNetwork

    def __init__(self, network: LargeNetwork, schedule: Schedule) -> None:
        super().__init__("large", network, schedule)

    def pace(self, weight: str) -> float:
        if not weight.startswith("backbone."):
            return 1.0
        groups = len(self.network.backbone.blocks) // GROUP
        if weight.startswith("backbone.blocks."):
            return BACKBONE_RATE * EARLIER_RATE ** (groups - 1 - int(weight.split(".")[2]) // GROUP)
        return BACKBONE_RATE * (1 if weight.startswith("backbone.norm") else EARLIER_RATE**groups)


class SmallStage(PoseStage):
    """A finished large network, if there is one, teaches it the depths and joints that photographs lack."""

    def __init__(self, network: SmallNetwork, schedule: Schedule, teacher: LargeNetwork | None) -> None:
        super().__init__("small", network, schedule)
        self.teacher = teacher and teacher.eval().requires_grad_(False)

    def guidance(self, points: Float[Tensor, "photographed 30 3"], batch: Crops) -> Tensor | float:
        if self.teacher is None:
            return 0.0
        photos = batch.mix.photographed_rows
        gaps = points - _answers(self.teacher, batch.pictures[photos]).heatmaps.points / UNIT
        depth = OUTPUT_SKELETON.relative(gaps)[..., 2].abs().mean()
        return 0.4 * depth + 0.25 * mean_over(gaps[..., :2].norm(dim=-1), batch.points[photos, :, 0].isnan())
