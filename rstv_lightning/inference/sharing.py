"""Sharing out the videos of one job among the cores, and among the batches of a device."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from threading import Event
from typing import TYPE_CHECKING, TypeVar

import torch

from rstv_lightning.runtime.devices import keep_freed_memory
from rstv_lightning.runtime.lanes import can_fork, in_lanes, lanes_for
from rstv_lightning.runtime.parallel import IN_THIS_THREAD, outcome_of, worker_threads
from rstv_lightning.runtime.route import Route, Runner
from rstv_lightning.tracking.finding.detection import NAMED

if TYPE_CHECKING:
    from rstv_lightning.inference.estimator import PoseEstimator

Item = TypeVar("Item")
Result = TypeVar("Result")


def as_finished(
    model: "PoseEstimator",
    device: torch.device | None,
    work: Callable[["PoseEstimator", Route, Item], Result],
    items: Sequence[Item],
    detectors: Iterable[str],
) -> Generator[tuple[int, Future[Result]], None, None]:
    """Each item's index and outcome. `device` is the one to batch on, if any; `work` uses the model it is given."""
    keep_freed_memory()
    run = model.networks_on(device) if device else None
    with worker_threads() as workers:
        if len(items) == 1:
            yield 0, outcome_of(work, model, Route(workers, run), items[0])
        elif run:
            fork = can_fork() and set(detectors) <= set(NAMED)  # a pretrained one uses the device itself
            host = model.copy_on(torch.device("cpu")) if fork else model
            count = model.videos_at_once or lanes_for(len(items), workers.cores)

            def in_lane(own: Runner, item: Item) -> Result:
                return work(host, Route(run=own), item)

            with closing(in_lanes(in_lane, items, run, count, fork)) as outcomes:
                yield from outcomes
        else:
            abandoned = Event()
            route = Route(workers if len(items) < 2 * workers.cores else IN_THIS_THREAD, abandoned=abandoned)
            pool = ThreadPoolExecutor(model.videos_at_once or workers.cores)
            try:
                indices = {pool.submit(work, model, route, item): index for index, item in enumerate(items)}
                for outcome in as_completed(indices):
                    yield indices.pop(outcome), outcome
            finally:
                abandoned.set()
                pool.shutdown(cancel_futures=True)
