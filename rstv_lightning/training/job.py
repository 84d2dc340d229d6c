"""One training run, from settings to a saved and scored model."""

from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

import torch
import yaml

from rstv_lightning.cache import Cache
from rstv_lightning.config import DNConfig, EncoderConfig, TemporalConfig, TrackerConfig, TrainConfig
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import load_dataset
from rstv_lightning.errors import InputError
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.evaluation.protocol import evaluate_clips
from rstv_lightning.evaluation.saved_model import RUN_CONFIG, report
from rstv_lightning.features.backbones import SMALL, TimmBackbone, architecture_of
from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.geometry.body_size import levels, measure_stance
from rstv_lightning.io.units import axis_vector
from rstv_lightning.io.video import frame_rate
from rstv_lightning.seeds import derive_seed
from rstv_lightning.spec import DNSpec, EncoderSpec, HOG3DSpec, ModelSpec, TemporalSpec, TrackerSpec
from rstv_lightning.training.fine_tuning import start_from
from rstv_lightning.training.stages import Stages
from rstv_lightning.training.trainers import make_trainer, open_logger


def train(config: TrainConfig, out: Path) -> None:
    """Check all that can be checked, train each stage, then write `model/` and `metrics.json` into `out`."""
    if isinstance(config.features, HOG3DSpec):
        HOG3D(**config.features.arguments()).grids(config.window)
    device = make_trainer(config.trainer).strategy.root_device
    earlier = PoseEstimator.load(config.init, "cpu") if config.init else None
    cache = Cache(config.cache_dir)
    dataset = load_dataset(config.data, cache)
    if not dataset.split("train") or not (dataset.split("test") or dataset.split("val")):
        raise InputError("the data needs train clips, and test or val clips; check clips.csv and the data filters")
    boxes = LabelBoxes.fit(dataset.skeleton, dataset.split("train"))
    model = new_model(config, dataset, boxes, earlier)

    with (out / RUN_CONFIG).open("x", encoding="utf-8") as file:  # which also claims the folder
        yaml.safe_dump(config.model_dump(mode="json"), file, sort_keys=False)
    print(f"Run: {out}\nCache: {cache.root}", flush=True)
    with open_logger(config, out) as logger:
        Stages(model, config, dataset, boxes, cache, logger, device, earlier).train()
        model.save(out / "model")
        metrics = score(PoseEstimator.load(out / "model", device), dataset, config.seed, out)
        split = metrics["protocol"]["split"]
        logger.log_metrics({f"{split}/{name}": x for name, x in metrics.items() if isinstance(x, int | float)})
    report(metrics, out)
    print(f"Model: {out / 'model'}")


def new_model(
    config: TrainConfig, dataset: Dataset, boxes: LabelBoxes, earlier: PoseEstimator | None = None
) -> PoseEstimator:
    """A model with its starting weights, and all that it needs to know of the training data."""
    spec, features = _spec(config, dataset, boxes), config.features
    torch.manual_seed(derive_seed(config.seed, "weights"))
    model = PoseEstimator(spec)
    if earlier:
        start_from(earlier, model)
    elif isinstance(features, EncoderConfig) and features.pretrained and features.backbone != SMALL:
        model.get_submodule("features.backbone").load_state_dict(TimmBackbone(features.backbone, True).state_dict())
    model.mean_pose.copy_(torch.cat([model.skeleton.relative(c.joints) for c in dataset.split("train")]).nanmean(0))
    return model


def _spec(config: TrainConfig, dataset: Dataset, boxes: LabelBoxes) -> ModelSpec:
    clips, skeleton, up = dataset.split("train"), dataset.skeleton, axis_vector(dataset.up, "up")
    stance = measure_stance(
        torch.cat([levels(clip.joints, clip.camera, up) for clip in clips]),
        torch.cat([torch.full((len(clip),), boxes.stature(clip)) for clip in clips]),
    )
    features: HOG3DSpec | EncoderSpec = config.features
    if isinstance(features, EncoderSpec):
        features = EncoderSpec.taken_from(features).model_copy(update={"backbone": architecture_of(features.backbone)})
    uses_floor = isinstance(config.regressor, TemporalConfig) and config.regressor.floor
    return ModelSpec(
        joints=list(skeleton.joints.items()),
        mirror=skeleton.mirror,
        bone_lengths=boxes.bone_lengths.tolist(),
        span=boxes.span,
        window=config.window,
        frame_rate=_frame_rate(config, clips),
        relative_focal=median(clip.camera.relative_focal for clip in clips),
        calibration_units=dataset.calibration_units,
        up=dataset.up,
        virtual_camera=config.volumes.virtual_camera,
        flip_averaging=config.volumes.flips and bool(skeleton.mirror),
        motion=TrackerSpec.taken_from(config.motion) if isinstance(config.motion, TrackerConfig) else None,
        features=features,
        regressor=(DNSpec if isinstance(config.regressor, DNConfig) else TemporalSpec).taken_from(config.regressor),
        height=stance.height if stance and stance.height > 0 else None,
        foot_level=stance.foot_level if stance and uses_floor else None,
    )


def _frame_rate(config: TrainConfig, clips: list[Clip]) -> float:
    rates = Counter(rate for clip in clips if (rate := frame_rate(clip.times.numpy())))
    if not rates:
        raise InputError("every training clip is a single frame; windows need video")
    rate = config.frame_rate or rates.most_common(1)[0][0]
    longest = max(round(float(clip.times[-1] - clip.times[0]) * rate) + 1 for clip in clips)
    if config.window > longest:
        raise InputError(f"window {config.window} is longer than every training clip; the longest has {longest} frames")
    return rate


def score(model: PoseEstimator, dataset: Dataset, seed: int, out: Path) -> dict[str, Any]:
    """The test figures, with those for choosing settings under `validation`. Without test clips, the latter."""
    validation = evaluate_clips(model, dataset, "val", seed) if dataset.split("val") else None
    if validation and not dataset.split("test"):
        return validation | {"validation": validation}
    return evaluate_clips(model, dataset, "test", seed, out=out / "predictions") | {"validation": validation}
