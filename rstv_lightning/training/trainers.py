"""Lightning's Trainer, as a run's settings ask, with checkpoints to resume from."""

import logging
import os
import pickle
import warnings
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer
from pytorch_lightning.callbacks import TQDMProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import TorchCheckpointIO
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from pytorch_lightning.strategies import DDPStrategy, SingleDeviceStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import written_whole
from rstv_lightning.runtime.ranks import on_first_rank, world_size
from rstv_lightning.training.stage import Stage

OURS = ("callbacks", "logger", "plugins", "enable_checkpointing", "use_distributed_sampler")


class _StageBar(TQDMProgressBar):
    def on_train_epoch_start(self, trainer: Trainer, *args: Any) -> None:
        super().on_train_epoch_start(trainer, *args)
        stage = trainer.lightning_module.stage
        self.train_progress_bar.set_description(f"{stage} {trainer.current_epoch + 1}/{trainer.max_epochs}")

    def get_metrics(self, trainer: Trainer, *args: Any) -> dict[str, Any]:
        return {name.partition("/")[2]: value for name, value in trainer.progress_bar_metrics.items()}


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own stages the file in the system's temporary folder, and may then overwrite in place."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        data = BytesIO()  # torch would report a full disk as a RuntimeError
        torch.save(checkpoint, data)
        with written_whole(Path(path)) as partial:
            partial.write_bytes(data.getbuffer())


class _EachEpoch(Callback):
    """Only an epoch's end is saved, because Lightning cannot resume a loader in the middle."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)


def make_trainer(
    arguments: Mapping[str, Any], epochs: int = 1, logger: Logger | None = None, checkpoint: Path | None = None
) -> Trainer:
    """`arguments` are the user's, and win over a stage's own number of epochs."""
    for name in ("pytorch_lightning", "pytorch_lightning.utilities.rank_zero", "lightning_fabric.utilities.rank_zero"):
        logging.getLogger(name).setLevel(logging.WARNING)
    given = {name: value for name, value in arguments.items() if value not in (None, "auto")}
    if taken := [name for name in OURS if name in given]:
        raise InputError(f"trainer: {taken[0]} is set by each stage, and cannot be changed")
    callbacks: list[Callback] = [_StageBar(refresh_rate=20)] if given.get("enable_progress_bar", True) else []
    ours: dict[str, Any] = {
        "max_epochs": epochs,
        "logger": logger or False,
        "callbacks": callbacks + ([_EachEpoch(checkpoint)] if checkpoint else []),
        "plugins": [_WholeCheckpoints(), _environment()],
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
        "num_sanity_val_steps": 0,
    }
    try:
        trainer = Trainer(**ours | given)
    except (TypeError, ValueError, RuntimeError, MisconfigurationException) as error:
        raise InputError(f"trainer: {error}") from None
    strategy = trainer.strategy
    if not isinstance(strategy, SingleDeviceStrategy | DDPStrategy) or getattr(
        strategy.launcher, "_start_method", None
    ):
        raise InputError(f"trainer: strategy {given.get('strategy')} is not supported; leave it out, or use ddp")
    return trainer


def _environment() -> LightningEnvironment | SLURMEnvironment | TorchElasticEnvironment:
    """SLURM starts the ranks only if it has several tasks. Requeueing is the launcher's business."""
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment()
    if "SLURM_PROCID" in os.environ and int(os.environ.get("SLURM_NTASKS", "1")) > 1:
        return SLURMEnvironment(auto_requeue=False)
    return LightningEnvironment()


def fast_precision(device: torch.device, on_cpu: bool) -> str:
    """bfloat16 where the hardware has it; elsewhere it is emulated, and slow. On a CPU only large networks gain."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        abilities = torch.cpu.get_capabilities() if on_cpu and device.type == "cpu" else {}
        native = any(abilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return "bf16-mixed" if native else "32-true"


def fit(
    stage: Stage, data: LightningDataModule, arguments: Mapping[str, Any], logger: Logger | None, checkpoints: Path
) -> None:
    """Train a stage from its checkpoint, if it has one. All ranks end with the first one's batch statistics."""
    checkpoint = checkpoints / f"{stage.stage}.ckpt"
    resumed = checkpoint if on_first_rank(lambda: _is_readable(checkpoint)) else None
    with warnings.catch_warnings():
        # Batches are a few small reads, and the work is done after the transfer.
        warnings.filterwarnings("ignore", ".*does not have many workers")
        warnings.filterwarnings("ignore", ".*smaller than the logging interval")
        warnings.filterwarnings("ignore", ".*Total length of .* across ranks is zero")  # too little data to validate
        warnings.filterwarnings("ignore", ".*in eval mode at the start of training")  # frozen layers
        warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's own use of a deprecated torch class
        warnings.filterwarnings("ignore", ".*Grad strides do not match")  # 1x1 kernels, whose layout is ambiguous
        trainer = make_trainer(arguments, stage.schedule.epochs, logger, checkpoint)
        # At every step Lightning would ask the first rank about SIGTERM, and make the GPU wait for the answer.
        trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
        try:
            trainer.fit(stage, datamodule=data, ckpt_path=resumed, weights_only=True)
        except SIGTERMException:
            raise SystemExit(143) from None  # Lightning would exit with 0
    if world_size() > 1:
        stage.load_state_dict(on_first_rank(lambda: {name: x.cpu() for name, x in stage.state_dict().items()}))
    stage.eval()


def _is_readable(checkpoint: Path) -> bool:
    """A stage whose checkpoint is damaged starts again, and ends the same."""
    try:
        torch.load(checkpoint, map_location="meta", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        return False
    return True
