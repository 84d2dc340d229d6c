"""Fine-tune a ready model on folder datasets from a cold cache, with all their training video or only some seconds.

Runs that are already in the output folder are kept. It needs Linux.
"""

import argparse
import csv
import json
import os
import random
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from accuracy import stored
from measuring import command
from peer import limb_joints
from ready import figure

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.training.ready_tuning.answers import seconds_of

FILES = ("video", "poses", "calibration")  # the columns of clips.csv that are paths


def write_subset(root: Path, dataset: Dataset, seconds: float, folder: Path) -> float:
    """The dataset with only its first training clips in a seeded order. It returns how many seconds they have."""
    clips = dataset.split("train")
    random.Random(0).shuffle(clips)
    kept = next(clips[:count] for count in range(1, len(clips) + 1) if seconds_of(clips[:count]) >= seconds)
    with (root / "clips.csv").open(newline="") as file:
        rows = [row | {name: str(root / row[name]) for name in FILES} for row in csv.DictReader(file)]
    videos = {str(clip.video) for clip in kept}
    with (folder / "clips.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row for row in rows if row["split"] != "train" or row["video"] in videos)
    shutil.copy(root / "dataset.yaml", folder)
    return seconds_of(kept)


def train(root: Path, dataset: Dataset, seconds: float | None, init: str, run: Path) -> None:
    with TemporaryDirectory() as cache, TemporaryDirectory() as subset:
        used = write_subset(root, dataset, seconds, Path(subset)) if seconds else seconds_of(dataset.split("train"))
        os.environ["RSTV_CACHE_DIR"] = cache
        data = f"data.root='{subset if seconds else root}'"
        elapsed, _, peak = command("train", f"init={init}", "data=folder", data, f"hydra.run.dir='{run}'")
    (run / "cost.json").write_text(json.dumps([used, elapsed / 60, peak / 1000]))


def row(dataset: Dataset, run: Path) -> list[str | float]:
    limbs = list(limb_joints(dataset.skeleton.names))
    truth = torch.cat([clip.joints for clip in dataset.split("test")])
    limb_error = figure(torch.cat(stored(run, dataset, "joints"))[:, limbs], truth[:, limbs])
    metrics = json.loads((run / "metrics.json").read_text())
    seconds, minutes, gigabytes = json.loads((run / "cost.json").read_text())
    return [run.name, seconds, metrics["validation"]["mpjpe"], metrics["mpjpe"], limb_error, minutes, gigabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("datasets", nargs="+", metavar="DATASET[:SECONDS]", help="by default, all its training clips")
    parser.add_argument("--init", default="ready")
    arguments = parser.parse_args()
    cache = Cache(None)
    rows: Rows = [["Run", "Seconds", "Validation", "MPJPE", "Limb joints (frames found)", "Minutes", "Peak GB"]]
    for word in arguments.datasets:
        root, _, seconds = word.partition(":")
        dataset = read_dataset(Path(root).resolve(), cache=cache)
        run = arguments.out.resolve() / "-".join(filter(None, [Path(root).name, seconds, arguments.init]))
        if not run.exists():
            train(Path(root).resolve(), dataset, float(seconds) if seconds else None, arguments.init, run)
        rows.append([*row(dataset, run)])
    print(aligned(rows))


if __name__ == "__main__":
    main()
