"""How long pretraining's batches take to make on a device, and what one step asks of a GPU, traced on `meta`."""

import argparse
from itertools import count
from pathlib import Path
from typing import Any

import torch
from hydra import compose, initialize_config_dir
from measuring import seconds
from meta_device import META, trace_stage, traced
from omegaconf import OmegaConf

from rstv_lightning.cli.hydra_apps import CONF
from rstv_lightning.config import PretrainConfig, validate
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.training.pretraining.assets.people_file import PEOPLE, read_people
from rstv_lightning.training.pretraining.assets.photo_files import PATTERN
from rstv_lightning.training.pretraining.data.module import TURNOVER, PretrainingData
from rstv_lightning.training.pretraining.data.photographs import cached_cuttings
from rstv_lightning.training.pretraining.data.stock import Stock
from rstv_lightning.training.pretraining.job import stage_for
from rstv_lightning.training.pretraining.networks import starting_networks

STEPS = 2 * TURNOVER  # so that dressing new people counts


def settings(assets: Path, gpu: bool) -> PretrainConfig:
    with initialize_config_dir(str(CONF), version_base="1.3"):
        values: Any = OmegaConf.to_container(compose("pretrain", ["pretrained=false"]))
    return validate(PretrainConfig, values | {"assets": assets}).for_device(gpu)


def timed(data: PretrainingData) -> list[str | float]:
    data.setup()
    steps = count()
    data.batch(next(steps), 0)
    elapsed = seconds(lambda: [data.batch(next(steps), 0) for _ in range(STEPS)])
    return [str(data.mix.total), 1000 * elapsed / STEPS]


def operations(name: str, stock: Stock, config: PretrainConfig) -> list[str | float]:
    data = PretrainingData(stock, name, config.model_copy(update={"pool": 8}))
    whole = trace_stage(stage_for(name, starting_networks(config), config), data, STEPS, 1, gradient_clip_val=3)
    data.setup()
    data.batch(0, 0)
    with traced() as making:
        for step in range(1, STEPS + 1):
            data.batch(step, 0)
    return [str(making.launches // STEPS), str(whole.launches // STEPS), str(len(whole.waits))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assets", type=Path)
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    people = read_people(arguments.assets / PEOPLE)
    cuttings = cached_cuttings(sorted(arguments.assets.glob(PATTERN)), Cache(None))
    stock = Stock(people, cuttings, arguments.device)
    stand_in = Stock(people, cuttings, META, torch.float16)
    config = settings(arguments.assets, gpu=arguments.device.type != "cpu")
    rows: Rows = [["Network", "Pictures", "Milliseconds", "A GPU's operations", "... in the whole step", "Waits"]]
    for name in ("large", "small", "detector"):
        timing = timed(PretrainingData(stock, name, config, arguments.compile))
        rows.append([name, *timing, *operations(name, stand_in, settings(arguments.assets, gpu=True))])
    print(aligned(rows))


if __name__ == "__main__":
    main()
