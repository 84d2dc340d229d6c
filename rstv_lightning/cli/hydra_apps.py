"""`rstv train`, `pretrain` and `evaluate`. Hydra composes the settings, and a fresh process does each job."""

import math
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig

from rstv_lightning.cli import sweeps
from rstv_lightning.cli.launch import REFUSED, outside_ranks, run_job
from rstv_lightning.cli.route import for_route, resolved, with_ready_parts
from rstv_lightning.config import (
    EvaluateConfig,
    PretrainConfig,
    TrainConfig,
    read_run_config,
    validate,
    write_run_config,
)
from rstv_lightning.errors import InputError, exit_on_sigterm, short_errors
from rstv_lightning.io.run_folder import CHECKPOINTS, METRICS, RUN_CONFIG
from rstv_lightning.registry import DATASETS, FEATURES, REGRESSORS

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a clone keeps it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


class AddedConfigs(SearchPathPlugin):
    """Lets Hydra find the configs of parts that other packages add."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        folders = [folder for registry in (DATASETS, FEATURES, REGRESSORS) for folder in registry.config_folders()]
        for folder in dict.fromkeys(folders):
            search_path.append(provider=folder.parent.name, path=f"file://{folder}")


def main(command: str) -> None:
    """With the overrides in `sys.argv`."""
    exit_on_sigterm()
    Plugins.instance().register(AddedConfigs)
    sys.argv[1:] = sorted(sys.argv[1:], key=lambda word: word not in ("-m", "--multirun"))  # Hydra refuses it midway
    with short_errors(), TemporaryDirectory() as scratch:
        resumed = [word for word in sys.argv[1:] if word.startswith("resume=") and word != "resume=null"]
        if resumed and command != "evaluate":
            folder = Path(resumed[-1].removeprefix("resume=").strip("'\"")).expanduser().absolute()
            others = [word for word in sys.argv[1:] if word not in (*resumed, "-m", "--multirun")]
            if not (folder / sweeps.ORDER).exists():
                raise SystemExit(_resume_run(folder, others))
            command, sys.argv[1:] = sweeps.resumed_command(folder, others)
        if command == "train":
            sys.argv[1:] = with_ready_parts(sys.argv[1:])
        if outside_ranks()[0]:  # only the first rank's folder counts
            sys.argv[1:] = sweeps.with_overrides(
                sys.argv[1:], f"hydra.run.dir='{scratch}'", f"hydra.sweep.dir='{scratch}'"
            )
        {"train": _train, "pretrain": _pretrain, "evaluate": _evaluate}[command]()


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def _train(settings: DictConfig) -> float:
    return _job("train", settings)


@hydra.main(config_path=str(CONF), config_name="pretrain", version_base="1.3")
def _pretrain(settings: DictConfig) -> float:
    return _job("pretrain", settings)


@hydra.main(config_path=str(CONF), config_name="evaluate", version_base="1.3")
def _evaluate(settings: DictConfig) -> float:
    return _job("evaluate", settings)


def _resume_run(folder: Path, others: list[str]) -> int:
    if others:
        raise InputError(f"resume=DIR continues a run with its own settings; leave out {' '.join(others)}")
    if not (folder / RUN_CONFIG).exists():
        raise InputError(f"resume: {folder} is not the folder of a run or sweep; name the one that training printed")
    if (folder / METRICS).exists():
        print(f"{folder} is already finished.")
        return 0
    sweep = next((parent for parent in folder.parents if (parent / sweeps.ORDER).exists()), None)
    config = read_run_config(folder)
    return run_job(config.command, config, folder, sweep)


def _job(command: str, settings: DictConfig) -> float:
    """The validation error, for a sweeper that optimises. In a sweep, a failed job must not stop the others."""
    hydra_config = HydraConfig.get()
    out = Path(hydra_config.runtime.output_dir)
    sweep = None
    if hydra_config.mode == RunMode.MULTIRUN:
        sweep = Path(hydra_config.sweep.dir).absolute()
    try:
        with short_errors():
            code = _start(command, settings, out, sweep)
    except SystemExit as stop:
        if stop.code != REFUSED:
            raise
        code = REFUSED
    finally:
        with suppress(OSError):
            out.rmdir()  # only if the job was refused before it wrote anything
    if code and not sweep:
        raise SystemExit(code)
    return sweeps.finished(out).error("validation") or math.inf


def _start(command: str, settings: DictConfig, out: Path, sweep: Path | None) -> int:
    """A job of a sweep that is resumed or requeued carries on from what its folder holds."""
    rank, together = outside_ranks()
    hydra_config = HydraConfig.get()
    number = str(hydra_config.job.num) if sweep else ""
    if sweep and rank == 0:
        sweeps.enrol(out, number, [*hydra_config.overrides.task])
    if (out / METRICS).exists() and not together:  # else the other ranks, which cannot know, would wait
        return 0
    if command == "evaluate":
        return run_job(command, validate(EvaluateConfig, resolved(settings)), out)
    if (out / RUN_CONFIG).exists():
        return run_job(command, read_run_config(out), out, sweep, number)
    config = _train_config(settings, sweep) if command == "train" else validate(PretrainConfig, resolved(settings))
    if rank == 0:
        write_run_config(out, config)
    code = run_job(command, config, out, sweep, number)
    if code == REFUSED and rank == 0 and not (out / CHECKPOINTS).exists():
        (out / RUN_CONFIG).unlink()
    return code


def _train_config(settings: DictConfig, sweep: Path | None) -> TrainConfig:
    values = resolved(for_route(settings))
    if values["trim"] == "half_window" and isinstance(values["window"], int):
        values["trim"] = max([values["window"], *sweeps.windows_in(sweep)]) // 2
    if sweep and isinstance(values["validation"], dict) and isinstance(values["window"], int):
        values["validation"] = sweeps.shared_validation(sweep, values["validation"], values["window"])
    return validate(TrainConfig, values)
