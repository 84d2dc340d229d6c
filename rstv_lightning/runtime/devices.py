"""Choosing where to compute, and readying it."""

import numpy as np
import torch

from rstv_lightning.errors import InputError

BATCHED_CPU = "cpu-batched"  # the CPU, on the route of a GPU. It is slower, and serves to check that route


def accelerator() -> torch.device | None:
    """This machine's GPU, if it has one. Asking does not start it."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps") if torch.backends.mps.is_available() else None


def pick_device(name: str | torch.device) -> torch.device:
    if name == BATCHED_CPU:
        return torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"the device '{name}' is not available; use cpu, or a GPU such as cuda:0") from None


def keep_freed_memory() -> None:
    """Stop glibc from handing each chunk's tensors back to the kernel; faulting them in again costs a quarter more.

    It keeps blocks as large as the largest that it has freed, up to 32 MB. This one's pages are never touched.
    """
    np.empty(2**25 - 2**16, np.uint8)
