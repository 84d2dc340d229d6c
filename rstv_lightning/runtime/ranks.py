"""Sharing work among the processes of a distributed job. In a job of one process, each function does the obvious."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from torch import Tensor, distributed

from rstv_lightning.errors import InputError
from rstv_lightning.runtime.heartbeat import doing
from rstv_lightning.runtime.parallel import parallel_map
from rstv_lightning.runtime.processes import forked_map

Item = TypeVar("Item")
Result = TypeVar("Result")
Rows = TypeVar("Rows", Tensor, list[Any])


def rank() -> int:
    return distributed.get_rank() if distributed.is_available() and distributed.is_initialized() else 0


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def own_share(rows: Rows) -> Rows:
    """This rank's rows. Together the ranks hold each row once."""
    return rows[rank() :: world_size()]


def summed(values: Tensor) -> Tensor:
    """Add up all ranks' values, in place."""
    if world_size() > 1:
        distributed.all_reduce(values)
    return values


def gathered(work: Callable[[], Result]) -> list[Result]:
    """Every rank's result. A user's mistake that one rank meets is raised on all, so that none waits for it."""
    if world_size() == 1:
        return [work()]
    results: list[Any] = [None] * world_size()
    try:
        distributed.all_gather_object(results, work())
    except (InputError, OSError) as error:
        distributed.all_gather_object(results, error)
    for result in results:
        if isinstance(result, InputError | OSError):
            raise result
    return results


def on_first_rank(work: Callable[[], Result]) -> Result:
    """Do something once, and give every rank its result."""
    return gathered(work if rank() == 0 else lambda: None)[0]  # type: ignore[return-value]


def shared_map(work: Callable[[Item], Result], items: Sequence[Item], title: str, fork: bool = False) -> list[Result]:
    """`parallel_map`, or with `fork` a `forked_map`, over all ranks. Each gets every result."""
    own_map = forked_map if fork else parallel_map
    with doing(title):
        shares = gathered(lambda: own_map(work, own_share(list(items)), None if rank() else title))
    return [shares[index % len(shares)][index // len(shares)] for index in range(len(items))]
