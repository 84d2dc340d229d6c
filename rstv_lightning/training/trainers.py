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
from pytorch_lightning import LightningDataModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import TorchCheckpointIO
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from pytorch_lightning.strategies import DDPStrategy, SingleDeviceStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import written_whole
from rstv_lightning.runtime.heartbeat import doing
from rstv_lightning.runtime.ranks import on_first_rank, world_size
from rstv_lightning.training.callbacks import EachEpoch, StageBar, user_callbacks
from rstv_lightning.training.data.batches import RandomBatches
from rstv_lightning.training.stage import Stage
from rstv_lightning.training.stopping import OwnSigterm

OURS = ("logger", "plugins", "enable_checkpointing", "use_distributed_sampler")


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own stages the file in the system's temporary folder, and may then overwrite in place."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        data = BytesIO()  # torch would report a full disk as a RuntimeError
        torch.save(checkpoint, data)
        with written_whole(Path(path)) as partial:
            partial.write_bytes(data.getbuffer())


def make_trainer(
    arguments: Mapping[str, Any],
    stage: Stage | None = None,
    logger: Logger | None = None,
    checkpoint: Path | None = None,
) -> Trainer:
    """`arguments` are the user's, and win over a stage's own number of epochs."""
    for name in ("pytorch_lightning", "pytorch_lightning.utilities.rank_zero", "lightning_fabric.utilities.rank_zero"):
        logging.getLogger(name).setLevel(logging.WARNING)
    given = {name: value for name, value in arguments.items() if value not in (None, "auto")}
    if taken := [name for name in OURS if name in given]:
        raise InputError(f"trainer: {taken[0]} is set by each stage, and cannot be changed")
    callbacks = user_callbacks(given.pop("callbacks", None), stage.stage if stage else None)
    if given.get("enable_progress_bar", True) and not any(isinstance(own, ProgressBar) for own in callbacks):
        callbacks.append(StageBar(refresh_rate=20))
    callbacks.append(OwnSigterm())
    if checkpoint:
        callbacks.append(EachEpoch(checkpoint))
    ours: dict[str, Any] = {
        "max_epochs": stage.schedule.epochs if stage else 1,
        "logger": logger or False,
        "callbacks": callbacks,
        "plugins": [_WholeCheckpoints(), _environment()],
        "default_root_dir": checkpoint and checkpoint.with_suffix(""),
        "enable_model_summary": False,
        "use_distributed_sampler": False,
        "num_sanity_val_steps": 0,
    }
    try:
        trainer = Trainer(**ours | given)
    except (TypeError, ValueError, RuntimeError, MisconfigurationException) as error:
        raise InputError(f"trainer: {error}") from None
    strategy = str(given.get("strategy"))
    copies_the_process = any(word in strategy for word in ("spawn", "fork", "notebook"))
    if copies_the_process or not isinstance(trainer.strategy, SingleDeviceStrategy | DDPStrategy):
        raise InputError(f"trainer: strategy {strategy} is not supported; leave it out, or use ddp")
    for own in trainer.checkpoint_callbacks:
        if isinstance(own, ModelCheckpoint) and own.dirpath is None:
            own.dirpath = trainer.default_root_dir  # and not under the logger's name, which may be anywhere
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


def chosen_precision(arguments: Mapping[str, Any], device: torch.device, gains_on_cpu: bool) -> str:
    """The user's, or else the fastest."""
    asked = arguments.get("precision") or "auto"
    return fast_precision(device, gains_on_cpu) if asked == "auto" else asked


def fit(
    stage: Stage, data: LightningDataModule, arguments: Mapping[str, Any], logger: Logger | None, checkpoints: Path
) -> None:
    """Train a stage from its checkpoint, if it has one. All ranks end with the first one's batch statistics."""
    checkpoint = checkpoints / f"{stage.stage}.ckpt"
    resumed = checkpoint if on_first_rank(lambda: _is_readable(checkpoint)) else None
    if isinstance(data, RandomBatches):
        data.prepare_data()
    with warnings.catch_warnings(), doing(f"Training the {stage.stage} network"):
        warnings.filterwarnings("ignore", ".*smaller than the logging interval")
        warnings.filterwarnings("ignore", ".*Total length of .* across ranks is zero")  # too little data to validate
        warnings.filterwarnings("ignore", ".*in eval mode at the start of training")  # frozen layers
        warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's own use of a deprecated torch class
        warnings.filterwarnings("ignore", ".*Grad strides do not match")  # 1x1 kernels, whose layout is ambiguous
        trainer = make_trainer(arguments, stage, logger, checkpoint)
        try:
            trainer.fit(stage, datamodule=data, ckpt_path=resumed, weights_only=True)
        except (RuntimeError, MisconfigurationException) as error:
            monitors = [getattr(own, "monitor", None) for own in trainer.callbacks]  # type: ignore[attr-defined]
            for missing in (name for name in monitors if name and name in str(error)):
                known = ", ".join(trainer.callback_metrics)
                raise InputError(f"trainer.callbacks: monitor={missing} is not logged; use one of {known}") from None
            raise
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
