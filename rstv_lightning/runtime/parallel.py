"""Using the CPU's cores. Threads suffice, since PyAV and torch release the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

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


def outcome_of(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Its result or its error, as from another thread."""
    outcome = Future[Result]()
    try:
        outcome.set_result(work(*arguments))
    except Exception as error:
        outcome.set_exception(error)
    return outcome


class Workers(NamedTuple):
    pool: Executor | None  # None does the work in the caller's thread
    cores: int

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self.pool.map(work, items) if self.pool else map(work, items)

    def submit(self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        if self.pool:
            return self.pool.submit(work, *arguments)
        done = Future[Result]()
        done.set_result(work(*arguments))
        return done


IN_THIS_THREAD = Workers(None, 1)


@contextmanager
def worker_threads() -> Iterator[Workers]:
    """A thread for each core."""
    with one_torch_thread() as cores:
        pool = ThreadPoolExecutor(cores)
        try:
            yield Workers(pool, cores)
        finally:
            pool.shutdown(cancel_futures=True)


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item], title: str | None) -> list[Result]:
    """Results in order, with a progress bar if there is a `title`."""
    with worker_threads() as workers:
        results = workers.map(work, items)
        return list(tqdm(results, title, len(items), unit="clip", mininterval=1, disable=not title))


class Gathering(Generic[Item, Result]):
    """Items wait until a result is asked for, or until there are `most`. Then `work` takes them all at once."""

    def __init__(self, work: Callable[[list[Item]], Iterable[Result]], most: int) -> None:
        self.work = work
        self.most = most
        self.waiting: dict[Future[Result], Item] = {}

    def submit(self, item: Item) -> Future[Result]:
        promise = _Promise[Result](self._flush)
        self.waiting[promise] = item
        if len(self.waiting) >= self.most:
            self._flush()
        return promise

    def _flush(self) -> None:
        waiting, self.waiting = self.waiting, {}
        for promise, result in zip(waiting, self.work(list(waiting.values())), strict=True):
            promise.set_result(result)


class _Promise(Future[Result]):
    def __init__(self, keep: Callable[[], None]) -> None:
        super().__init__()
        self.keep = keep

    def result(self, timeout: float | None = None) -> Result:
        if not self.done():
            self.keep()
        return super().result(timeout)


class Backlog(Generic[Item, Result]):
    """Work that goes on while the next is being made, for up to `depth` items. Results come in order."""

    def __init__(self, submit: Callable[[Item], Future[Result]], depth: int) -> None:
        self.submit = submit
        self.depth = depth
        self.pending: deque[Future[Result]] = deque()

    def add(self, items: Iterable[Item]) -> list[Result]:
        """The results that are ready, or had to be waited for to make room for these items."""
        results = []
        for item in items:
            self.pending.append(self.submit(item))
            while len(self.pending) > self.depth or (self.pending and self.pending[0].done()):
                results.append(self.pending.popleft().result())
        return results

    def finish(self) -> list[Result]:
        return [self.pending.popleft().result() for _ in range(len(self.pending))]


def read_ahead(items: Iterator[Item], count: int) -> Generator[Item, None, None]:
    """The same items, made `count` at a time in a thread of their own. The first comes alone, for a quick start."""
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(list, islice(items, size)) for size in (1, count))
        while ready := coming.popleft().result():
            coming.append(thread.submit(list, islice(items, count)))
            yield from ready
    finally:
        thread.shutdown(cancel_futures=True)
