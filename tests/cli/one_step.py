"""Saves each stage's gradient at its first step. Usage: one_step.py DATASET OUT DEVICES"""

import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import TINY, TINY_CNN, train_config

from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import load_dataset
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.training import context
from rstv_lightning.training.cluster import run_on_ranks
from rstv_lightning.training.job import fit_parts
from rstv_lightning.training.new_model import new_model
from rstv_lightning.training.trainers import fit

root = sys.argv[1]
out = Path(sys.argv[2])
devices = sys.argv[3]
COMMON = [
    "data=folder",
    f"data.root={root}",
    "data.actions=[walk]",
    f"trainer.devices={devices}",
    "trainer.accelerator=cpu",
]
COMMON += ["trainer.max_steps=1", "trainer.precision=32-true", "trainer.enable_progress_bar=false"]
PLAIN = [
    [*TINY, "volumes.gain=0", "volumes.erase=0", "volumes.flips=false", "regressor.schedule.batch_size=7"],
    [
        *TINY_CNN,
        "volumes.flips=false",
        "features.repaint=0",
        "features.occlude=0",
        "features.splice=0",
        "regressor.noise=0",
    ],
]


def one_step(stage, data, arguments, logger, checkpoints):
    name = {"RegressorModule": "dn", "TemporalModule": "temporal"}.get(type(stage).__name__, stage.stage)

    def save_and_stand_still(optimizer):
        gradients = torch.cat([weight.grad.flatten() for weight in stage.parameters()])
        if stage.global_rank == 0:
            torch.save(gradients, out / f"{name}.pt")
        for group in optimizer.param_groups:
            group["lr"] = 0.0

    stage.eval().on_before_optimizer_step = save_and_stand_still  # eval freezes the batch norms
    fit(stage, data, arguments, logger, checkpoints / name)


def work(device):
    for overrides in PLAIN:
        config = train_config(*overrides, *COMMON)
        cache = Cache(out / "cache")
        dataset = load_dataset(config.data, cache)
        boxes = LabelBoxes.fit(dataset.skeleton, dataset.split("train"))
        model = new_model(config, dataset, boxes)
        torch.nn.init.normal_(model.regressor.output.weight, std=0.1)
        fit_parts(context.Context(model, config, dataset, boxes, cache, None, device, None, out))


context.fit = one_step
run_on_ranks(work, train_config(*COMMON).trainer, "")
