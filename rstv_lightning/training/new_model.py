"""A model before training: its starting weights, and all that it needs to know of the training data."""

from collections import Counter
from statistics import median

import torch

from rstv_lightning.config import TrackerConfig, TrainConfig
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.errors import InputError
from rstv_lightning.evaluation.subjects import mean_pose, share_of_people
from rstv_lightning.geometry.body_size import levels, measure_stance
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.inference.ready_estimator import ReadyEstimator
from rstv_lightning.io.units import axis_vector
from rstv_lightning.io.video import frame_rate
from rstv_lightning.registry import FEATURES, REGRESSORS, resolve
from rstv_lightning.runtime.ranks import on_first_rank
from rstv_lightning.runtime.seeds import derive_seed
from rstv_lightning.spec import MappingSpec, ModelSpec, TrackerSpec
from rstv_lightning.training.fine_tuning import start_from

STANCE_FRAMES = 100000
CONFIRMED = 0.95  # with a smaller share, confirming its boxes would cost a model too many frames


def new_model(
    config: TrainConfig, dataset: Dataset, boxes: LabelBoxes, earlier: PoseEstimator | None = None
) -> PoseEstimator:
    if config.features.name == "ready" or (earlier and earlier.spec.is_ready):
        return _from_ready(config, dataset, boxes, earlier)
    spec = _spec(config, dataset, boxes)
    torch.manual_seed(derive_seed(config.seed, "weights"))
    model = PoseEstimator(spec)
    if earlier:
        start_from(earlier, model)
    else:
        model.features.initialise(config.features)
    model.mean_pose.copy_(mean_pose(dataset))
    if model.tracker:
        of_people = on_first_rank(lambda: share_of_people(dataset, boxes) >= CONFIRMED)
        model.spec = spec.model_copy(update={"of_people": of_people})
    return model


def _from_ready(
    config: TrainConfig, dataset: Dataset, boxes: LabelBoxes, earlier: PoseEstimator | None
) -> ReadyEstimator:
    """The earlier model's networks and sizes, with the data's skeleton."""
    if not isinstance(earlier, ReadyEstimator) or config.features.name != "ready":
        raise InputError("init and features must both be of a ready model, or neither; leave features out")
    if not dataset.metric:
        raise InputError("a ready model needs labels in a known unit, and a camera with a lens; leave init out")
    own = {
        "joints": list(dataset.skeleton.joints.items()),
        "mirror": dataset.skeleton.mirror,
        "bone_lengths": boxes.bone_lengths.tolist(),
        "calibration_units": dataset.calibration_units,
        "up": dataset.up,
        "pose_files": dataset.pose_files,
        "regressor": MappingSpec.taken_from(config.regressor).model_dump(),
    }
    model = ReadyEstimator(ModelSpec.model_validate(earlier.spec.model_dump() | own))
    model.features.networks = dict(earlier.features.networks)
    model.mean_pose.copy_(mean_pose(dataset))
    return model


def _spec(config: TrainConfig, dataset: Dataset, boxes: LabelBoxes) -> ModelSpec:
    clips = dataset.split("train")
    skeleton = dataset.skeleton
    up = axis_vector(dataset.up, "up")
    stride = 1 + sum(map(len, clips)) // STANCE_FRAMES
    stance = measure_stance(
        torch.cat([levels(clip.joints[::stride], clip.camera, up) for clip in clips]),
        torch.cat([torch.full((len(clip),), boxes.stature(clip))[::stride] for clip in clips]),
    )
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
        pose_files=dataset.pose_files,
        virtual_camera=config.volumes.virtual_camera,
        flip_averaging=config.volumes.flips and bool(skeleton.mirror),
        motion=TrackerSpec.taken_from(config.motion) if isinstance(config.motion, TrackerConfig) else None,
        features=resolve(FEATURES[config.features.name].spec).taken_from(config.features),
        regressor=resolve(REGRESSORS[config.regressor.name].spec).taken_from(config.regressor),
        height=stance.height if stance and stance.height > 0 else None,
        foot_level=stance.foot_level if stance and config.regressor.uses_floor else None,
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
