"""Clocks and scales for the benchmarks. Pinning and peak memory need Linux."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import torch

TRIES = 3


def seconds(work: Callable[[], object], repeats: int = TRIES) -> float:
    """The median of a few tries."""
    spans: list[float] = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        spans.append(time.perf_counter() - start)
    return median(spans)


def command(*words: object) -> tuple[float, float, float]:
    """The seconds, CPU seconds and peak MB of one `rstv` process, with any that it starts."""
    # A child's peak starts from its parent's size, so a small process stands between it and this one.
    meter = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)"
    meter += "; print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", meter, sys.executable, "-m", "rstv_lightning", *map(str, words)],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(done.stderr[-2000:])
    user, system, peak = map(float, done.stdout.split())
    return time.perf_counter() - start, user + system, peak / 1024


@contextmanager
def one_core() -> Iterator[None]:
    """For this thread, and the threads and processes that it starts."""
    cores = os.sched_getaffinity(0)
    threads = torch.get_num_threads()
    os.sched_setaffinity(0, {min(cores)})
    torch.set_num_threads(1)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
        torch.set_num_threads(threads)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
