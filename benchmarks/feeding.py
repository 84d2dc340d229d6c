"""What a CPU can tell of training on a GPU. Usage: feeding.py [steps] [loaders] [cache]; all three by default.

steps: the waits, open files and operations of each stage's steps, traced on the `meta` device.
loaders: the samples a second that each stage's loader gives alone, from memory and streamed from the cache.
cache: how much quicker two cores build the cache than one.
"""

import math
import os
import sys
import time
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import Any, cast
from unittest.mock import patch

import torch
from generated import context_in, write_copies
from measuring import one_core, seconds
from meta_device import for_each_stage, trace_stage

from rstv_lightning.config import TrackerConfig
from rstv_lightning.datasets.sources import load_training_data
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.training.context import Context
from rstv_lightning.training.data.patches import cache_regions
from rstv_lightning.training.data.volumes import cached_sources
from rstv_lightning.training.stage import Stage

CLIPS = {"train": 88, "val": 8, "test": 2}  # a quarter of the studio's frames; starting processes weighs on fewer
FRAMES = 160
TRACED_STEPS = 50  # of which one logs
TIMED_SAMPLES = 20000
ROUTES = {
    "default": [],
    "cached volumes": ["motion=labels", "volumes.mode=cached"],
    "encoder": ["motion=labels", "features=cnn"],
    "ready-fast": ["features=ready", "init=ready-fast", "features.max_crops=256"],
}


def stages(scratch: Path) -> dict[str, tuple[Stage, Any]]:
    """With the settings that a GPU takes."""
    found = {}
    for route, overrides in ROUTES.items():

        def keep(stage: Stage, data: Any, route: str = route) -> None:
            found[f"{route}: {stage.stage}"] = stage, data

        words = ["tuned_for=gpu", "data.actions=[walk]", *overrides]  # a quarter of the clips
        context = context_in(scratch / "data", scratch / "cache", scratch / route, "cpu", *words)
        with redirect_stdout(StringIO()):  # what it says of untrained networks
            for_each_stage(context, keep)
    return found


def steps(found: dict[str, tuple[Stage, Any]]) -> Rows:
    rows: Rows = [[f"In {TRACED_STEPS} steps", "Batch", "Waits", "Files opened", "Operations a step", "a sample"]]
    for name, (stage, data) in found.items():
        trace = trace_stage(stage, data, TRACED_STEPS, TRACED_STEPS)
        batch = data.schedule.batch_size
        each = trace.launches / TRACED_STEPS
        rows.append([name, str(batch), str(len(trace.waits)), str(trace.files), f"{each:.0f}", f"{each / batch:.2f}"])
    return rows


def loaders(found: dict[str, tuple[Stage, Any]]) -> Rows:
    rows: Rows = [["Samples a second", "Held in memory", "Streamed"]]
    for name, (_, data) in found.items():
        if not getattr(data, "fresh", False):  # whose loader also describes frames, which is a GPU's work
            rows.append([name, *(f"{_rate(data, room):,.0f}" for room in (math.inf, 0))])
    return rows


def _rate(data: Any, room: float) -> float:
    count = TIMED_SAMPLES // data.schedule.batch_size
    data.schedule = data.schedule.model_copy(update={"min_epoch_steps": count, "max_epoch_steps": count})
    with patch("rstv_lightning.runtime.transfer.HOST_BYTES", room):
        data.setup()
    spent = seconds(lambda: sum(1 for _ in data.train_dataloader()))
    data.teardown()
    return count * data.schedule.batch_size / spent


def cache_building(scratch: Path) -> Rows:
    context = context_in(scratch / "data", scratch / "cache", scratch / "run", "cpu")
    context = replace(context, cache=Cache(scratch / "cold"))
    _build(context)  # so that the timings import nothing
    with one_core():
        one = _build(context)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    torch.set_num_threads(2)
    two = _build(context)
    rows = [[name, f"{one[name]:.2f}", f"{two[name]:.2f}", f"{one[name] / two[name]:.2f}"] for name in one]
    return [["Seconds to build the cache", "One core", "Two cores", "Times as fast"], *rows]


def _build(context: Context) -> dict[str, float]:
    rmtree(context.cache.root, ignore_errors=True)
    context = replace(context)  # without the clips that it has cut
    config = context.config
    parts = {
        "Checking videos": lambda: load_training_data(config, context.cache),
        "Patches": lambda: cache_regions(
            context.dataset, context.boxes, cast(TrackerConfig, config.motion), context.cache
        ),
        "Rectifying": lambda: context.clips,
        "Describing": lambda: cached_sources(context.clips, context.model, config.volumes, context.cache, 0),
    }
    spent = {name: seconds(work, 1) for name, work in parts.items()}
    return spent | {"All": sum(spent.values())}


def main(chosen: list[str]) -> None:
    began = time.perf_counter()
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        write_copies(scratch / "data", CLIPS, FRAMES)
        found = stages(scratch) if {"steps", "loaders"} & set(chosen) else {}
        parts = {"steps": steps, "loaders": loaders, "cache": lambda _: cache_building(scratch)}
        tables = [aligned(measure(found)) for name, measure in parts.items() if name in chosen]
    print("", *tables, f"This took {time.perf_counter() - began:.0f} s.", sep="\n\n")


if __name__ == "__main__":
    main(sys.argv[1:] or ["steps", "loaders", "cache"])
