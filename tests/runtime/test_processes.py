import os
import signal
import subprocess
import sys

import pytest
import torch

from rstv_lightning import InputError
from rstv_lightning.runtime.processes import forked_map

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems use threads")


@pytest.fixture(autouse=True)
def two_cores():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    assert torch.get_num_threads() == 2
    torch.set_num_threads(threads)


def test_other_processes_do_a_closures_work_in_order():
    offset = torch.tensor([10])
    results = forked_map(lambda number: (os.getpid(), offset + number), range(9), None)
    assert os.getpid() not in [pid for pid, _ in results]
    assert torch.cat([value for _, value in results]).tolist() == list(range(10, 19))


def test_a_users_mistake_and_a_killed_worker_each_get_a_message():
    def refuse(number):
        raise InputError(f"clip {number} is damaged")

    with pytest.raises(InputError, match="clip 0 is damaged"):
        forked_map(refuse, range(4), None)
    with pytest.raises(OSError, match="a worker process was killed"):
        forked_map(lambda _: signal.raise_signal(signal.SIGKILL), range(4), None)


def test_no_worker_outlives_a_parent_that_is_killed():
    program = """
import time, torch
from rstv_lightning.runtime.processes import forked_map
torch.set_num_threads(2)
forked_map(lambda _: print("working", flush=True) or time.sleep(600), range(2), None)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert b"working" in parent.stdout.readline()
        parent.kill()
        parent.communicate(timeout=60)  # the pipe ends only when every worker has
