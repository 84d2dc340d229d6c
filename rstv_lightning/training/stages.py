"""One training run, from clips to a saved and scored model."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any, cast

import torch
import yaml
from pytorch_lightning.loggers import Logger

from rstv_lightning.cache import Cache, Chunk, fingerprint
from rstv_lightning.config import TrackerConfig, TrainConfig
from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import load_dataset
from rstv_lightning.errors import InputError
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.evaluation.protocol import evaluate_clips
from rstv_lightning.evaluation.saved_model import RUN_CONFIG, report
from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.io.video import frame_rate
from rstv_lightning.motion.shift_cnn import ShiftCNN
from rstv_lightning.motion.tracker import Tracker
from rstv_lightning.parallel import parallel_map
from rstv_lightning.seeds import derive_seed
from rstv_lightning.spec import DNSpec, ModelSpec, TrackerSpec
from rstv_lightning.training.modules import DNModule, ShiftModule
from rstv_lightning.training.patches import PatchDataModule, cache_regions
from rstv_lightning.training.runs import Run
from rstv_lightning.training.trainers import fit, make_trainer, open_logger
from rstv_lightning.training.volumes import VolumeDataModule


def train(config: TrainConfig, out: Path) -> None:
    """Check all that can be checked, train each stage, then write `model/` and `metrics.json` into `out`."""
    HOG3D(**config.features.arguments()).grids(config.window)
    device = make_trainer(config.trainer).strategy.root_device
    cache = Cache(config.cache_dir)
    dataset = load_dataset(config.data, cache)
    if not dataset.split("train") or not (dataset.split("test") or dataset.split("val")):
        raise InputError("the data needs train clips, and test or val clips; check clips.csv and the data filters")
    boxes = LabelBoxes.fit(dataset.skeleton, dataset.split("train"))
    model = new_model(config, dataset, boxes)

    with (out / RUN_CONFIG).open("x", encoding="utf-8") as file:  # which also claims the folder
        yaml.safe_dump(config.model_dump(mode="json"), file, sort_keys=False)
    print(f"Run: {out}\nCache: {cache.root}", flush=True)
    with open_logger(config, out) as logger:
        if model.tracker and isinstance(config.motion, TrackerConfig):
            train_tracker(model.tracker, config.motion, config, dataset, boxes, cache, logger)
        train_regressor(model.to(device), config, dataset, boxes, cache, logger)
        model.save(out / "model")
        metrics = score(PoseEstimator.load(out / "model", device), dataset, config.seed, out)
        split = metrics["protocol"]["split"]
        logger.log_metrics({f"{split}/{name}": x for name, x in metrics.items() if isinstance(x, int | float)})
    report(metrics, out)
    print(f"Model: {out / 'model'}")


def new_model(config: TrainConfig, dataset: Dataset, boxes: LabelBoxes) -> PoseEstimator:
    """An untrained model, with all that it needs to know of the training data."""
    clips, skeleton = dataset.split("train"), dataset.skeleton
    rates = Counter(rate for clip in clips if (rate := frame_rate(clip.times.numpy())))
    if not rates:
        raise InputError("every training clip is a single frame; windows need video")
    rate = config.frame_rate or rates.most_common(1)[0][0]
    longest = max(round(float(clip.times[-1] - clip.times[0]) * rate) + 1 for clip in clips)
    if config.window > longest:
        raise InputError(f"window {config.window} is longer than every training clip; the longest has {longest} frames")
    spec = ModelSpec(
        joints=list(skeleton.joints.items()),
        mirror=skeleton.mirror,
        bone_lengths=boxes.bone_lengths.tolist(),
        span=boxes.span,
        window=config.window,
        frame_rate=rate,
        relative_focal=median(clip.camera.relative_focal for clip in clips),
        calibration_units=dataset.calibration_units,
        up=dataset.up,
        virtual_camera=config.volumes.virtual_camera,
        flip_averaging=config.volumes.flips and bool(skeleton.mirror),
        motion=TrackerSpec.taken_from(config.motion) if isinstance(config.motion, TrackerConfig) else None,
        features=config.features,
        regressor=DNSpec.taken_from(config.regressor),
    )
    torch.manual_seed(derive_seed(config.seed, "weights"))
    model = PoseEstimator(spec)
    model.mean_pose.copy_(torch.cat([skeleton.relative(clip.joints) for clip in clips]).nanmean(0))
    return model


def train_tracker(
    tracker: Tracker,
    motion: TrackerConfig,
    config: TrainConfig,
    dataset: Dataset,
    boxes: LabelBoxes,
    cache: Cache,
    logger: Logger,
) -> None:
    """Train the fine network, then the coarse one starting from it; or take both from the cache."""
    regions = cache_regions(dataset, boxes, motion, cache)

    def build() -> Iterator[Chunk]:
        for name in ("fine", "coarse"):
            network = cast(ShiftCNN, tracker.networks[name])
            network.load_state_dict(tracker.networks["fine"].state_dict())
            data = PatchDataModule(name, regions, dataset.skeleton, motion, derive_seed(config.seed, name))
            fit(ShiftModule(name, network, data.schedule), data, config.trainer, logger)
        yield {name: weight[None] for name, weight in tracker.state_dict().items()}

    sources = [entry.key for entry in regions["train"]]
    settings = motion.model_dump(exclude={"skip_coarse"}), config.trainer, config.seed, dataset.skeleton.opposite
    weights = cache.entry("trackers", fingerprint(sources, settings), build).read_all()
    tracker.load_state_dict({name: weight[0] for name, weight in weights.items()})


def train_regressor(
    model: PoseEstimator, config: TrainConfig, dataset: Dataset, boxes: LabelBoxes, cache: Cache, logger: Logger
) -> None:
    runs = {
        split: parallel_map(lambda clip: Run.of(clip, boxes, model, cache), dataset.split(split), f"Rectifying {split}")
        for split in ("train", "val")
    }
    model.regressor.standardise(torch.cat([run.poses for run in runs["train"]]).to(model.mean_pose.device))
    schedule, seed = config.regressor.schedule, derive_seed(config.seed, "regressor")
    data = VolumeDataModule(runs, model, config.volumes, schedule, cache, seed)
    torch.manual_seed(seed)
    fit(
        DNModule(model.regressor, schedule, model.skeleton, config.regressor.loss == "squared"),
        data,
        config.trainer,
        logger,
    )


def score(model: PoseEstimator, dataset: Dataset, seed: int, out: Path) -> dict[str, Any]:
    """The test figures, with those for choosing settings under `validation`. Without test clips, the latter."""
    validation = evaluate_clips(model, dataset, "val", seed) if dataset.split("val") else None
    if validation and not dataset.split("test"):
        return validation | {"validation": validation}
    return evaluate_clips(model, dataset, "test", seed, out=out / "predictions") | {"validation": validation}
