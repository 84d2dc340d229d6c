"""The stages that train a model's parts, in order: tracker, encoder if it has one, and regressor."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import torch
from pytorch_lightning.loggers import Logger
from torch import nn

from rstv_lightning.config import (
    DNConfig,
    EncoderConfig,
    KDEConfig,
    KRRConfig,
    Schedule,
    TemporalConfig,
    TrackerConfig,
    TrainConfig,
)
from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.features.backbones import TimmBackbone
from rstv_lightning.features.cnn import Encoder
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.io.cache.entries import Cache, Entry, fingerprint
from rstv_lightning.motion.shift_cnn import ShiftCNN
from rstv_lightning.motion.tracker import Tracker
from rstv_lightning.regressors.dn import DN
from rstv_lightning.regressors.krr import KRR
from rstv_lightning.regressors.temporal import TemporalNetwork
from rstv_lightning.runtime.ranks import on_first_rank, shared_map
from rstv_lightning.runtime.seeds import derive_seed
from rstv_lightning.training.data.batches import RandomBatches
from rstv_lightning.training.data.crops import CropDataModule
from rstv_lightning.training.data.estimates import EstimateDataModule
from rstv_lightning.training.data.patches import PatchDataModule, cache_regions
from rstv_lightning.training.data.rectified_clips import Run, spread_poses
from rstv_lightning.training.data.volumes import VolumeDataModule, cached_sources
from rstv_lightning.training.fine_tuning import same_joints
from rstv_lightning.training.stage import DNModule, EncoderModule, ShiftModule, Stage, TemporalModule
from rstv_lightning.training.stages.kernels import fit_kernels
from rstv_lightning.training.trainers import fast_precision, fit

FINE_TUNING_RATE = 0.3  # of each learning rate, for weights that come from an earlier model

Runs = dict[str, list[Run]]


@dataclass(frozen=True)
class Stages:
    model: PoseEstimator
    config: TrainConfig
    dataset: Dataset
    boxes: LabelBoxes
    cache: Cache
    logger: Logger | None  # only the first rank has one
    device: torch.device
    earlier: PoseEstimator | None  # the model that `init` names
    checkpoints: Path

    def train(self) -> None:
        model, config = self.model, self.config
        if model.tracker and isinstance(config.motion, TrackerConfig):
            self.tracker(model.tracker, config.motion)
        runs = {split: self.runs(split) for split in ("train", "val")}
        if isinstance(config.features, EncoderConfig):
            self.encoder(cast(Encoder, model.features), config.features, runs)
        self.regressor(runs)

    def regressor(self, runs: Runs) -> None:
        model, config = self.model.eval().to(self.device), self.config
        if isinstance(config.regressor, DNConfig):
            self.dn(cast(DN, model.regressor), config.regressor, runs)
        elif isinstance(config.regressor, TemporalConfig):
            self.temporal(cast(TemporalNetwork, model.regressor), config.regressor, runs)
        else:
            self.kernels(cast(KRR, model.regressor), config.regressor, runs)

    def tracker(self, tracker: Tracker, config: TrackerConfig) -> None:
        """The fine network, then the coarse one, which starts from it unless it has been trained before."""
        regions = cache_regions(self.dataset, self.boxes, config, self.cache)
        tuning = self.earlier is not None and self.earlier.tracker is not None

        def train() -> None:
            for name in ("fine", "coarse"):
                network = cast(ShiftCNN, tracker.networks[name])
                if not tuning:
                    network.load_state_dict(tracker.networks["fine"].state_dict())
                data = PatchDataModule(name, regions, self.model.skeleton, config, self.seed(name))
                self._fit(ShiftModule(name, network, _paced(data.schedule, tuning)), data)

        sources = [entry.key for entry in regions["train"]]
        self._train_once("trackers", tracker, train, sources, config.model_dump(exclude={"name", "skip_coarse"}))

    def runs(self, split: str) -> list[Run]:
        clips, stride = self.dataset.split(split), self.config.data.stride if split == "train" else 1
        return shared_map(lambda c: Run.of(c, self.boxes, self.model, self.cache, stride), clips, f"Rectifying {split}")

    def encoder(self, encoder: Encoder, config: EncoderConfig, runs: Runs) -> None:
        # On a CPU, depthwise convolutions are so slow to train in bfloat16 that they outweigh the others' gain.
        dense = all(layer.groups == 1 for layer in encoder.modules() if isinstance(layer, nn.Conv2d))
        precision = self._precision(on_cpu=dense) if config.precision == "auto" else config.precision

        def train() -> None:
            schedule = _paced(config.schedule, self.earlier is not None)
            module = EncoderModule(encoder, schedule, config.pretrained, self.model.crop_span)
            with cast(TimmBackbone, encoder.backbone).tuning() if module.pretrained else nullcontext():
                self._fit(module, CropDataModule(runs, self.model, config, self.seed("encoder")), precision)

        sources = [(run.regions.key, run.labels.key, run.labelled) for run in runs["train"]]
        self._train_once("encoders", encoder, train, sources, config.model_dump(exclude={"both_ways"}), precision)

    def dn(self, network: DN, config: DNConfig, runs: Runs) -> None:
        earlier = self.earlier
        tuning = earlier is not None and isinstance(earlier.regressor, DN) and same_joints(earlier, self.model)
        if not tuning:
            network.standardise(spread_poses(runs["train"], 50000).to(self.device))
        seed, schedule = self.seed("regressor"), _paced(config.schedule, tuning)
        data = VolumeDataModule(runs, self.model, self.config.volumes, schedule, self.cache, seed)
        self._fit(DNModule(network, schedule, self.model.skeleton, config.loss == "squared"), data)

    def temporal(self, network: TemporalNetwork, config: TemporalConfig, runs: Runs) -> None:
        data = EstimateDataModule(runs, self.model, self.config.volumes, config, self.cache, self.seed("regressor"))
        # It is tiny, and its velocities need every digit.
        self._fit(TemporalModule(network, config.schedule, self.model.skeleton, config.velocity), data, "32-true")

    def kernels(self, network: KRR, config: KRRConfig | KDEConfig, runs: Runs) -> None:
        sources = cached_sources(runs, self.model, self.config.volumes, self.cache, self.seed("regressor"))
        chosen = fit_kernels(network, self.model, sources, config)
        if self.logger:
            print("Chosen on validation:", ", ".join(f"{name} {value:.4g}" for name, value in chosen.items()))
            self.logger.log_metrics({f"regressor/{name}": value for name, value in chosen.items()}, 0)

    def _fit(self, stage: Stage, data: RandomBatches, precision: str | None = None) -> None:
        arguments = self.config.trainer | {"precision": precision or self._precision(on_cpu=False)}
        fit(stage, data, arguments, self.logger, self.checkpoints)

    def _precision(self, on_cpu: bool) -> Any:
        asked = self.config.trainer.get("precision") or "auto"
        return fast_precision(self.device, on_cpu) if asked == "auto" else asked

    def seed(self, stage: str) -> int:
        """So that a stage runs alike whether those before it were trained or came from the cache."""
        return derive_seed(self.config.seed, stage)

    def _train_once(self, kind: str, part: nn.Module, train: Callable[[], None], *inputs: Any) -> None:
        """Train a part, unless the cache has the result of the same data, settings and starting weights.

        The first rank holds the entry's lock throughout, so other jobs wait for this one.
        """
        trainer = {name: value for name, value in self.config.trainer.items() if name != "enable_progress_bar"}
        shared = part.state_dict(), trainer, self.device.type, self.config.seed, self.model.skeleton.opposite
        with ExitStack() as held:
            key = on_first_rank(lambda: fingerprint(inputs, shared))

            def find() -> Entry | None:
                held.enter_context(self.cache.lock(kind, key))
                return self.cache.find(kind, key)

            if (entry := on_first_rank(find)) is None:
                train()
                weights = {name: weight[None] for name, weight in part.state_dict().items()}
                entry = on_first_rank(lambda: self.cache.store(kind, key, [weights]))
        part.load_state_dict({name: weight[0] for name, weight in entry.read_all().items()})


def _paced(schedule: Schedule, fine_tuning: bool) -> Schedule:
    return schedule.model_copy(
        update={"learning_rate": schedule.learning_rate * (FINE_TUNING_RATE if fine_tuning else 1)}
    )
