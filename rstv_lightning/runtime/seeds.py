"""Independent random streams, so that no result depends on which other work ran first or came from the cache."""

import hashlib

import torch


def derive_seed(*names: int | str) -> int:
    return int.from_bytes(hashlib.sha256(repr(names).encode()).digest()[:4])


def generator_for(*names: int | str) -> torch.Generator:
    return torch.Generator().manual_seed(derive_seed(*names))
