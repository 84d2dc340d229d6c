"""One training run, from settings to a saved and scored model. Every rank runs it, and the first writes the results."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch

from rstv_lightning.config import Schedule, TrackerConfig, TrainConfig
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import load_training_data
from rstv_lightning.errors import InputError
from rstv_lightning.evaluation.picture_check.check import check_against_pictures
from rstv_lightning.evaluation.protocol import Evaluation, Scoring
from rstv_lightning.evaluation.results import score, with_context, write_metrics, write_report
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.run_folder import CHECKPOINTS, MODEL
from rstv_lightning.model import extractor_class, regressor_class
from rstv_lightning.registry import FEATURES, REGRESSORS, resolve
from rstv_lightning.reports.tables import hold_out_note
from rstv_lightning.runtime.heartbeat import doing
from rstv_lightning.runtime.parallel import one_torch_thread
from rstv_lightning.runtime.ranks import on_first_rank, world_size
from rstv_lightning.training.context import Context
from rstv_lightning.training.dashboards import publish
from rstv_lightning.training.data_record import has_begun, require_same_data
from rstv_lightning.training.new_model import new_model
from rstv_lightning.training.runs import begin, claim, run_job
from rstv_lightning.training.stages.tracker import fit_tracker


def train(config: TrainConfig, out: Path, sweep: Path | None = None, number: str = "") -> None:
    """Do whatever the run in `out` has not done yet. `sweep` is the folder of its sweep, and `number` its place."""
    extractor_class(config.features.name).check(config.features, config.window)
    regressor_class(config.regressor.name)
    run_job(_train, config, out, sweep, number)


def _train(config: TrainConfig, out: Path, sweep: Path | None, device: torch.device) -> None:
    _require_shareable_batches(config.model_dump())
    cache = Cache(config.cache_dir)
    with doing("Reading and checking the data"):
        is_new = not on_first_rank(partial(has_begun, out))
        dataset = load_training_data(config, cache, is_new, [partial(check_against_pictures, cache=cache)])
    with doing("Making the model"), one_torch_thread():  # for many small operations, which more threads only slow
        boxes = LabelBoxes.fit(dataset.skeleton, dataset.split("train"))
        earlier = PoseEstimator.load(config.init, "cpu") if config.init else None
        model = new_model(config, dataset, boxes, earlier)

    with ExitStack() as stack:
        if not on_first_rank(lambda: claim(out, partial(require_same_data, out, dataset), stack)):
            return
        logger = begin(config, out, sweep, cache, stack)
        if logger:
            print(hold_out_note(dataset.hold_out and dataset.hold_out._asdict()), flush=True)
        if not on_first_rank((out / MODEL).exists):
            fit_parts(Context(model, config, dataset, boxes, cache, logger, device, earlier, out / CHECKPOINTS))
            with doing("Saving the model"):
                on_first_rank(partial(model.save, out / MODEL))
        del model, earlier
        with doing("Scoring"):
            scoring = Scoring(PoseEstimator.load(out / MODEL, device), dataset, config, cache)
            evaluation, metrics = _score(scoring, out, cache, config.baseline_frames)
        if logger:
            with doing("Writing the report"):
                publish(logger, metrics, write_report(scoring, evaluation, metrics, out), out)
                stack.close()
            write_metrics(metrics, out)
            print(f"Model: {out / MODEL}")


def fit_parts(context: Context) -> None:
    """The tracker, the features if they learn, and the regressor."""
    model = context.model
    config = context.config
    if model.tracker and isinstance(config.motion, TrackerConfig):
        fit_tracker(context, model.tracker, config.motion)
    if fit_features := FEATURES[config.features.name].fit:
        resolve(fit_features)(context, model.features, config.features)
    model.eval().to(context.device)
    resolve(REGRESSORS[config.regressor.name].fit)(context, model.regressor, config.regressor)


def _require_shareable_batches(settings: dict[str, Any], prefix: str = "") -> None:
    if settings.keys() == Schedule.model_fields.keys() and settings["batch_size"] < 2 * world_size():
        raise InputError(
            f"{prefix}batch_size is shared among {world_size()} devices; make it {2 * world_size()} or more"
        )
    for key, value in settings.items():
        if isinstance(value, dict):
            _require_shareable_batches(value, f"{prefix}{key}.")


def _score(scoring: Scoring, out: Path, cache: Cache, baseline_frames: int) -> tuple[Evaluation, dict[str, Any]]:
    """The test figures, with those for choosing settings under `validation`. Without test clips, the latter."""
    has = scoring.dataset.split
    validation = score(scoring, "val", None if has("test") else out) if has("val") else None
    final = score(scoring, "test", out) if has("test") or not validation else validation
    metrics = with_context(scoring, final, cache, baseline_frames)
    return final, metrics | {"validation": validation and validation.metrics}
