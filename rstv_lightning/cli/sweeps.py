"""What surrounds Hydra's jobs: guarding folders, remembering a sweep so that it can be resumed, and summing it up."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, read_write
from pydantic import TypeAdapter, ValidationError

from rstv_lightning.cli.launch import outside_ranks, resuming_command
from rstv_lightning.config import DataChoice, validate
from rstv_lightning.errors import InputError, short_errors
from rstv_lightning.io.files import require_unused, write_text
from rstv_lightning.io.run_folder import METRICS
from rstv_lightning.reports.pooled import FOLD, pool
from rstv_lightning.reports.published import beside_published
from rstv_lightning.reports.sweep import Job, summarise
from rstv_lightning.spec import FrameRate, Window

ORDER = "sweep.json"  # the command that began the sweep
MEMBER = "job.json"  # in each job's folder: its number and overrides
RESUMING = "RSTV_RESUMED_SWEEP"


class RunFolders(Callback):
    """Stops Hydra before it writes into an earlier run or a dataset, and ends a sweep with its summary."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        with short_errors():
            require_unused(Path(str(config.hydra.run.dir)), "hydra.run.dir")

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(str(config.hydra.sweep.dir)).absolute()
        with short_errors():
            _sweep_own_actions(config)
            _sweep_subjects(config)
            if os.environ.get(RESUMING) == str(folder):
                return
            require_unused(folder, "hydra.sweep.dir")
            params = [f"{key}={value}" for key, value in (config.hydra.sweeper.get("params") or {}).items()]
            overrides = OverridesParser.create().parse_overrides([*params, *config.hydra.overrides.task])
            last = {override.get_key_element().lstrip("+"): override for override in overrides}
            swept = {key: override for key, override in last.items() if override.is_sweep_override()}
            windows = _numbers(swept.get("window"), Window)
            # A window that is not swept may still differ, as that of hog2d does.
            lengths = {"window": max(windows, default=config.get("window"))}
            lengths["frame_rate"] = min(_numbers(swept.get("frame_rate"), FrameRate), default=None)
            keys = [key for key in last if key in swept or key in (config.hydra.sweeper.get("params") or ())]
            command = {"command": _command(config), "folder": str(Path.cwd()), "words": sys.argv[1:]}
            order = command | {"keys": keys, "windows": windows}
            write_text(folder / ORDER, json.dumps(order | {"validation": lengths}, indent=2))

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        if outside_ranks()[0]:
            return
        folder = Path(str(config.hydra.sweep.dir)).absolute()
        keys = json.loads((folder / ORDER).read_text(encoding="utf-8"))["keys"]
        jobs = {}
        for path in folder.rglob(MEMBER):
            number, overrides = json.loads(path.read_text(encoding="utf-8"))
            values = {key.lstrip("+"): value for key, _, value in (word.partition("=") for word in overrides)}
            settings = {key: values[key].strip("'") for key in keys}
            jobs[int(number)] = Job(path.parent.relative_to(folder).as_posix(), settings, finished(path.parent).metrics)
        ordered = [jobs[number] for number in sorted(jobs)]
        with short_errors():
            print(f"\n{summarise(folder, ordered)}")
            if FOLD in keys:
                print(f"\n{pool(folder, ordered)}")
            if config.get("published"):
                write_text(folder / "table.txt", table := beside_published(ordered, _plain(config.published)))
                print(f"\n{table}")
        if not all(job.metrics for job in ordered):
            resuming = resuming_command(_command(config), folder)
            remedy = f"; mend the cause, then run: {resuming}" if "resume" in config else ""
            raise SystemExit(f"error: some jobs failed{remedy}")


def _command(config: DictConfig) -> str:
    return str(config.hydra.job.config_name).replace("config", "train")


def _plain(node: DictConfig) -> Any:
    return OmegaConf.to_container(node, resolve=True)


def _numbers(override: Override | None, kind: Any) -> list[Any]:
    """The swept values that are of this type. A wrong one fails its own job, and no other."""
    values = override.sweep_iterator() if override and override.is_discrete_sweep() else ()
    numbers = []
    for value in values:
        with suppress(ValidationError):
            numbers.append(TypeAdapter(kind).validate_python(value))
    return numbers


def _sweep_subjects(config: DictConfig) -> None:
    """`cross_validation=subjects` leaves out each of the data's subjects."""
    params = config.hydra.sweeper.get("params") or {}
    if params.get(FOLD) != "each":
        return
    from rstv_lightning.datasets.sources import list_subjects
    from rstv_lightning.io.cache.entries import Cache

    _require_root(config)
    chosen = validate(DataChoice, {"data": _plain(config.data), "cache_dir": config.cache_dir})
    subjects = list_subjects(chosen.data, Cache(chosen.cache_dir))
    if len(subjects) < 2 or "" in subjects:
        raise InputError("cross_validation=subjects needs two or more subjects; fill the column subject of every clip")
    with read_write(config):
        params[FOLD] = ",".join(map(_quoted, subjects))


def _require_root(config: DictConfig) -> None:
    if OmegaConf.is_missing(config.data, "root"):
        raise InputError("data.root is needed; add data.root=DIR")


def _sweep_own_actions(config: DictConfig) -> None:
    """The paper's experiments name Human3.6M's actions. On other data they go through its own."""
    params = config.hydra.sweeper.get("params") or {}
    if "data.actions" not in params or not config.get("published") or config.data.name not in ("folder", "synthetic"):
        return
    from rstv_lightning.datasets.folder.clip_list import read_clip_list
    from rstv_lightning.datasets.synthetic.animation import ACTIONS
    from rstv_lightning.datasets.takes import Problems

    actions = list(ACTIONS)
    if config.data.name == "folder":
        _require_root(config)
        rows = read_clip_list(Path(str(config.data.root)).expanduser() / "clips.csv", Problems())
        trained, scored = ({row.action for row in rows if (row.split == "train") == side} for side in (True, False))
        actions = sorted((trained & scored if scored else trained) - {""})
    with read_write(config):
        params["data.actions"] = ",".join(map(_quoted, actions)) or "null"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "\\'").replace("${", "\\${") + "'"


def enrol(out: Path, number: str, overrides: list[str]) -> None:
    if (out / MEMBER).exists() and json.loads((out / MEMBER).read_text(encoding="utf-8"))[0] != number:
        raise SystemExit(f"error: two jobs were given {out}; set hydra.sweep.subdir to something that differs")
    write_text(out / MEMBER, json.dumps([number, overrides]))


def finished(out: Path) -> Job:
    return Job(out.name, {}, json.loads((out / METRICS).read_text()) if (out / METRICS).exists() else None)


def windows_in(sweep: Path | None) -> list[int]:
    return json.loads((sweep / ORDER).read_text(encoding="utf-8"))["windows"] if sweep else []


def shared_validation(sweep: Path, own: dict[str, Any], window: int) -> dict[str, Any]:
    """The `validation` settings under which all jobs of a sweep hold out the same frames."""
    order = json.loads((sweep / ORDER).read_text(encoding="utf-8"))
    if "validation" not in order:  # it began before there was a choice, and its other jobs have that split
        return {"hold_out": "clip_ends"}
    shared = order["validation"]
    if not isinstance(shared["window"], int) or shared["window"] < window:  # such as one that `init` brings
        shared["window"] = window
    return own | {key: value for key, value in shared.items() if own.get(key) is None}


def resumed_command(folder: Path, others: list[str]) -> tuple[str, list[str]]:
    """The sweep's own command again, from where it was given. Only the launcher may change."""
    if wrong := [word for word in others if not word.lstrip("+").startswith(("hydra/launcher=", "hydra.launcher."))]:
        raise InputError(f"resume=DIR continues a sweep with its own settings; leave out {' '.join(wrong)}")
    order = json.loads((folder / ORDER).read_text(encoding="utf-8"))
    if Path(order["folder"]).is_dir():
        os.chdir(order["folder"])
    os.environ[RESUMING] = str(folder)
    words = with_overrides(order["words"], *others, f"hydra.sweep.dir={_quoted(str(folder))}")
    return order.get("command", "train"), words


def with_overrides(words: list[str], *more: str) -> list[str]:
    """Hydra takes overrides only as one unbroken list, and the last one for a key wins."""
    end = max((index + 1 for index, word in enumerate(words) if "=" in word and word[0] != "-"), default=len(words))
    return [*words[:end], *more, *words[end:]]
