"""The stages that train a model's parts, in order: tracker, encoder if it has one, and regressor."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import torch
from pytorch_lightning.loggers import Logger
from torch import nn

from rstv_lightning.cache import Cache, Chunk, fingerprint
from rstv_lightning.config import DNConfig, EncoderConfig, Schedule, TemporalConfig, TrackerConfig, TrainConfig
from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.features.cnn import Encoder
from rstv_lightning.motion.shift_cnn import ShiftCNN
from rstv_lightning.motion.tracker import Tracker
from rstv_lightning.parallel import parallel_map
from rstv_lightning.regressors.dn import DN
from rstv_lightning.regressors.temporal import TemporalNetwork
from rstv_lightning.seeds import derive_seed
from rstv_lightning.training.crops import CropDataModule
from rstv_lightning.training.estimates import EstimateDataModule
from rstv_lightning.training.modules import DNModule, EncoderModule, ShiftModule, TemporalModule
from rstv_lightning.training.patches import PatchDataModule, cache_regions
from rstv_lightning.training.runs import Run
from rstv_lightning.training.trainers import fast_precision, fit
from rstv_lightning.training.volumes import VolumeDataModule

FINE_TUNING_RATE = 0.3  # of each learning rate, for weights that come from an earlier model

Runs = dict[str, list[Run]]


@dataclass(frozen=True)
class Stages:
    model: PoseEstimator
    config: TrainConfig
    dataset: Dataset
    boxes: LabelBoxes
    cache: Cache
    logger: Logger
    device: torch.device
    earlier: PoseEstimator | None  # the model that `init` names

    def train(self) -> None:
        model, config = self.model, self.config
        if model.tracker and isinstance(config.motion, TrackerConfig):
            self.tracker(model.tracker, config.motion)
        runs = {split: self.runs(split) for split in ("train", "val")}
        if isinstance(config.features, EncoderConfig):
            self.encoder(cast(Encoder, model.features), config.features, runs)
        model.eval().to(self.device)
        if isinstance(config.regressor, DNConfig):
            self.dn(cast(DN, model.regressor), config.regressor, runs)
        else:
            self.temporal(cast(TemporalNetwork, model.regressor), config.regressor, runs)

    def tracker(self, tracker: Tracker, config: TrackerConfig) -> None:
        """The fine network, then the coarse one, which starts from it unless it has been trained before."""
        regions = cache_regions(self.dataset, self.boxes, config, self.cache)
        tuning = self.earlier is not None and self.earlier.tracker is not None

        def train() -> None:
            for name in ("fine", "coarse"):
                network = cast(ShiftCNN, tracker.networks[name])
                if not tuning:
                    network.load_state_dict(tracker.networks["fine"].state_dict())
                data = PatchDataModule(name, regions, self.model.skeleton, config, self._seed(name))
                fit(ShiftModule(name, network, _paced(data.schedule, tuning)), data, self.config.trainer, self.logger)

        sources = [entry.key for entry in regions["train"]]
        self._train_once("trackers", tracker, train, sources, config.model_dump(exclude={"skip_coarse"}))

    def runs(self, split: str) -> list[Run]:
        clips = self.dataset.split(split)
        return parallel_map(lambda clip: Run.of(clip, self.boxes, self.model, self.cache), clips, f"Rectifying {split}")

    def encoder(self, encoder: Encoder, config: EncoderConfig, runs: Runs) -> None:
        precision = fast_precision(self.device) if config.precision == "auto" else config.precision

        def train() -> None:
            schedule = _paced(config.schedule, self.earlier is not None)
            module = EncoderModule(encoder, schedule, config.pretrained, self.model.crop_span)
            data = CropDataModule(runs, self.model, config, self._seed("encoder"))
            fit(module, data, self.config.trainer | {"precision": precision}, self.logger)

        sources = [(run.regions.key, run.poses) for run in runs["train"]]
        self._train_once("encoders", encoder, train, sources, config.model_dump(exclude={"both_ways"}), precision)

    def dn(self, network: DN, config: DNConfig, runs: Runs) -> None:
        tuning = self.earlier is not None and self.earlier.spec.joints == self.model.spec.joints
        if not tuning:
            network.standardise(torch.cat([run.poses for run in runs["train"]]).to(self.device))
        seed, schedule = self._seed("regressor"), _paced(config.schedule, tuning)
        data = VolumeDataModule(runs, self.model, self.config.volumes, schedule, self.cache, seed)
        module = DNModule(network, schedule, self.model.skeleton, config.loss == "squared")
        fit(module, data, self.config.trainer, self.logger)

    def temporal(self, network: TemporalNetwork, config: TemporalConfig, runs: Runs) -> None:
        data = EstimateDataModule(runs, self.model, self.config.volumes, config, self.cache, self._seed("regressor"))
        module = TemporalModule(network, config.schedule, self.model.skeleton, config.velocity)
        fit(module, data, self.config.trainer, self.logger)

    def _seed(self, stage: str) -> int:
        """Seed a stage, so that it runs alike whether those before it were trained or came from the cache."""
        seed = derive_seed(self.config.seed, stage)
        torch.manual_seed(seed)
        return seed

    def _train_once(self, kind: str, part: nn.Module, train: Callable[[], None], *inputs: Any) -> None:
        """Train a part, unless the cache has the result of the same data, settings and starting weights."""

        def build() -> Iterator[Chunk]:
            train()
            yield {name: weight[None] for name, weight in part.state_dict().items()}

        shared = part.state_dict(), self.config.trainer, self.config.seed, self.model.skeleton.opposite
        weights = self.cache.entry(kind, fingerprint(inputs, shared), build).read_all()
        part.load_state_dict({name: weight[0] for name, weight in weights.items()})


def _paced(schedule: Schedule, fine_tuning: bool) -> Schedule:
    return schedule.model_copy(
        update={"learning_rate": schedule.learning_rate * (FINE_TUNING_RATE if fine_tuning else 1)}
    )
