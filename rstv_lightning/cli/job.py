"""One job's process, outside Hydra. Its one argument is those of `main`, as JSON."""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from rstv_lightning.cli.main import imported
from rstv_lightning.config import EvaluateConfig, PretrainConfig, RunConfig, TrainConfig
from rstv_lightning.errors import exit_on_sigterm, short_errors
from rstv_lightning.runtime.heartbeat import heartbeat

GRACE = 10.0  # seconds in which a job that must stop may close its files
POLL = 0.2  # seconds
RUNS: dict[str, tuple[str, type[RunConfig]]] = {
    "train": ("rstv_lightning.training.job", TrainConfig),
    "pretrain": ("rstv_lightning.training.pretraining.job", PretrainConfig),
}


def _stop_with_parent() -> None:
    """The parent holds standard input open. However it ends, even by `kill -9`, no rank of the job trains on."""
    _wait_for_end_of_input()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE)
    os._exit(128 + signal.SIGTERM)


def _wait_for_end_of_input() -> None:
    if sys.platform == "win32":
        # While a read is pending on standard input, loading numpy's or SciPy's libraries waits for it to end.
        import _winapi
        import msvcrt

        with suppress(OSError):  # the pipe is broken
            while True:
                _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))
                time.sleep(POLL)
    else:
        os.read(0, 1)


def main(command: str, out: str, settings: str, sweep: str | None, number: str) -> None:
    exit_on_sigterm()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    with short_errors():
        if command in RUNS:
            module, kind = RUNS[command]
            with heartbeat("Loading PyTorch and Lightning"):
                run = getattr(imported(module), command)
            run(kind.model_validate_json(settings), Path(out), Path(sweep) if sweep else None, number)
        else:
            evaluate = imported("rstv_lightning.evaluation.saved_model").evaluate
            evaluate(EvaluateConfig.model_validate_json(settings), Path(out))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
