"""Sharing clips out among the CPU's cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def one_torch_thread() -> Iterator[int]:
    """Keep each operation on one core, and yield how many cores torch had. Small operations gain nothing from more."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """Results in order, with a progress bar. Threads suffice, since PyAV and torch release the interpreter's lock."""
    with one_torch_thread() as cores:
        pool = ThreadPoolExecutor(cores)
        try:
            return list(tqdm(pool.map(work, items), desc=title, total=len(items), unit="clip", mininterval=1))
        finally:
            pool.shutdown(cancel_futures=True)
