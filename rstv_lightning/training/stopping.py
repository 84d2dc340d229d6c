"""Ending a run on SIGTERM, wherever in its work the signal finds it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

STOPPED = 128 + signal.SIGTERM  # the exit status that a shell would give

_stopping = Event()


@contextmanager
def ended_by_sigterm() -> Iterator[None]:
    """The signal raises an exit in whatever is running. If a library turns that into an error, it is still an exit."""
    before = signal.signal(signal.SIGTERM, _stop)
    try:
        yield
    except Exception:
        _exit_if_stopping()
        raise
    finally:
        if not _stopping.is_set():
            signal.signal(signal.SIGTERM, before)


def _stop(number: int, frame: Any) -> None:
    """A second signal must not break into the closing of files. Most jobs get one from SLURM and one from `rstv`."""
    if not _stopping.is_set():
        _stopping.set()
        raise SystemExit(STOPPED)


def _exit_if_stopping() -> None:
    if _stopping.is_set():
        raise SystemExit(STOPPED) from None


class OwnSigterm(Callback):
    """Keeps the process's own handler, which each rank has.

    Lightning's would exit with 0. It also has the ranks ask each other at every step, which makes their GPUs wait.
    """

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
        trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]

    def on_train_batch_start(self, *args: Any) -> None:
        _exit_if_stopping()  # Python drops an exit that is raised in a destructor
