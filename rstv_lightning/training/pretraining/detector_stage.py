"""Training the detector, as in Zhou et al., "Objects as Points" (2019). Lengths are in pixels."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import logsigmoid

from rstv_lightning.config import Schedule
from rstv_lightning.ready.networks import DetectorNetwork
from rstv_lightning.training.pretraining.data.scenes import People, SceneBatch
from rstv_lightning.training.pretraining.stage import PretrainingStage

CELL = DetectorNetwork.cell
LEAST_SHOWN = 0.15  # of a person's outline, for them to count
SMALLEST = 9  # ... and its longer side
SPREAD = 0.13  # of a peak, over the width and height of what shows
UNLISTED = 0.15  # the weight of a false alarm in a picture whose people are not all listed


class Targets(NamedTuple):
    heat: Float[Tensor, "N G G"]  # exactly 1 at each person's cell
    boxes: Float[Tensor, "N 3 G G"]  # of the person who owns each cell, as the network gives them
    weights: Float[Tensor, "N G G"]  # of those; 0 away from people, and where a box is unknown


def targets(people: People, cells: int) -> Targets:
    corners, boxes = people.split([4, 3], dim=-1)
    low, high = corners.clamp(0, CELL * cells).chunk(2, dim=-1)
    shown = high - low
    area = (corners[..., 2:] - corners[..., :2]).prod(-1)
    counts = (shown.prod(-1) > LEAST_SHOWN * area) & (shown.amax(-1) > SMALLEST)

    centres = CELL * (torch.arange(cells, device=people.device) + 0.5)
    middles = CELL * (((low + high).nan_to_num() / (2 * CELL)).floor().clamp(0, cells - 1) + 0.5)
    spreads = (SPREAD * shown.nan_to_num()).clamp_min(CELL / 2)
    across, down = (-((centres - middles[..., None]) / spreads[..., None]).square() / 2).exp().unbind(2)
    heat, owners = (down[..., :, None] * across[..., None, :] * counts[..., None, None]).max(1)

    owned = boxes.mT.gather(2, owners.flatten(1)[:, None].expand(-1, 3, -1)).unflatten(2, (cells, cells))
    u, v, side = owned.nan_to_num(1).unbind(1)
    wanted = [(u - centres) / side, (v - centres[:, None]) / side, (side / DetectorNetwork.unit_side).log()]
    # A large person has many cells, and should not count for that many people.
    weights = heat.square() * (heat > 0.3) * owned[:, 2].isfinite() / (side / 60).clamp_min(1) ** 1.5
    return Targets(heat, torch.stack(wanted, dim=1), weights)


def focal_loss(logits: Float[Tensor, "N G G"], heat: Float[Tensor, "N G G"], complete: Bool[Tensor, " N"]) -> Tensor:
    peaks = heat > 0.9999
    misses = -(1 - logits.sigmoid()).square() * logsigmoid(logits)
    false_alarms = -((1 - heat) ** 4) * logits.sigmoid().square() * logsigmoid(-logits)
    trust = torch.where(complete, 1, UNLISTED)[:, None, None]
    return torch.where(peaks, misses, trust * false_alarms).sum() / peaks.sum().clamp_min(1)


class DetectorStage(PretrainingStage):
    def __init__(self, network: DetectorNetwork, schedule: Schedule) -> None:
        super().__init__("detector", network, schedule)

    def measure(self, batch: SceneBatch) -> dict[str, Tensor]:
        cells = self.network(batch.pictures.to(torch.float32, memory_format=torch.channels_last)).float()
        heat, boxes, weights = targets(batch.people, cells.shape[-1])
        errors = (weights[:, None] * (cells[:, 1:] - boxes).abs()).sum((0, 2, 3)) / weights.sum().clamp_min(1)
        centre_error = errors[:2].mean()
        scale_error = errors[2]
        loss = focal_loss(cells[:, 0], heat, batch.complete) + 12 * centre_error + 3 * scale_error
        return {"loss": loss, "centre_error": centre_error.detach(), "scale_error": scale_error.detach()}
