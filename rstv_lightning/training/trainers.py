"""Lightning's Trainer and logger, as a run's settings ask."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, Trainer
from pytorch_lightning.callbacks import TQDMProgressBar
from pytorch_lightning.loggers import CSVLogger, Logger, WandbLogger
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from rstv_lightning.config import TrainConfig, WandbConfig
from rstv_lightning.errors import InputError
from rstv_lightning.training.modules import Stage


class _StageBar(TQDMProgressBar):
    def on_train_epoch_start(self, trainer: Trainer, *args: Any) -> None:
        super().on_train_epoch_start(trainer, *args)
        stage = trainer.lightning_module.stage
        self.train_progress_bar.set_description(f"{stage} {trainer.current_epoch + 1}/{trainer.max_epochs}")

    def get_metrics(self, trainer: Trainer, *args: Any) -> dict[str, Any]:
        return {name.partition("/")[2]: value for name, value in trainer.progress_bar_metrics.items()}


def make_trainer(arguments: Mapping[str, Any], epochs: int = 1, logger: Logger | bool = False) -> Trainer:
    """`arguments` are the user's, and win over a stage's own number of epochs."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    for name in ("pytorch_lightning.utilities.rank_zero", "lightning_fabric.utilities.rank_zero"):
        logging.getLogger(name).setLevel(logging.WARNING)
    given = {name: value for name, value in arguments.items() if value is not None}
    ours: dict[str, Any] = {
        "max_epochs": epochs,
        "logger": logger,
        "callbacks": [_StageBar(refresh_rate=20)] if given.get("enable_progress_bar", True) else [],
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    try:
        trainer = Trainer(**ours | given)
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise InputError(f"trainer: {error}") from None
    if trainer.world_size > 1:
        raise InputError("trainer: training runs on one device; set trainer.devices=1 and trainer.num_nodes=1")
    return trainer


def fast_precision(device: torch.device) -> str:
    """bfloat16 where the hardware has it. Elsewhere it is emulated, and far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        abilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
        native = any(abilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return "bf16-mixed" if native else "32-true"


def fit(stage: Stage, data: LightningDataModule, arguments: Mapping[str, Any], logger: Logger) -> None:
    with warnings.catch_warnings():
        # Batches are a few memory-mapped reads, and the work is done after the transfer.
        warnings.filterwarnings("ignore", ".*does not have many workers")
        warnings.filterwarnings("ignore", ".*smaller than the logging interval")
        warnings.filterwarnings("ignore", ".*Total length of .* across ranks is zero")  # too little data to validate
        warnings.filterwarnings("ignore", ".*in eval mode at the start of training")  # frozen layers
        warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's own use of a deprecated torch class
        try:
            make_trainer(arguments, stage.schedule.epochs, logger).fit(stage, datamodule=data)
        except SIGTERMException:
            raise SystemExit(143) from None  # Lightning would exit with 0
    stage.eval()


@contextmanager
def open_logger(config: TrainConfig, out: Path) -> Iterator[Logger]:
    """One logger for all stages. Nothing leaves the machine unless `logger.mode=online`."""
    if not isinstance(config.logger, WandbConfig):
        logger = CSVLogger(out, name="logs", version="")
        yield logger
        logger.save()
        return
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    try:
        run = wandb.init(
            dir=out,
            mode=config.logger.mode,
            project=config.logger.project,
            config=config.model_dump(mode="json"),
            settings=wandb.Settings(console="off", silent=config.logger.mode != "online"),
        )
    except wandb.Error as error:
        raise InputError(f"logger: {error}") from None
    with run:
        yield WandbLogger(experiment=run)
