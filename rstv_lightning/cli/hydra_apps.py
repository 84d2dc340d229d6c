"""`rstv train` and `rstv evaluate`. Hydra composes the settings, and a fresh process does each job.

Lightning starts other ranks by running its own script again, which inside Hydra would repeat a whole sweep. A
process for each job also gives it its own logger run, and returns all its memory.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from rstv_lightning.config import EvaluateConfig, TrainConfig, validate
from rstv_lightning.errors import InputError, short_errors
from rstv_lightning.io.files import refuse_inside_dataset
from rstv_lightning.io.model_folder import read_spec
from rstv_lightning.spec import Settings

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a clone keeps it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

# Unasked, glibc hands each large tensor back to the kernel, and faulting it in again slows a CPU step by a fifth.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


class ProtectFolders(Callback):
    """Stops Hydra before it writes into an earlier run or a dataset."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        _require_unused(Path(str(config.hydra.run.dir)), "hydra.run.dir")

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        _require_unused(Path(str(config.hydra.sweep.dir)), "hydra.sweep.dir")


def _require_unused(folder: Path, option: str) -> None:
    with short_errors():
        refuse_inside_dataset(folder, option)
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} is not empty, and nothing is overwritten; set {option} to a new folder")


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def train(settings: DictConfig) -> None:
    if settings.init is not None:
        with short_errors():
            settings = _shaped_like(Path(str(settings.init)).expanduser())
    _launch("train", TrainConfig, settings)


@hydra.main(config_path=str(CONF), config_name="evaluate", version_base="1.3")
def evaluate(settings: DictConfig) -> None:
    _launch("evaluate", EvaluateConfig, settings)


def _shaped_like(model: Path) -> DictConfig:
    """The job's settings again, with an earlier model's architecture as the defaults."""
    spec = read_spec(model)[0]
    overrides = [f"features={spec.features.name}", f"window={spec.window}"]
    overrides.append(f"volumes.virtual_camera={spec.virtual_camera}")
    own = [*HydraConfig.get().overrides.task]
    chosen = hydra.compose("config", [overrides[0], *own])
    for group in ("motion", "features", "regressor"):
        part = getattr(spec, group)
        if part and chosen[group].name == part.name:
            overrides += [f"{group}.{key}={json.dumps(value)}" for key, value in part.arguments().items()]
    return hydra.compose("config", overrides + own)


def _launch(command: str, kind: type[Settings], settings: DictConfig) -> None:
    out = Path(HydraConfig.get().runtime.output_dir)
    try:
        with short_errors():
            _require_unused(out, "hydra.sweep.subdir")
            config = validate(kind, _resolved(settings))
            code = _run([sys.executable, "-m", "rstv_lightning.cli.job", command, str(out), config.model_dump_json()])
    finally:
        with suppress(OSError):
            out.rmdir()  # only if the job was refused before it wrote anything
    if code:
        raise SystemExit(code if code > 0 else 128 - code)


def _resolved(settings: DictConfig) -> Any:
    try:
        return OmegaConf.to_container(settings, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is needed; add {error.full_key}=DIR") from None
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def _run(arguments: list[str]) -> int:
    """Run a job to its end. A request to stop this process stops the job."""
    with subprocess.Popen(arguments, env=ALLOCATOR | os.environ) as job:
        previous = signal.signal(signal.SIGTERM, lambda *_: job.terminate())
        try:
            return job.wait()
        except KeyboardInterrupt:
            job.terminate()
            job.wait()
            raise
        finally:
            signal.signal(signal.SIGTERM, previous)
