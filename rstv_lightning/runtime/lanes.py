"""Many videos at once on one device.

Each is worked on in a lane of its own, which decodes, cuts and tracks, and sends every use of a network here. The
calls that have arrived while the device was busy are joined into its next batch.

Lanes are forked processes where they can be, as a DataLoader's workers are: threads would share one interpreter, and
Python takes longer over a frame than a GPU does. They never touch the device.
"""

import gc
import mmap
import multiprocessing
import pickle
import signal
import sys
import traceback
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from rstv_lightning.runtime.route import Runner

Item = TypeVar("Item")
Result = TypeVar("Result")

# A batch grows no further than either of these, which bound the device's memory.
MOST_ROWS = 512
MOST_BYTES = 2**25
LANES_FOR_A_CORE = 2  # one works while the other waits for the device
MOST_LANES = 32  # each holds seconds of decoded video
PARTING = 2.0  # seconds that a lane is given to tidy up


def can_fork() -> bool:
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def lanes_for(videos: int, cores: int) -> int:
    return min(videos, LANES_FOR_A_CORE * cores, MOST_LANES)


class _Channel:
    """One end of a pipe. Arrays cross in memory that both ends share, so the two must take turns."""

    def __init__(self, connection: Any, shared: mmap.mmap) -> None:
        self.connection = connection
        self.shared = shared

    def send(self, message: object) -> None:
        sizes: list[int] = []

        def stays_in_pipe(array: pickle.PickleBuffer) -> bool:
            data = array.raw()
            start = sum(sizes)
            if start + len(data) > len(self.shared):
                return True
            self.shared[start : start + len(data)] = data
            sizes.append(len(data))
            return False

        self.connection.send((pickle.dumps(message, 5, buffer_callback=stays_in_pipe), sizes))

    def receive(self) -> Any:
        data, sizes = self.connection.recv()
        arrays = [np.frombuffer(self.shared, np.uint8, size, sum(sizes[:i])).copy() for i, size in enumerate(sizes)]
        return pickle.loads(data, buffers=arrays)


class _Call(NamedTuple):
    step: str
    inputs: list[np.ndarray]

    @property
    def kind(self) -> object:
        """Calls of one kind can be joined."""
        return self.step, [array.shape[1:] for array in self.inputs]


class _Done(NamedTuple):
    result: Any
    error: BaseException | None


def _work_in_lane(channel: _Channel, work: Callable[[Runner, int], object]) -> None:
    """Until the other end is closed."""

    def run(step: str, /, *inputs: Tensor) -> list[Tensor]:
        channel.send(_Call(step, [tensor.contiguous().numpy() for tensor in inputs]))
        return list(map(torch.from_numpy, channel.receive()))

    with channel.connection, suppress(EOFError, ConnectionError):
        while True:
            index = channel.receive()
            try:
                done = _Done(work(run, index), None)
            except Exception as error:
                error.add_note(traceback.format_exc())  # which would be lost on the way
                done = _Done(None, error)
            channel.send(done)


def _work_in_process(channel: _Channel, work: Callable[[Runner, int], object], inherited: list[_Channel]) -> None:
    gc.freeze()  # the parent's garbage may hold the device's memory
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for other in inherited:  # or no lane would notice that the parent has gone
        other.connection.close()
    _work_in_lane(channel, work)


class _Lane:
    def __init__(self, work: Callable[[Runner, int], object], fork: bool, others: Sequence["_Lane"]) -> None:
        shared = mmap.mmap(-1, MOST_BYTES)
        self.channel, far_end = (_Channel(end, shared) for end in multiprocessing.Pipe())
        self.index = -1  # of the item that it has
        self.worker: BaseProcess | Thread
        if fork:
            arguments = far_end, work, [lane.channel for lane in (self, *others)]
            self.worker = multiprocessing.get_context("fork").Process(None, _work_in_process, None, arguments)
        else:
            self.worker = Thread(target=_work_in_lane, args=(far_end, work))
        self.worker.daemon = True
        self.worker.start()
        if fork:
            far_end.connection.close()

    def give(self, index: int) -> None:
        self.index = index
        self.send(index)

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # `receive` tells of a lane that has died
            self.channel.send(message)

    def receive(self) -> _Call | _Done | None:
        with suppress(EOFError, ConnectionError):
            return self.channel.receive()
        return None

    def join(self) -> None:
        self.worker.join(PARTING)
        if isinstance(self.worker, BaseProcess):
            self.worker.kill()
            self.worker.join()


def in_lanes(
    work: Callable[[Runner, Item], Result], items: Sequence[Item], run: Runner, count: int, fork: bool
) -> Generator[tuple[int, Future[Result]], None, None]:
    """Each item's index and outcome, as they finish, with `count` worked on at once. `run` is called in this thread."""
    left = deque(range(len(items)))
    lanes: list[_Lane] = []
    busy: dict[Any, _Lane] = {}  # by their connections
    calls: dict[_Lane, _Call] = {}  # the oldest first
    try:
        while left or busy:
            if left and len(busy) < count:
                lanes.append(lane := _Lane(lambda own, index: work(own, items[index]), fork, lanes))
                busy[lane.channel.connection] = lane
                lane.give(left.popleft())
                continue
            for connection in wait(busy, 0 if calls else None):
                lane = busy[connection]
                message = lane.receive()
                if isinstance(message, _Call):
                    calls[lane] = message
                    continue
                index = lane.index
                calls.pop(lane, None)
                if message and left:
                    lane.give(left.popleft())
                else:
                    busy.pop(connection).channel.connection.close()
                yield index, _outcome(message)
            if calls:
                _answer(calls, run)
    finally:
        for lane in lanes:
            lane.channel.connection.close()
        for lane in lanes:
            lane.join()


def _outcome(done: _Done | None) -> Future[Any]:
    outcome = Future[Any]()
    if done is None:
        outcome.set_exception(ChildProcessError("the process that worked on a video was killed, or crashed"))
    elif done.error:
        outcome.set_exception(done.error)
    else:
        outcome.set_result(done.result)
    return outcome


def _answer(calls: dict[_Lane, _Call], run: Runner) -> None:
    """The oldest call, and as many of its kind as fit into its batch."""
    oldest = next(iter(calls.values()))
    batch: dict[_Lane, _Call] = {}
    rows = size = 0
    for lane in [lane for lane, call in calls.items() if call.kind == oldest.kind]:
        rows += len(calls[lane].inputs[0])
        size += sum(array.nbytes for array in calls[lane].inputs)
        if batch and (rows > MOST_ROWS or size > MOST_BYTES):
            break
        batch[lane] = calls.pop(lane)
    columns = zip(*(call.inputs for call in batch.values()), strict=True)
    outputs = [own.numpy() for own in run(oldest.step, *(torch.from_numpy(np.concatenate(own)) for own in columns))]
    start = 0
    for lane, call in batch.items():
        end = start + len(call.inputs[0])
        lane.send([np.ascontiguousarray(output[start:end]) for output in outputs])
        start = end
