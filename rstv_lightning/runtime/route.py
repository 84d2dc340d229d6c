"""How a prediction uses its networks.

A core gains nothing from a batch, so on a CPU each crop goes through an ONNX graph as soon as it is cut. A GPU takes
about as long over one crop as over a hundred, so the batched route gathers them: over time, people and videos.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from functools import partial
from threading import Event
from typing import NamedTuple, Protocol, TypeVar

from torch import Tensor

from rstv_lightning.runtime.parallel import IN_THIS_THREAD, Gathering, Workers

Item = TypeVar("Item")
Result = TypeVar("Result")


class Runner(Protocol):
    def __call__(self, step: str, /, *inputs: Tensor) -> list[Tensor]:
        """One use of a network, from tensors on the CPU to tensors on the CPU.

        Row i of each output belongs to row i of the inputs, so calls can be joined. A step over sequences also reads
        the rows that follow, and has no answer for the last few.
        """


class Route(NamedTuple):
    workers: Workers = IN_THIS_THREAD
    run: Runner | None = None  # on the batched route
    live: bool = False  # whether frames are still arriving, so that none may wait for later ones
    abandoned: Event | None = None  # set when nobody waits for the result any more

    @property
    def gathers(self) -> bool:
        """Whether work may wait until there is a batch of it."""
        return self.run is not None and not self.live

    @property
    def depth(self) -> int:
        """Pieces of one person's work that may be unfinished. One is enough for the other people's to join it."""
        return 1 if self.gathers else self.workers.cores

    def submitter(self, work: Callable[[list[Item]], Iterable[Result]], most: int) -> Callable[[Item], Future[Result]]:
        """What starts `work` for an item: with up to `most` in all where the route gathers, and otherwise alone."""
        return Gathering(work, most).submit if self.gathers else partial(self.workers.submit, _alone, work)

    def while_wanted(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if self.abandoned and self.abandoned.is_set():
                raise CancelledError
            yield item


def _alone(work: Callable[[list[Item]], Iterable[Result]], item: Item) -> Result:
    [result] = work([item])
    return result
