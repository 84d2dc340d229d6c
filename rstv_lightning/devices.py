"""Choosing where to compute."""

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
