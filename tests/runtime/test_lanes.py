import os
import signal
import time

import pytest
import torch

from rstv_lightning.runtime import lanes
from rstv_lightning.runtime.lanes import can_fork, in_lanes

FORK = pytest.mark.skipif(not can_fork(), reason="needs fork")
BOTH = [False, pytest.param(True, marks=FORK)]


class Device:
    """It is slow, so that calls pile up."""

    def __init__(self):
        self.batches = []

    def __call__(self, step, rows):
        time.sleep(0.03)
        self.batches.append(len(rows))
        return [rows + 1, rows.sum(1)] if step == "add" else [-rows]


def outcomes(work, items, device, fork, count=4):
    return [outcome for _, outcome in sorted(in_lanes(work, items, device, count, fork))]


def several_calls(run, rows):
    for _ in range(3):
        rows, sums = run("add", rows)
    return run("negate", rows)[0], sums


@pytest.mark.parametrize("fork", BOTH)
@pytest.mark.parametrize("shared_bytes", [2**20, 64])
def test_every_caller_gets_its_own_rows(fork, shared_bytes, monkeypatch):
    monkeypatch.setattr(lanes, "MOST_BYTES", shared_bytes)
    items = [torch.randn(count, 2 + count % 2) for count in range(1, 10)]
    for item, outcome in zip(items, outcomes(several_calls, items, Device(), fork), strict=True):
        torch.testing.assert_close(outcome.result(), (-item - 3, (item + 2).sum(1)))


@pytest.mark.parametrize("fork", BOTH)
def test_calls_are_joined_up_to_a_limit(fork, monkeypatch):
    monkeypatch.setattr(lanes, "MOST_ROWS", 30)
    device = Device()
    outcomes(several_calls, [torch.zeros(10, 2)] * 8, device, fork, count=8)
    assert max(device.batches) == 30
    assert sum(device.batches) == 8 * 4 * 10


@FORK
def test_an_error_or_a_crash_costs_only_its_own_item():
    def work(run, item):
        if item == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        return run("negate", torch.tensor([[float(item)]]))[0].item()

    first, crashed, failed, last = outcomes(work, ["1", "crash", "word", "2"], Device(), fork=True, count=1)
    assert (first.result(), last.result()) == (-1, -2)
    assert isinstance(crashed.exception(), ChildProcessError)
    assert isinstance(failed.exception(), ValueError)
