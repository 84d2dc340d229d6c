"""Lightning callbacks: ours, and those that a user names under `trainer.callbacks`."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, TQDMProgressBar

from rstv_lightning.errors import InputError

TARGET = "_target_"  # Hydra's key for the class to build
STAGES = ("fine", "coarse", "encoder", "regressor", "heads", "layers", "large", "small", "detector")


class StageBar(TQDMProgressBar):
    def on_train_epoch_start(self, trainer: Trainer, *args: Any) -> None:
        super().on_train_epoch_start(trainer, *args)
        stage = trainer.lightning_module.stage
        self.train_progress_bar.set_description(f"{stage} {trainer.current_epoch + 1}/{trainer.max_epochs}")

    def get_metrics(self, trainer: Trainer, *args: Any) -> dict[str, Any]:
        return {name.rpartition("/")[2]: value for name, value in trainer.progress_bar_metrics.items()}


class EachEpoch(Checkpoint):
    """Only an epoch's end is saved, because Lightning cannot resume a loader in the middle.

    Lightning calls a `Checkpoint` after all other callbacks, so a stage that one of them has stopped stays stopped.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["stopped"] = trainer.should_stop

    def on_load_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        trainer.should_stop = checkpoint.get("stopped", False)


def user_callbacks(settings: Any, stage: str | None = None) -> list[Callback]:
    """Fresh ones for a stage, from one callback's settings, a list of them or a mapping of names to them.

    One that monitors a figure of another stage, such as `regressor/val_mpjpe`, is left out.
    """
    if isinstance(settings, Mapping) and TARGET not in settings:
        settings = list(settings.values())
    callbacks = []
    for own in filter(None, settings if isinstance(settings, list) else [settings]):
        callback = _built(own)
        if not isinstance(callback, Callback):
            example = "pytorch_lightning.callbacks.EarlyStopping"
            raise InputError(f"trainer.callbacks: {own} needs a {TARGET} that is a Callback, such as {example}")
        watched = str(getattr(callback, "monitor", "")).partition("/")[0]
        if stage in (None, watched) or watched not in STAGES:
            callbacks.append(callback)
    return callbacks


def _built(value: Any) -> Any:
    """As `hydra.utils.instantiate` would, which a job's process is without."""
    if isinstance(value, list):
        return [_built(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    arguments = {name: _built(item) for name, item in value.items() if name != TARGET}
    if TARGET not in value:
        return arguments
    try:
        return resolve_name(str(value[TARGET]))(**arguments)
    except Exception as error:  # the user's class may raise anything
        raise InputError(f"trainer.callbacks: {value[TARGET]} cannot be built: {error}") from None
