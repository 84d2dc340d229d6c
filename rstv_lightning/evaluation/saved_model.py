"""`rstv evaluate`: score a saved model on a dataset."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from rstv_lightning.cache import Cache
from rstv_lightning.config import EvaluateConfig, Filters, FolderData, SyntheticData, TrainedData, validate
from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.sources import load_dataset
from rstv_lightning.errors import InputError
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.evaluation.protocol import evaluate_clips
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.files import read_text, written_whole
from rstv_lightning.reports.tables import action_table

RUN_CONFIG = "config.yaml"


def evaluate(config: EvaluateConfig, out: Path) -> None:
    model = PoseEstimator.load(config.model, config.device)
    if config.motion == "cnn":
        model.follow([0, 0, 1, 1])  # refuses a model without a tracker
    data = _training_data(config) if isinstance(config.data, TrainedData) else config.data
    dataset = _in_order_of(model.skeleton, load_dataset(data, Cache(config.cache_dir)))
    if not dataset.split(config.split):
        raise InputError(f"the data has no {config.split} clips; check clips.csv and the filters, or set split")
    metrics = evaluate_clips(model, dataset, config.split, config.seed, config.motion == "labels", out / "predictions")
    report(metrics, out)


def report(metrics: dict[str, Any], out: Path) -> None:
    with written_whole(out / "metrics.json") as partial:
        partial.write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n")
    print(f"\n{action_table(metrics)}\n\nFigures: {out / 'metrics.json'}")


def _training_data(config: EvaluateConfig) -> FolderData | SyntheticData:
    """The data of the run that the model lies in, under any new filters. A model itself records no paths."""
    kinds: dict[str, Any] = {"folder": FolderData, "synthetic": SyntheticData}
    for path in (config.model / RUN_CONFIG, config.model.parent / RUN_CONFIG):
        if path.is_file():
            try:
                data = yaml.safe_load(read_text(path, "run's config"))["data"]
                kind = kinds[data["name"]]
            except (yaml.YAMLError, KeyError, TypeError):
                continue  # some other program's file
            return validate(kind, data | config.data.model_dump(include=set(Filters.model_fields), exclude_none=True))
    raise InputError(f"{config.model} is not in its run's folder; add data=synthetic, or data=folder data.root=DIR")


def _in_order_of(skeleton: Skeleton, dataset: Dataset) -> Dataset:
    """The dataset with exactly the model's joints."""
    if absent := [name for name in skeleton.names if name not in dataset.skeleton.names]:
        raise InputError(f"the data's skeleton lacks the model's joints {', '.join(absent)}; add them to dataset.yaml")
    order = [dataset.skeleton.names.index(name) for name in skeleton.names]
    if order[skeleton.root] != dataset.skeleton.root:
        raise InputError(f"the model's root is '{skeleton.names[skeleton.root]}'; make it the root in dataset.yaml")
    clips = [replace(clip, joints=clip.joints[:, order]) for clip in dataset.clips]
    return replace(dataset, skeleton=skeleton, clips=clips)
