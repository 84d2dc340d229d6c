"""Work on many clips, in a process for each core.

Cutting a frame is many short calls, between which threads queue for the interpreter's lock, so more than a few of them
gain nothing. The processes are forked: they start at once, import nothing, and need no work to be pickled.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import torch
from tqdm import tqdm

from rstv_lightning.runtime.parallel import one_torch_thread, parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")

_task: tuple[Callable[[Any], Any], Sequence[Any]]  # in a worker


def forked_map(work: Callable[[Item], Result], items: Sequence[Item], title: str | None) -> list[Result]:
    """`parallel_map`, for work that uses no GPU, changes only files, and has results that can be pickled."""
    count = min(torch.get_num_threads(), len(items))
    if count < 2 or sys.platform != "linux":  # only there is forking safe
        return parallel_map(work, items, title)
    with one_torch_thread():
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start_worker, (work, items))
        try:
            results = map(pickle.loads, pool.map(_work_on, range(len(items))))
            return list(tqdm(results, title, len(items), unit="clip", mininterval=1, disable=not title))
        except BrokenProcessPool:
            raise OSError("a worker process was killed; if memory ran out, lower OMP_NUM_THREADS") from None
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[Any], Any], items: Sequence[Any]) -> None:
    global _task
    _task = work, items
    gc.freeze()  # freeing one of the parent's tensors on a GPU would end this process
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """After `kill -9`, a worker would wait for ever, and keep the locks that it inherited."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work_on(index: int) -> bytes:
    """The pool's own pickling would put each tensor in shared memory, behind an open file."""
    work, items = _task
    return pickle.dumps(work(items[index]))
