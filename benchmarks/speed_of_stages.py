"""The parts of `speed.py` that time one stage at a time."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from hydra import compose, initialize_config_dir
from measuring import seconds
from omegaconf import OmegaConf

from rstv_lightning import PoseEstimator
from rstv_lightning.cli.hydra_apps import CONF
from rstv_lightning.config import TrainConfig, validate
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import load_dataset
from rstv_lightning.features.pyramid import Pyramid
from rstv_lightning.features.windows import overlapping, windows
from rstv_lightning.inference.pipeline import Pipeline
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.video import read_frames
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.motion.rectify import rectified
from rstv_lightning.registry import FEATURES, REGRESSORS, resolve
from rstv_lightning.reports.tables import Rows
from rstv_lightning.runtime.parallel import one_torch_thread
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.training.context import Context
from rstv_lightning.training.data.volumes import cached_sources
from rstv_lightning.training.new_model import new_model
from rstv_lightning.training.stages.tracker import fit_tracker


def prediction_stages(video: Path, models: dict[str, PoseEstimator]) -> Rows:
    table: dict[str, dict[str, str]] = defaultdict(dict)
    for name, model in models.items():
        with one_torch_thread(), torch.inference_mode():
            for stage, value in _stages(video, model).items():
                table[stage][name] = f"{value:.2f}"
    return [["One core, ms a frame", *models], *([stage, *map(own.get, models)] for stage, own in table.items())]


def _stages(video: Path, model: PoseEstimator) -> dict[str, float]:
    frames = list(read_frames(video))
    predictor = model.predictor(model.route().run)
    pipeline = Pipeline(predictor, model.chunk_size, 2 * model.chunk_size, model.route())
    size = model.features.crop_size
    # This also converts their colours.
    observations = [seen for seen in model.tracks([Person()]).observe(frames) if seen.box]
    tracked = [(seen.frame, seen.box) for seen in observations if seen.box]

    def track() -> None:
        u, v, side = tracked[0][1]
        person = Person([u - 0.35 * side, v - 0.35 * side, 0.7 * side, 0.7 * side])
        list(model.tracks([person]).observe(frame for frame, _ in tracked))

    def crop() -> list[Regions]:
        return list(rectified(tracked, size, model.spec.frame_rate, model.spec.aligned))

    regions = crop()
    chunks = list(overlapping(regions, model.chunk_size, 2 * model.features.halo))
    described = list(pipeline.describe(observations))
    steps = {
        "Tracking": track,
        "Cropping": crop,
        "Per-frame features": lambda: [predictor.describe([chunk]) for chunk in chunks],
        "Windows and regressor": lambda: list(pipeline.regress(described)),
    }
    found = {name: 1000 * seconds(step) / len(tracked) for name, step in steps.items()}
    found["One search for the person, ms"] = 1000 * seconds(lambda: model.tracks([Person()]).step({0: frames[0]}))
    if isinstance(hog := model.features, Pyramid):
        window = model.spec.window
        crops = sample_crops(Regions.stack(regions).to(model.device), size)
        length = window + 2 * hog.halo
        count = len(crops) - window - 2 * hog.halo + 1

        starts = range(0, len(crops) - 2 * hog.halo, model.chunk_size)

        def shared() -> None:
            chunks = (crops[None, first : first + model.chunk_size + 2 * hog.halo] for first in starts)
            cells = torch.cat([hog.per_frame(chunk) for chunk in chunks], dim=1)
            for part in windows(cells, window).split(pipeline.window_chunk):
                hog.per_window(part)

        alone = seconds(lambda: [hog(crops[None, first : first + length]) for first in range(0, count, 8)])
        found["Shared cells against lone volumes, times"] = alone / len(range(0, count, 8)) / (seconds(shared) / count)
    return found


def training_stages(scratch: Path, device: str) -> Rows:
    """On a small set of the built-in data. A network's fit is cut to 30 steps."""
    cache = Cache(scratch / "cache")
    rows = list[list[Any]]()

    def timed(name: str, work: Any) -> Any:
        results: list[Any] = []
        rows.append([name, seconds(lambda: results.append(work()), 1)])
        return results[0]

    for index, method in enumerate(["regressor=dn", "regressor=krr", "regressor=kde", "features=cnn"]):
        overrides = [method, "data.bodies=3", "trainer.max_epochs=1", "trainer.limit_train_batches=30"]
        overrides += ["trainer.enable_progress_bar=false", f"trainer.accelerator={torch.device(device).type}"]
        overrides += ["regressor.features=4000"] * (method in ("regressor=krr", "regressor=kde"))
        with initialize_config_dir(str(CONF), version_base="1.3"):
            config = validate(TrainConfig, OmegaConf.to_container(compose("config", overrides), resolve=True))
        dataset = load_dataset(config.data, cache)
        boxes = LabelBoxes.fit(dataset.skeleton, dataset.split("train"))
        model = new_model(config, dataset, boxes).eval().to(device)
        context = Context(model, config, dataset, boxes, cache, None, torch.device(device), None, scratch / str(index))
        if index == 0:
            count = sum(map(len, dataset.split("train")))
            timed(f"Rectifying {count} frames", partial(context.rectify, "train"))
            describe = partial(cached_sources, context.clips, model, config.volumes, cache, context.seed("regressor"))
            timed("Describing them, twice", describe)
            timed("Patches, and both shift CNNs", partial(fit_tracker, context, model.tracker, config.motion))  # type: ignore[arg-type]
        if fit_features := FEATURES[config.features.name].fit:
            timed("The small encoder", partial(resolve(fit_features), context, model.features, config.features))
        timed(
            f"regressor={config.regressor.name}" + " with 4,000 features" * (0 < index < 3),
            partial(resolve(REGRESSORS[config.regressor.name].fit), context, model.regressor, config.regressor),
        )
    return [["Training stage", "Seconds"], *rows]
