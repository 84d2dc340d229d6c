"""Moving data to a device without waiting for it, and how much may stay there."""

import torch
from torch import Tensor

CPU = torch.device("cpu")
HOST_BYTES = 2**27  # more stays in the system's file cache, which is nearly as quick and is shared between jobs
DEVICE_SHARE = 0.5  # of a GPU's free memory; the rest is for the networks


def sent(values: Tensor, device: torch.device) -> Tensor:
    """A plain copy would wait for all the work that a GPU has queued. One from pinned memory joins the queue."""
    if not values.is_cpu or device.type == "cpu":
        return values
    if device.type == "cuda":
        values = values.contiguous().pin_memory()
    # MPS does not keep the source of an unfinished copy alive.
    return values.to(device, non_blocking=device.type != "mps")


def spare_bytes(device: torch.device) -> float:
    """How large one array may be to stay on the device."""
    if device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return DEVICE_SHARE * (torch.cuda.mem_get_info(device)[0] + reusable)
    return HOST_BYTES  # Apple's GPU shares the host's memory


def with_float64(device: torch.device) -> torch.device:
    """The device itself, or the CPU for one such as Apple's, which has no double precision."""
    return device if device.type == "cuda" else CPU
