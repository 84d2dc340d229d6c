"""Data of the studio's size, from a few rendered clips of the built-in figure, and a stage's setting in it."""

import csv
import shutil
from collections.abc import Mapping
from pathlib import Path
from unittest.mock import patch

import torch
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from rstv_lightning import PoseEstimator
from rstv_lightning.cli.hydra_apps import CONF
from rstv_lightning.config import TrainConfig, validate
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import load_training_data
from rstv_lightning.datasets.synthetic import rendering, write_synthetic
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.training.context import Context
from rstv_lightning.training.new_model import new_model

STUDIO_CLIPS = {"train": 268, "val": 36, "test": 76}
STUDIO_FRAMES = 230  # in each, which makes 61,640 to train on
STUDIO_SIDE = 640  # pixels


def write_copies(root: Path, clips: Mapping[str, int], frames: int = STUDIO_FRAMES, side: int = STUDIO_SIDE) -> None:
    """A folder dataset with so many clips in each split. The copies are separate files, so each is decoded and cut."""
    with patch.object(rendering, "SIZE", (side, side)):
        write_synthetic(root, bodies=3, views=1, frames=frames)
    header, *rendered = csv.reader((root / "clips.csv").read_text().splitlines())
    rows = []
    for split, count in clips.items():
        own = [row for row in rendered if row[header.index("split")] == split]
        for number in range(count):
            video, poses, *rest = own[number % len(own)]
            rows.append([f"{split}-{number}.mp4", f"{split}-{number}.npz", *rest])
            shutil.copy(root / video, root / rows[-1][0])
            shutil.copy(root / poses, root / rows[-1][1])
    with (root / "clips.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def context_in(root: Path, cache: Path, out: Path, device: str, *overrides: str) -> Context:
    """What `rstv train` gives its stages."""
    words = ["data=folder", f"data.root='{root}'", f"trainer.accelerator={device}", "trainer.enable_progress_bar=false"]
    with initialize_config_dir(str(CONF), version_base="1.3"):
        config = validate(TrainConfig, OmegaConf.to_container(compose("config", [*words, *overrides]), resolve=True))
    config = config.for_device(device != "cpu" or config.tuned_for == "gpu")
    dataset = load_training_data(config, Cache(cache))
    boxes = LabelBoxes.fit(dataset.skeleton, dataset.split("train"))
    earlier = PoseEstimator.load(config.init, "cpu") if config.init else None
    model = new_model(config, dataset, boxes, earlier)
    return Context(model, config, dataset, boxes, Cache(cache), None, torch.device(device), earlier, out)
