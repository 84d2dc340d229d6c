"""A ready pose network in two parts: one that stays as it is, whose features are cached, and one that learns."""

import math
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.ready.networks import LargeNetwork, PoseEstimate, SmallNetwork

Level = Literal["heads", "layers"]
PoseNetwork = SmallNetwork | LargeNetwork

TUNED_BLOCKS = 3  # the last of the large network's twelve. All of the small network is as cheap
SMALL_GRIDS = ((40, 20, 20), (112, 10, 10), (160, 5, 5))


def frozen_features(network: PoseNetwork, crops: Float[Tensor, "B 3 S S"]) -> dict[Level, Tensor]:
    """What each level learns from."""
    if isinstance(network, SmallNetwork):
        return {"layers": crops, "heads": torch.cat([grid.flatten(1) for grid in network.backbone(crops)], dim=1)}
    tokens = network.backbone.blocks[:-TUNED_BLOCKS](network.embedded(crops))
    return {"layers": tokens, "heads": network.backbone.blocks[-TUNED_BLOCKS:](tokens)}


def estimate_from(network: PoseNetwork, level: Level, features: Tensor) -> PoseEstimate:
    if isinstance(network, LargeNetwork):
        tokens = network.backbone.blocks[-TUNED_BLOCKS:](features) if level == "layers" else features
        return network.heads(tokens).estimate()
    if level == "layers":
        return network(features)
    parts = features.split([math.prod(shape) for shape in SMALL_GRIDS], dim=1)
    grids = [part.unflatten(1, shape) for part, shape in zip(parts, SMALL_GRIDS, strict=True)]
    return network.heads(*grids).estimate()


def unfreeze(network: PoseNetwork, level: Level) -> None:
    """Exactly the weights that `estimate_from` uses."""
    network.requires_grad_(True)
    learning: list[nn.Module] = [network.backbone] * (level == "layers")
    if isinstance(network, LargeNetwork):
        learning = [network.backbone.norm, *(network.backbone.blocks[-TUNED_BLOCKS:] if level == "layers" else ())]
    network.backbone.requires_grad_(False)
    for module in learning:
        module.requires_grad_(True)
