"""Using the CPU's cores. Threads suffice, since PyAV and torch release the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import torch
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def one_torch_thread() -> Iterator[int]:
    """Keep each operation on one core, and yield how many cores torch had.

    Small operations gain nothing from more. They also round alike on any number of cores, which the tracker needs:
    it feeds on its own output, and would turn a last digit into a different box.
    """
    threads = torch.get_num_threads()
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield threads
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


@contextmanager
def workers() -> Iterator[tuple[Executor, int]]:
    """A thread for each core, and their number."""
    with one_torch_thread() as cores:
        pool = ThreadPoolExecutor(cores)
        try:
            yield pool, cores
        finally:
            pool.shutdown(cancel_futures=True)


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item], title: str | None) -> list[Result]:
    """Results in order, with a progress bar if there is a `title`."""
    with workers() as (pool, _):
        return list(tqdm(pool.map(work, items), title, len(items), unit="clip", mininterval=1, disable=not title))


def map_ahead(pool: Executor, depth: int, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but up to `depth` items are worked on while the next is being made."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def read_ahead(items: Iterator[Item], count: int) -> Generator[Item, None, None]:
    """The same items, with the next `count` being made in a thread of their own."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(list, islice(items, count))
        while ready := coming.result():
            coming = thread.submit(list, islice(items, count))
            yield from ready
