"""What each stage of a run is given."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from pytorch_lightning.loggers import Logger
from torch import nn

from rstv_lightning.config import FINE_TUNING_RATE, Schedule, TrainConfig
from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.io.cache.entries import Cache, Entry
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.io.files import write_text
from rstv_lightning.model import PoseModel
from rstv_lightning.runtime.heartbeat import doing
from rstv_lightning.runtime.ranks import on_first_rank, shared_map
from rstv_lightning.runtime.seeds import derive_seed
from rstv_lightning.training.callbacks import user_callbacks
from rstv_lightning.training.data.rectified_clips import RectifiedClip, Splits
from rstv_lightning.training.stage import Stage
from rstv_lightning.training.trainers import chosen_precision, fit


@dataclass(frozen=True)
class Context:
    model: PoseModel
    config: TrainConfig
    dataset: Dataset
    boxes: LabelBoxes
    cache: Cache
    logger: Logger | None  # only the first rank has one
    device: torch.device
    earlier: PoseModel | None  # the model that `init` names
    checkpoints: Path

    @cached_property
    def clips(self) -> Splits:
        """The training and validation clips, cut around their true boxes."""
        return {split: self.rectify(split) for split in ("train", "val")}

    def rectify(self, split: str) -> list[RectifiedClip]:
        stride = self.config.data.stride if split == "train" else 1
        rectify = partial(RectifiedClip.of, boxes=self.boxes, model=self.model, cache=self.cache, stride=stride)
        parts = [part for clip in self.dataset.split(split) for part in clip.between_pauses()]
        labelled = [part for part in parts if part.in_view(self.dataset.skeleton.root).any()]
        code_of(RectifiedClip)  # once, and not in each process
        return shared_map(rectify, labelled, f"Rectifying {split}", fork=True)

    def training_data(self) -> Any:
        """All that the training clips' crops and labels are made from, for a key that needs none of them cut."""
        clips = [(clip.identity(), clip.times, clip.joints, vars(clip.camera)) for clip in self.dataset.split("train")]
        return clips, list(self.dataset.skeleton.joints.items()), self.boxes.bone_lengths, self.boxes.span

    def seed(self, stage: str) -> int:
        """So that a stage runs alike whether those before it were trained or came from the cache."""
        return derive_seed(self.config.seed, stage)

    def precision(self, gains_on_cpu: bool = False) -> str:
        return chosen_precision(self.config.trainer, self.device, gains_on_cpu)

    def fit(self, stage: Stage, data: LightningDataModule, precision: str | None = None) -> None:
        """Train a stage under the run's Trainer settings, logger and checkpoints."""
        arguments = self.config.trainer | {"precision": precision or self.precision()}
        stage.compiling = self.config.compile
        fit(stage, data, arguments, self.logger, self.checkpoints)

    def train_once(self, kind: str, part: nn.Module, train: Callable[[], None], *inputs: Any) -> None:
        """Train a part, unless the cache has the result of the same code, data, settings and starting weights.

        The first rank holds the entry's lock throughout, so other jobs wait for this one.
        """
        trainer = {name: value for name, value in self.config.trainer.items() if name != "enable_progress_bar"}
        settings = trainer, self.device.type, self.config.compile, self.config.seed, self.model.skeleton.opposite
        makers = train, part, *user_callbacks(trainer.get("callbacks"))
        key = on_first_rank(lambda: fingerprint(code_of(*makers), inputs, part.state_dict(), settings))
        with ExitStack() as held:

            def find() -> Entry | None:
                held.enter_context(self.cache.lock(kind, key))
                return self.cache.find(kind, key)

            with doing(f"Waiting for another job that trains the same {kind}"):
                entry = on_first_rank(find)
            if entry:
                part.load_state_dict({name: weight[0] for name, weight in entry.read_all().items()})
                return
            shareable = on_first_rank(lambda: self._begun_under(kind, key))
            train()
            if shareable:
                weights = {name: weight[None] for name, weight in part.state_dict().items()}
                on_first_rank(lambda: self.cache.store(kind, key, [weights]))

    def _begun_under(self, kind: str, key: str) -> bool:
        """False if the run resumes from checkpoints that other code may have made, which no other run must get."""
        record = self.checkpoints / f"{kind}.key"
        if not record.exists():
            write_text(record, key)
        return record.read_text() == key


def paced(schedule: Schedule, fine_tuning: bool) -> Schedule:
    rate = schedule.learning_rate * (FINE_TUNING_RATE if fine_tuning else 1)
    return schedule.model_copy(update={"learning_rate": rate})
