"""`rstv evaluate`: score a saved model on a dataset."""

from pathlib import Path

from rstv_lightning.config import Data, EvaluateConfig, Filters, read_run_config
from rstv_lightning.datasets.sources import load_dataset
from rstv_lightning.errors import InputError
from rstv_lightning.evaluation.protocol import Scoring
from rstv_lightning.evaluation.results import write_metrics, write_report
from rstv_lightning.evaluation.shared_joints import matches_text, on_skeleton
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.model_folder import names_ready_model
from rstv_lightning.io.run_folder import RUN_CONFIG
from rstv_lightning.tracking.detection import AUTO


def evaluate(config: EvaluateConfig, out: Path) -> None:
    model = PoseEstimator.load(config.model, config.device)
    if config.motion == "cnn" or config.detector:
        model.detector(config.detector or AUTO)  # refuses a model without a tracker, and an unknown detector
    data = config.data if isinstance(config.data, Data) else _training_data(config)
    original = load_dataset(data, Cache(config.cache_dir))
    dataset = original
    if config.joints or list(original.skeleton.joints.items()) != model.spec.joints:
        dataset = on_skeleton(original, model.skeleton, config.joints)
        print(matches_text(dataset, original.skeleton))
    if not dataset.split(config.split):
        raise InputError(f"the data has no {config.split} clips; check its splits and the filters, or set split")
    scoring = Scoring(model, dataset, config, label_boxes=config.motion == "labels")
    evaluation = scoring.evaluate(config.split, out)
    write_report(scoring, evaluation, evaluation.metrics, out)
    write_metrics(evaluation.metrics, out)


def _training_data(config: EvaluateConfig) -> Data:
    """The data of the run that the model lies in, under any new filters. A model itself records no paths."""
    for folder in () if names_ready_model(config.model) else (config.model, config.model.parent):
        if (folder / RUN_CONFIG).is_file():
            run = read_run_config(folder)
            data = run.test_data if run.test_data and config.split == "test" else run.data
            return data.model_copy(update=config.data.model_dump(include=set(Filters.model_fields), exclude_none=True))
    raise InputError(f"{config.model} is not in a run's folder; add data=synthetic, or data=folder data.root=DIR")
