"""Does training's memory stay flat, and its time grow linearly? Usage: scale.py SCRATCH_FOLDER FRAMES... [override ...]

For each number of frames, the built-in data's training clips are copied until there are that many, and a model is
trained from a cold cache. The copies are separate files, so each is decoded, described and stored.
"""

import csv
import math
import shutil
import sys
from pathlib import Path

from measuring import command, megabytes

from rstv_lightning.datasets.synthetic import write_synthetic
from rstv_lightning.reports.tables import Rows, aligned

CLIP = 400  # frames


def enlarged(source: Path, target: Path, frames: int) -> int:
    shutil.copytree(source, target)
    header, *rows = csv.reader((source / "clips.csv").read_text().splitlines())
    training = [row for row in rows if row[header.index("split")] == "train"]
    rows = [row for row in rows if row not in training]
    for number in range(count := math.ceil(frames / CLIP)):
        video, poses, *rest = training[number % len(training)]
        shutil.copy(source / video, target / f"{number}.mp4")
        shutil.copy(source / poses, target / f"{number}.npz")
        rows.append([f"{number}.mp4", f"{number}.npz", *rest])
    with (target / "clips.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return count * CLIP


def main(scratch: Path, words: list[str]) -> None:
    write_synthetic(scratch / "source", bodies=3, views=1, frames=CLIP)
    rows: Rows = [["Training frames", "Seconds", "CPU seconds", "Peak MB", "Cache MB"]]
    for size in filter(str.isdigit, words):
        data, cache, run = (scratch / f"{kind}-{size}" for kind in ("data", "cache", "run"))
        frames = enlarged(scratch / "source", data, int(size))
        places = [f"data.root='{data}'", f"cache_dir='{cache}'", f"hydra.run.dir='{run}'"]
        spent = command("train", "data=folder", "logger=csv", *places, *(word for word in words if "=" in word))
        rows.append([str(frames), *spent, megabytes(cache)])
        for folder in (data, cache):
            shutil.rmtree(folder)
    print(aligned(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
