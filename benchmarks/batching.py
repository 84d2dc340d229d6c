"""What a CPU can show of the route that a GPU takes: its calls, its Python, and its accuracy.

A GPU spends its time on launching operations and on being waited for, and can go no faster than the Python around it.
"""

import argparse
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from measuring import TRIES
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from rstv_lightning import PoseEstimator
from rstv_lightning.config import Protocol
from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.evaluation.protocol import Scoring
from rstv_lightning.evaluation.shared_joints import on_skeleton
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.video import read_frames
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.runtime.devices import BATCHED_CPU
from rstv_lightning.runtime.route import Route, Runner
from rstv_lightning.spec import READY_MODELS
from rstv_lightning.tracking.identity.person import Person

VIDEOS = 32
READS = {"_local_scalar_dense", "item", "is_nonzero", "nonzero"}  # operations that make the host wait
FEW_FRAMES = 8  # a CPU describes more than these in parts, which a GPU does not


class Operations(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts = Counter[str]()

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        self.counts["operations"] += not operation.is_view
        self.counts["waits"] += operation.overloadpacket.__name__ in READS
        return operation(*arguments, **options or {})


class Meter:
    """A runner that keeps count."""

    def __init__(self, run: Runner) -> None:
        self.run = run
        self.costs: dict[str, Counter[str]] = {}  # of one call of each step
        self.counts = Counter[str]()
        self.seconds = 0.0
        self.began = math.inf  # the thread's time at the first call

    def __call__(self, step: str, /, *inputs: Tensor) -> list[Tensor]:
        start = time.thread_time()
        self.began = min(self.began, start)
        outputs = self.run(step, *inputs)
        if step not in self.costs:
            with Operations() as traced:
                self.run(step, *(own[:FEW_FRAMES] if step == "describe" else own for own in inputs))
            copies = Counter(calls=1, operations=len(inputs) + 1, waits=1)  # to the device, and one back
            self.costs[step] = traced.counts + copies
        self.counts += self.costs[step]
        self.seconds += time.thread_time() - start
        return outputs


class FrameByFrame(Route):
    gathers = False


@contextmanager
def running(model: PoseEstimator, run: Runner) -> Iterator[None]:
    vars(model)["networks_on"] = lambda device: run
    yield
    del vars(model)["networks_on"]


def python_seconds(model: PoseEstimator, video: Path) -> tuple[float, float]:
    """Of the tracking thread, and of all threads with decoding, when the networks' answers are played back."""
    networks = model.networks_on(model.device)
    answers = []

    def recorded(step: str, /, *inputs: Tensor) -> list[Tensor]:
        answers.append(networks(step, *inputs))
        return answers[-1]

    def played_back() -> tuple[float, float]:
        left = iter(answers)
        with running(model, lambda step, *inputs: next(left)):
            thread, process = time.thread_time(), time.process_time()
            model.predict(video)
            return time.thread_time() - thread, time.process_time() - process

    with running(model, recorded):
        model.predict(video)
    return min(played_back() for _ in range(TRIES))


def costs(name: str, dataset: Dataset, frames_each: int) -> dict[str, str]:
    model = PoseEstimator.load(name, BATCHED_CPU)
    model.videos_at_once = VIDEOS
    meter = Meter(model.networks_on(model.device))
    longest = sorted(dataset.clips, key=len, reverse=True)
    video = longest[0].video
    frames = sum(1 for _ in read_frames(video))
    end = float(longest[0].times[:frames_each][-1] - longest[0].times[0])

    def frame_by_frame() -> int:
        route = FrameByFrame(run=meter)
        list(model.pipeline(route).poses(model.tracks([Person()], route=route).observe(read_frames(video))))
        return frames

    def many() -> int:
        videos = [longest[row % len(longest)].video for row in range(VIDEOS)]
        return sum(len(poses.time) for poses in model.predict_many(videos, end=end))

    jobs: dict[str, Callable[[], int]] = {
        "Frame by frame": frame_by_frame,
        "One video": lambda: len(model.predict(video).time),
        f"{VIDEOS} videos": many,
    }
    found: dict[str, str] = {}
    for title, job in jobs.items():
        meter.counts.clear()
        meter.seconds = 0
        meter.began = math.inf
        start = time.thread_time()
        with running(model, meter):
            count = job()
        serving = time.thread_time() - meter.began - meter.seconds
        found |= {f"{title}: {kind}": f"{meter.counts[kind] / count:.3g}" for kind in ("calls", "operations", "waits")}
    tracking, whole = python_seconds(model, video)
    return found | {
        "Outside the networks: tracking's thread, ms": f"{1000 * tracking / frames:.2f}",
        "... with decoding, ms": f"{1000 * whole / frames:.2f}",
        f"... the process that serves {VIDEOS} videos, ms": f"{1000 * serving / count:.2f}",
        "... and once, to start their lanes, ms": f"{1000 * (meter.began - start):.0f}",
    }


def errors(name: str, dataset: Dataset) -> str:
    figures = []
    for device in ("cpu", BATCHED_CPU):
        model = PoseEstimator.load(name, device)
        scoring = Scoring(model, on_skeleton(dataset, model.skeleton), Protocol(seed=0, detector=None, trim=0))
        figures.append(scoring.evaluate("val").metrics["mpjpe"])
    return "{:.1f}; {:.1f}".format(*figures)


def sample(dataset: Dataset, clips: int, frames: int) -> Dataset:
    """The middle of a few clips, spread evenly."""
    rows = torch.linspace(0, len(dataset.clips) - 1, clips).int().unique().tolist()
    chosen = [(dataset.clips[row], max(0, len(dataset.clips[row]) - frames) // 2) for row in rows]
    return replace(dataset, clips=[clip.part(first, first + frames) for clip, first in chosen])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path, help="with validation clips; the first is also counted on")
    parser.add_argument("--trained", nargs="*", default=[], metavar="NAME=MODEL", help="models of the first dataset")
    parser.add_argument("--clips", type=int, default=6, help="of each dataset, that are scored")
    parser.add_argument("--frames", type=int, default=75, help=f"of each of those, and of the {VIDEOS} videos")
    arguments = parser.parse_args()
    datasets = {root.name: read_dataset(root, {"split": ["val"]}, cache=Cache(None)) for root in arguments.datasets}
    first = datasets[arguments.datasets[0].name]
    models = dict(word.split("=", 1) for word in arguments.trained) | {name: name for name in READY_MODELS}

    columns = [costs(model, first, arguments.frames) for model in models.values()]
    rows: Rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    print(aligned([["For each frame", *models], *rows]), end="\n\n", flush=True)
    rows = [["MPJPE on the CPU's route; batched", *models]]
    for title, dataset in datasets.items():
        part = sample(dataset, arguments.clips, arguments.frames)
        suited = (model if dataset is first or model in READY_MODELS else None for model in models.values())
        rows.append([title, *(model and errors(model, part) for model in suited)])
    print(aligned(rows))


if __name__ == "__main__":
    main()
