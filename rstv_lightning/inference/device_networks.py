"""A model's networks on the device of the batched route. Nothing else in a prediction touches that device."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

Step = Callable[..., Sequence[Tensor]]  # from tensors on the device to tensors on it, without reading any value


class DeviceNetworks:
    """A `Runner` that waits for the device once in each call. Boxes and times, which are float64, never reach it."""

    def __init__(self, steps: Mapping[str, Step], device: torch.device) -> None:
        self.steps = steps
        self.device = device

    @torch.inference_mode()
    def __call__(self, step: str, /, *inputs: Tensor) -> list[Tensor]:
        outputs = self.steps[step](*(tensor.to(self.device, non_blocking=True) for tensor in inputs))
        if len(outputs) == 1:
            return [outputs[0].cpu()]
        parts = torch.cat([output.flatten() for output in outputs]).cpu().split([own.numel() for own in outputs])
        return [part.view(output.shape) for part, output in zip(parts, outputs, strict=True)]
