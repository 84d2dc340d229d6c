"""`rstv evaluate`: score a saved model on a dataset."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rstv_lightning.config import BASELINE_FRAMES, Data, EvaluateConfig, Filters, TrainConfig, read_run_config
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.sources import load_dataset, with_splits_of
from rstv_lightning.datasets.splits.hold_out import Lengths, hold_out
from rstv_lightning.datasets.takes import plain
from rstv_lightning.errors import InputError
from rstv_lightning.evaluation.protocol import Scoring
from rstv_lightning.evaluation.results import score, with_context, write_metrics, write_report
from rstv_lightning.evaluation.shared_joints import matches_text, on_skeleton
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.model_folder import names_ready_model
from rstv_lightning.io.run_folder import RUN_CONFIG
from rstv_lightning.tracking.finding.detection import AUTO


def evaluate(config: EvaluateConfig, out: Path) -> None:
    model = PoseEstimator.load(config.model, config.device)
    if config.motion == "cnn" or config.detector:
        model.detector(config.detector or AUTO)  # refuses a model without a tracker, and an unknown detector
    run = _run_of(config.model)
    original = _data(config, run, model.spec.window)
    if names_ready_model(config.model):  # it trained on none of these clips, so no figure of it is optimistic
        original = replace(original, hold_out=None)
    dataset = original
    if config.joints or list(original.skeleton.joints.items()) != model.spec.joints:
        dataset = on_skeleton(original, model.skeleton, config.joints)
        print(matches_text(dataset, original.skeleton))
    if not dataset.split(config.split):
        raise InputError(f"the data has no {config.split} clips; check its splits and the filters, or set split")
    scoring = Scoring(model, dataset, config, label_boxes=config.motion == "labels")
    evaluation = score(scoring, config.split, out)
    metrics = with_context(scoring, evaluation, Cache(config.cache_dir), _baseline_frames(config, run))
    write_report(scoring, evaluation, metrics, out)
    write_metrics(metrics, out)


def _baseline_frames(config: EvaluateConfig, run: TrainConfig | None) -> int:
    if config.baseline_frames is not None:
        return config.baseline_frames
    if names_ready_model(config.model):
        return 0
    return run.baseline_frames if run else BASELINE_FRAMES


def _run_of(model: Path) -> TrainConfig | None:
    """The settings of the training run that the model lies in. A model itself records no paths."""
    folders = () if names_ready_model(model) else (model, model.parent)
    runs = (read_run_config(folder) for folder in folders if (folder / RUN_CONFIG).is_file())
    return next((run for run in runs if isinstance(run, TrainConfig)), None)


def _data(config: EvaluateConfig, run: TrainConfig | None, window: int) -> Dataset:
    """Where a run made the split itself, it is made again in the same way, and only then filtered."""
    cache = Cache(config.cache_dir)
    held_out = config.split in ("train", "val")
    given = config.data if isinstance(config.data, Data) else None
    own_data = run and (given is None or _place(given) == _place(run.data))
    if run and own_data and (held_out or (config.split == "test" and run.leave_out is not None)):
        dataset = with_splits_of(run, load_dataset(run.data, cache))
        return replace(dataset, clips=[clip for clip in dataset.clips if _passes(clip, config.data)])
    if given:
        dataset = load_dataset(given, cache)
        if run and held_out:
            return with_splits_of(run.model_copy(update={"leave_out": None}), dataset)
        return hold_out(dataset, Lengths.for_window(window)) if held_out else dataset
    if run is None:
        raise InputError(
            f"{config.model} was not trained on clips here; add data=synthetic, or data=folder data.root=DIR"
        )
    data = run.test_data if run.test_data and config.split == "test" else run.data
    filters = config.data.model_dump(include=set(Filters.model_fields), exclude_none=True)
    return load_dataset(data.model_copy(update=filters), cache)


def _place(data: Data) -> dict[str, Any]:
    """Which data it is, whatever is chosen from it."""
    return data.model_dump(exclude={*Filters.model_fields, "stride", "ignore"})


def _passes(clip: Clip, filters: Filters) -> bool:
    pairs = (clip.subject, filters.subjects), (clip.action, filters.actions), (clip.camera_name, filters.cameras)
    return all(wanted is None or plain(name) in map(plain, wanted) for name, wanted in pairs)
