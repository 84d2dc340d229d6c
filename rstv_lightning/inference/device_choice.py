"""Whether a job is worth a GPU, for a model that was loaded without naming a device."""

import time
import warnings
from collections.abc import Callable
from functools import partial

import torch

from rstv_lightning.runtime.lanes import can_fork, lanes_for
from rstv_lightning.runtime.parallel import one_torch_thread

Rehearsal = Callable[[torch.device | None, int], Callable[[], object]]  # readies the networks' work for some frames

# Times are seconds.
START = 4.0  # to start a GPU and build the networks in PyTorch
PYTHON = 0.0005  # of a frame outside the networks, which only processes can share out
LANE_START = 0.04  # to fork the process for one of several videos
FEWEST_FRAMES = 500  # that could repay the start, so that short jobs are spared the rehearsal too
CORES_FOR_A_VIDEO = 2  # that the CPU's route keeps busy
CPU_FRAMES = 20  # of a rehearsal
DEVICE_FRAMES = 100


class DeviceChoice:
    """The CPU has every job until the time that the accelerator could have saved would have paid for its start.

    From then on each job goes to whichever is quicker, by a rehearsal of the networks on both.
    """

    def __init__(self, accelerator: torch.device) -> None:
        self.accelerator = accelerator
        self.frames = 0  # in the jobs so far
        self.seconds: dict[torch.device | None, float] = {}  # in the networks for a frame; None is the CPU's route

    def for_job(self, rehearsal: Rehearsal, frames: int, videos: int, cores: int) -> torch.device | None:
        """The device to batch on, if any."""
        self.frames += frames
        if self.frames < FEWEST_FRAMES:
            return None
        networks = partial(self._seconds, rehearsal)
        on_cpu = max(PYTHON, (PYTHON + networks(None)) / min(cores, CORES_FOR_A_VIDEO * videos))
        in_lanes = PYTHON / (min(cores, videos) if can_fork() else 1)
        forking = LANE_START * lanes_for(videos, cores) if videos > 1 and can_fork() else 0
        if self.accelerator not in self.seconds and self.frames * (on_cpu - in_lanes) < START:
            return None
        saving = frames * (on_cpu - in_lanes - networks(self.accelerator))
        return self.accelerator if saving > forking else None

    def _seconds(self, rehearsal: Rehearsal, device: torch.device | None) -> float:
        if device not in self.seconds:
            frames = DEVICE_FRAMES if device else CPU_FRAMES
            try:
                self.seconds[device] = _timed(rehearsal(device, frames)) / frames
            except RuntimeError as error:  # it is full, or lacks an operation
                if device is None:
                    raise
                cause = str(error).partition("\n")[0]
                warnings.warn(f"{device} cannot run this model, so the CPU does ({cause})", stacklevel=2)
                self.seconds[device] = torch.inf
        return self.seconds[device]


def _timed(work: Callable[[], object]) -> float:
    """Of a second run, since the first prepares the networks."""
    with one_torch_thread():
        work()
        start = time.perf_counter()
        work()
        return time.perf_counter() - start
