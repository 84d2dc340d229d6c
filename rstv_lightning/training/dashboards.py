"""One logger run for a whole job, also when it is resumed. Nothing leaves the machine unless `logger.mode=online`."""

import csv
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pytorch_lightning.loggers import Logger, TensorBoardLogger, WandbLogger

from rstv_lightning.config import RunConfig, WandbConfig
from rstv_lightning.errors import InputError
from rstv_lightning.io.files import write_text
from rstv_lightning.io.run_folder import CHECKPOINTS, MODEL, OVERLAY, SAMPLES
from rstv_lightning.io.tables import write_table
from rstv_lightning.reports.page import Findings
from rstv_lightning.reports.tables import Rows, action_rows, joint_rows, markdown


class _CSVLogger(Logger):
    """Lightning's own deletes the curves of a run that is resumed."""

    name = "csv"
    version = ""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[dict[str, Any]] = list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """They are in `config.yaml`."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.rows.append({"step": step, **metrics})
        if not any(name.endswith("train_loss") for name in metrics):
            self.finalize("running")

    def finalize(self, status: str) -> None:
        names = list(dict.fromkeys(name for row in self.rows for name in row))
        write_table(self.path, [names, *([row.get(name) for name in names] for row in self.rows)])


@contextmanager
def open_logger(config: RunConfig, out: Path, sweep: Path | None) -> Iterator[Logger]:
    with ExitStack() as stack:
        if isinstance(config.logger, WandbConfig):
            logger: Logger = WandbLogger(experiment=stack.enter_context(_wandb_run(config, config.logger, out, sweep)))
        elif config.logger.name == "tensorboard":
            logger = TensorBoardLogger(out, name="tensorboard", version="", default_hp_metric=False)
            logger.experiment.add_text("config", f"```\n{config.model_dump_json(indent=2)}\n```")
        else:
            logger = _CSVLogger(out / "logs" / "metrics.csv")
        yield logger
        logger.finalize("success")


def _wandb_run(config: RunConfig, settings: WandbConfig, out: Path, sweep: Path | None) -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    identity = out / CHECKPOINTS / "wandb_id"
    online = settings.mode == "online"
    if not identity.exists():
        write_text(identity, uuid.uuid4().hex[:12])
    try:
        if online and not wandb.login(prompt=False, verify=False):
            raise InputError("logger.mode=online needs an account; run `wandb login` first, or set WANDB_API_KEY")
        return wandb.init(
            dir=out,
            id=identity.read_text(),
            resume="allow" if online else None,
            name=f"{out.parent.name}/{out.name}",
            group=f"{sweep.parent.name}/{sweep.name}" if sweep else None,
            mode=settings.mode,
            project=settings.project,
            config=config.model_dump(mode="json"),
            settings=wandb.Settings(console="off", silent=not online),
        )
    except wandb.Error as error:
        raise InputError(f"logger: {error}") from None


def publish(logger: Logger, metrics: dict[str, Any], findings: Findings, out: Path) -> None:
    """A finished run's figures, tables and pictures, as far as the logger can hold them."""
    split = metrics["protocol"]["split"]
    for figures in filter(None, (metrics["validation"], metrics)):
        prefix = figures["protocol"]["split"]
        logger.log_metrics({f"{prefix}/{name}": x for name, x in figures.items() if isinstance(x, int | float)}, 0)
    tables = {f"{split}/per_action": action_rows(metrics), f"{split}/per_joint": joint_rows(metrics)}
    if isinstance(logger, WandbLogger):
        _publish_wandb(logger.experiment, split, tables, findings, out)
    elif isinstance(logger, TensorBoardLogger):
        for name, rows in tables.items():
            logger.experiment.add_text(name, markdown(rows))
        for name, stills in (("best", findings.best), ("worst", findings.worst)):
            for step, still in enumerate(stills):
                logger.experiment.add_image(
                    f"{split}/{name}_frames", np.asarray(still.picture), step, dataformats="HWC"
                )


def _publish_wandb(run: Any, split: str, tables: dict[str, Rows], findings: Findings, out: Path) -> None:
    import wandb

    media: dict[str, Any] = {name: wandb.Table(columns=rows[0], data=rows[1:]) for name, rows in tables.items()}
    if (out / OVERLAY).exists():
        media[f"{split}/overlay"] = wandb.Video(str(out / OVERLAY), format="mp4")
    if clouds := [wandb.Object3D(still.cloud) for still in findings.best + findings.worst if len(still.cloud)]:
        media[f"{split}/skeletons"] = clouds
    run.log(media)
    _log_model(run, out)


def publish_pretraining(logger: Logger, figures: Mapping[str, Mapping[str, float]], out: Path) -> None:
    """Each network's final figures, and the picture of its answers."""
    logger.log_metrics({f"val/{network}_{name}": x for network, own in figures.items() for name, x in own.items()}, 0)
    if isinstance(logger, WandbLogger):
        logger.log_image("val/samples", [str(out / SAMPLES)])
        _log_model(logger.experiment, out)
    elif isinstance(logger, TensorBoardLogger):
        logger.experiment.add_image("val/samples", np.asarray(Image.open(out / SAMPLES)), dataformats="HWC")


def _log_model(run: Any, out: Path) -> None:
    import wandb

    artifact = wandb.Artifact(f"model-{run.id}", "model")
    artifact.add_dir(str(out / MODEL), policy="immutable", skip_cache=True)  # so that no second copy is staged
    run.log_artifact(artifact)
