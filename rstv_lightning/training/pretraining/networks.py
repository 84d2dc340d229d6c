"""The networks that a run starts from, and the model that it makes of them."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import nn

from rstv_lightning.config import PretrainConfig
from rstv_lightning.errors import InputError
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.inference.ready_estimator import ReadyEstimator
from rstv_lightning.ready.models import ready_spec
from rstv_lightning.ready.stored import ARCHITECTURES
from rstv_lightning.runtime.seeds import derive_seed

ORDER = ("large", "small", "detector")  # the first teaches the second


def starting_networks(config: PretrainConfig) -> dict[str, nn.Module]:
    """All that the model will have, in the order of training: those of `init`, and any others in `networks`."""
    networks: dict[str, nn.Module] = {}
    if config.init:
        earlier = PoseEstimator.load(config.init, "cpu")
        if not isinstance(earlier, ReadyEstimator):
            raise InputError(f"init: {config.init} has no ready networks; name ready, or a model that came from them")
        networks = {name: stored.module() for name, stored in earlier.features.networks.items()}
    for name in config.networks or networks or ORDER:
        if name not in networks:
            networks[name] = _new(name, config)
    return {name: networks[name] for name in ORDER if name in networks}


def _new(name: str, config: PretrainConfig) -> nn.Module:
    torch.manual_seed(derive_seed(config.seed, name))
    try:
        return ARCHITECTURES[name](config.pretrained)
    except Exception as error:  # timm and the hub's client raise many kinds
        raise InputError(
            f"the {name} network's first weights cannot be downloaded ({str(error).partition(chr(10))[0][:200]}). "
            "Connect once, or set pretrained=false or init=ready"
        ) from None


def save_model(networks: Mapping[str, nn.Module], folder: Path) -> None:
    """Like `ready`, or without a large network like `ready-fast`. Matrices are stored in half precision."""
    weights = {
        f"features.{name}.{key}": (weight.half() if weight.ndim > 1 else weight).cpu()
        for name, network in networks.items()
        for key, weight in network.state_dict().items()
    }
    ReadyEstimator(ready_spec("ready" if "large" in networks else "ready-fast"), weights).save(folder)
