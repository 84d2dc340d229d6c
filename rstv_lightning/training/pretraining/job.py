"""One pretraining run, from assets to a saved model. Every rank runs it, and the first writes the results."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from pytorch_lightning.loggers import Logger
from torch import nn

from rstv_lightning.config import PretrainConfig
from rstv_lightning.errors import InputError
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.files import write_text, written_whole
from rstv_lightning.io.run_folder import CHECKPOINTS, METRICS, MODEL, SAMPLES
from rstv_lightning.runtime.heartbeat import doing
from rstv_lightning.runtime.ranks import on_first_rank, rank, world_size
from rstv_lightning.training.dashboards import publish_pretraining
from rstv_lightning.training.data_record import require_same_assets
from rstv_lightning.training.pretraining.assets.people_file import PEOPLE, read_people
from rstv_lightning.training.pretraining.assets.photo_files import PATTERN
from rstv_lightning.training.pretraining.data.crops import Crops
from rstv_lightning.training.pretraining.data.module import PretrainingData
from rstv_lightning.training.pretraining.data.photographs import cached_cuttings
from rstv_lightning.training.pretraining.data.stock import Stock
from rstv_lightning.training.pretraining.detector_stage import DetectorStage
from rstv_lightning.training.pretraining.networks import save_model, starting_networks
from rstv_lightning.training.pretraining.pose_stage import LargeStage, PoseStage, SmallStage
from rstv_lightning.training.pretraining.results import Figures, contact_sheet, metrics_of, table, validated
from rstv_lightning.training.runs import begin, claim, run_job
from rstv_lightning.training.stage import Stage, can_compile
from rstv_lightning.training.trainers import chosen_precision, fit

COMPILE_STEPS = 3000  # compiling can take 90 s; these are about five minutes on an H100


def pretrain(config: PretrainConfig, out: Path, sweep: Path | None = None, number: str = "") -> None:
    """Do whatever the run in `out` has not done yet. `sweep` is the folder of its sweep, and `number` its place."""
    run_job(_pretrain, config, out, sweep, number)


def _pretrain(config: PretrainConfig, out: Path, sweep: Path | None, device: torch.device) -> None:
    if config.batch_size < 2 * world_size():
        raise InputError(f"batch_size is shared among {world_size()} devices; make it {2 * world_size()} or more")
    cache = Cache(config.cache_dir)
    photos = sorted(config.assets.glob(PATTERN)) if config.photographs else []
    with doing("Reading the assets"):
        people = read_people(config.assets / PEOPLE)
        cuttings = cached_cuttings(photos, cache)
    with doing("Making the networks"):
        networks = starting_networks(config)

    with ExitStack() as stack:
        same_assets = partial(require_same_assets, out, [config.assets / PEOPLE, *photos])
        if not on_first_rank(lambda: claim(out, same_assets, stack)):
            return
        logger = begin(config, out, sweep, cache, stack)
        if rank() == 0:
            print(f"Photographs: {', '.join(file.name for file in photos) or 'none, so all is rendered'}", flush=True)
        with doing("Preparing the bodies and garments"):
            stock = Stock(people, cuttings, device)
        figures = {name: _fit(name, networks, stock, config, logger, out) for name in networks}
        if logger:
            with doing("Saving the model"):
                if not (out / MODEL).exists():
                    save_model(networks, out / MODEL)
                publish_pretraining(logger, {name: own["after"] for name, own in figures.items()}, out)
                stack.close()
            write_text(out / METRICS, json.dumps(metrics_of(figures, config.validation_pictures), indent=2) + "\n")
            print(f"{table(figures)}\nModel: {out / MODEL}")


def stage_for(name: str, networks: dict[str, Any], config: PretrainConfig) -> Stage:
    schedule = config.schedule(name, world_size())
    if name == "large":
        return LargeStage(networks[name], schedule)
    if name == "small":
        return SmallStage(networks[name], schedule, teacher=networks.get("large"))
    return DetectorStage(networks[name], schedule)


def _fit(
    name: str, networks: dict[str, nn.Module], stock: Stock, config: PretrainConfig, logger: Logger | None, out: Path
) -> dict[str, Figures]:
    """Train a network, unless it only comes along from `init`. It returns its figures before and after."""
    stage = stage_for(name, networks, config)
    steps = stage.schedule.epochs * stage.schedule.max_epoch_steps
    repays = can_compile(stock.device) and steps >= COMPILE_STEPS and config.trainer.get("max_steps") in (None, -1)
    stage.compiling = repays if config.compile == "auto" else config.compile
    data = PretrainingData(stock, name, config, compiled=stage.compiling)
    with doing(f"Scoring the {name} network"):
        before = after = validated(stage, data)
    if config.networks is None or name in config.networks:
        stage.network.train()
        precision = chosen_precision(config.trainer, stock.device, gains_on_cpu=name == "large")
        fit(stage, data, config.trainer | {"precision": precision}, logger, out / CHECKPOINTS)
        with doing(f"Scoring the {name} network"):
            after = validated(stage, data)
    if logger and name == next(iter(networks)):
        with written_whole(out / SAMPLES) as unfinished:
            contact_sheet(cast(PoseStage, stage), cast(Crops, data.validation[0])).save(unfinished, quality=90)
    return {"before": before, "after": after}
