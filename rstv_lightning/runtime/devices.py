"""Choosing where to compute, and readying it."""

import numpy as np
import torch

from rstv_lightning.errors import InputError


def pick_device(name: str | torch.device | None) -> torch.device:
    """The named device, or a GPU when there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"the device '{name}' is not available; use cpu, or a GPU such as cuda:0") from None


def keep_freed_memory() -> None:
    """Stop glibc from handing each chunk's tensors back to the kernel; faulting them in again costs a quarter more.

    It keeps blocks as large as the largest that it has freed, up to 32 MB. This one's pages are never touched.
    """
    np.empty(2**25 - 2**16, np.uint8)
