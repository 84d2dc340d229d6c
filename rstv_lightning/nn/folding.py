"""Quicker copies of trained networks, with each batch norm folded into the convolution before it."""

from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from threading import Lock
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)

_copies: WeakKeyDictionary[nn.Module, tuple[Any, Any]] = WeakKeyDictionary()
_lock = Lock()


def folded(network: Network, trial: Callable[[Network], Tensor]) -> Network:
    """The copy, kept until the network changes. `trial` runs every layer once, on the same input each time."""
    state = _state(network)
    with _lock, torch.inference_mode(False), torch.no_grad():
        if network not in _copies or _copies[network][0] != state:
            _copies[network] = state, _fold(deepcopy(network).eval(), trial) or deepcopy(network).eval()
        return _copies[network][1]


def use_as_copy(network: nn.Module, quicker: nn.Module) -> None:
    """What `folded` returns until the network changes."""
    _copies[network] = _state(network), quicker


def _state(network: nn.Module) -> Any:
    tensors = [(tensor.data_ptr(), tensor._version) for tensor in (*network.parameters(), *network.buffers())]
    return tensors, [value for value in vars(network).values() if isinstance(value, bool | int)]


def _fold(network: Network, trial: Callable[[Network], Tensor]) -> Network | None:
    """None if that changes its answer, as it does where a convolution's output also bypasses the batch norm."""
    calls: list[tuple[str, nn.Module, Tensor, Tensor]] = []
    hooks = [
        layer.register_forward_hook(lambda layer, inputs, out, name=name: calls.append((name, layer, inputs[0], out)))
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)
    ]
    expected = trial(network)
    for hook in hooks:
        hook.remove()
    for (first, convolution, _, made), (second, norm, taken, _) in pairwise(calls):
        if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d) and made is taken:
            network.set_submodule(first, fuse_conv_bn_eval(convolution, norm))
            network.set_submodule(second, getattr(norm, "act", nn.Identity()))  # timm keeps the activation in the norm
    return network if torch.allclose(trial(network), expected, rtol=1e-3, atol=1e-3) else None
