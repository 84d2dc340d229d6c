"""How any run begins: its ranks, its device's settings, and its folder, which one process at a time works in."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import torch
from filelock import FileLock, Timeout
from pytorch_lightning.loggers import Logger

from rstv_lightning.config import RunConfig
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.files import write_text
from rstv_lightning.io.run_folder import CHECKPOINTS, METRICS
from rstv_lightning.runtime.heartbeat import heartbeat
from rstv_lightning.runtime.ranks import on_first_rank, rank
from rstv_lightning.training.cluster import run_on_ranks
from rstv_lightning.training.dashboards import open_logger
from rstv_lightning.training.stopping import ended_by_sigterm

Config = TypeVar("Config", bound=RunConfig)

TUNED_FOR = "tuned_for"  # in the checkpoints' folder


def run_job(
    job: Callable[[Config, Path, Path | None, torch.device], None],
    config: Config,
    out: Path,
    sweep: Path | None,
    number: str,
) -> None:
    """Call `job` on every rank, with the settings for its kind of device, and the first rank's folder."""

    def work(device: torch.device) -> None:
        with heartbeat("Training", enabled=rank() == 0 and config.trainer.get("enable_progress_bar") is not False):
            folder = on_first_rank(lambda: out)  # under torchrun or SLURM, each rank was given one of its own
            gpu = on_first_rank(lambda: _tuned_for(config, folder, device)) == "gpu"
            job(config.for_device(gpu), folder, sweep, device)

    with ended_by_sigterm():
        run_on_ranks(work, config.trainer, f"job{number}")


def _tuned_for(config: RunConfig, out: Path, device: torch.device) -> str:
    """A run that is resumed on another kind of device keeps the schedules that it began with."""
    record = out / CHECKPOINTS / TUNED_FOR
    if record.exists():
        return record.read_text()
    if config.tuned_for != "auto":
        return config.tuned_for
    return "cpu" if device.type == "cpu" else "gpu"


def claim(out: Path, require_same_inputs: Callable[[], None], stack: ExitStack) -> bool:
    """Become the only process that works on the run, and say whether anything is left to do."""
    lock = FileLock(out / CHECKPOINTS / "lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        print(f"Waiting for the process that is still working on {out}", flush=True)
        lock.acquire()
    stack.callback(lock.release)
    require_same_inputs()
    return not (out / METRICS).exists()


def begin(config: RunConfig, out: Path, sweep: Path | None, cache: Cache, stack: ExitStack) -> Logger | None:
    """The run's logger, which only the first rank has."""
    if rank():
        return None
    write_text(out / CHECKPOINTS / TUNED_FOR, config.tuned_for)
    print(f"Run: {out}\nCache: {cache.root}", flush=True)
    return stack.enter_context(open_logger(config, out, sweep))
