"""Quicker copies of trained networks, with each batch norm folded into the convolution before it."""

import math
from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple, TypeVar

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)


class _Call(NamedTuple):
    name: str
    layer: nn.Module
    taken: Tensor
    made: Tensor


@torch.inference_mode(False)
@torch.no_grad()
def folded(network: Network, trial: Callable[[Network], Tensor]) -> Network:
    """A copy for prediction. `trial` runs every layer once, on the same input each time.

    Nothing is folded if that would change its answer, as where a convolution's output also bypasses the batch norm.
    """
    copy = deepcopy(network).eval()
    expected, calls = _traced(copy, trial)
    for first, second in pairwise(calls):
        if isinstance(first.layer, nn.Conv2d) and isinstance(second.layer, nn.BatchNorm2d):  # noqa: SIM102
            if first.made is second.taken:
                activation = getattr(second.layer, "act", nn.Identity())  # timm keeps it in the norm
                copy.set_submodule(first.name, fuse_conv_bn_eval(first.layer, second.layer))
                copy.set_submodule(second.name, activation)
    return copy if torch.allclose(trial(copy), expected, rtol=1e-3, atol=1e-3) else deepcopy(network).eval()


def trial_input(network: nn.Module, *shape: int) -> Float[Tensor, "1 ..."]:
    """A fixed pattern from 0 to 1, on the network's device."""
    device = next(network.parameters()).device
    return (torch.arange(math.prod(shape), device=device) % 17 / 16).view(1, *shape)


def _traced(network: Network, trial: Callable[[Network], Tensor]) -> tuple[Tensor, list[_Call]]:
    """The trial's answer, and its calls of convolutions and batch norms in order."""
    calls: list[_Call] = []
    names = {layer: name for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls.append(_Call(names[layer], layer, inputs[0], output))  # type: ignore[index]

    hooks = [layer.register_forward_hook(note) for layer in names]
    answer = trial(network)
    for hook in hooks:
        hook.remove()
    return answer, calls
