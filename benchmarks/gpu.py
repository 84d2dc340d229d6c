"""Training and prediction on one GPU, beside their targets, from generated data of the studio's size.

The targets are for one H100 with 16 cores. `--device cpu --quick` runs the same code on a few small clips.
"""

import argparse
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, NamedTuple, cast

import torch
from generated import STUDIO_CLIPS, STUDIO_FRAMES, STUDIO_SIDE, context_in, write_copies
from measuring import seconds
from pytorch_lightning import Callback, LightningModule, Trainer

from rstv_lightning import PoseEstimator
from rstv_lightning.config import EncoderConfig
from rstv_lightning.datasets.synthetic import RATE
from rstv_lightning.features.cnn import Encoder
from rstv_lightning.io.video import read_frames, write_video
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.training.stages.encoder import fit_encoder

BEYOND = 1.4  # times its target, after which a training run is stopped so that the whole stays under eight minutes
WARM_UP_STEPS = 3


class Size(NamedTuple):
    clips: dict[str, int]
    frames: int  # in each clip
    side: int  # pixels
    long_video: int  # frames
    videos: int  # that are predicted at once
    ready: str
    encoder_steps: int
    tries: int
    trainer: list[str]  # overrides for every stage
    parts: list[str]  # ... for the default model
    tuning: list[str]  # ... and for the ready one


FULL = Size(STUDIO_CLIPS, STUDIO_FRAMES, STUDIO_SIDE, 1500, 32, "ready", 1000, 2, [], [], [])
QUICK = Size(
    clips={"train": 2, "val": 1, "test": 2},
    frames=26,
    side=256,
    long_video=30,
    videos=2,
    ready="ready-fast",
    encoder_steps=WARM_UP_STEPS + 2,
    tries=1,
    trainer=["trainer.max_epochs=1", "trainer.limit_train_batches=5", "baseline_frames=0", "logger=csv"],
    parts=["motion.width=4", "motion.patch_size=24", "features.crop_size=32", "regressor.channels=4"],
    tuning=["features.deepest=heads", "features.max_crops=16", "regressor.centres=20", "regressor.noises=[100]"],
)


class Busy(Callback):
    """The share of a fit's time in which a kernel runs, as `nvidia-smi` tells it. On a CPU, in which its cores work."""

    percent: ClassVar[float]

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *args: Any) -> None:
        if trainer.global_step == WARM_UP_STEPS:
            self.samples: list[float] = []
            self.ended = threading.Event()
            self.thread = threading.Thread(target=self._watch, args=[module.device], daemon=True)
            self.thread.start()

    def _watch(self, device: torch.device) -> None:
        while not (self.samples and self.ended.is_set()):
            began, worked = time.perf_counter(), time.process_time()
            time.sleep(0.2)
            cores = (time.process_time() - worked) / (time.perf_counter() - began)
            self.samples.append(
                _gpu_percent(device) if device.type == "cuda" else 100 * cores / torch.get_num_threads()
            )

    def on_train_end(self, *args: Any) -> None:
        self.ended.set()
        self.thread.join()
        Busy.percent = mean(self.samples)


def _gpu_percent(device: torch.device) -> float:
    identity = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"
    query = ["nvidia-smi", identity, "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
    return float(subprocess.run(query, capture_output=True, text=True, check=True).stdout)


class Bench(NamedTuple):
    scratch: Path
    device: str
    size: Size

    def training(self, name: str, cache: str, target: float, *overrides: str) -> float:
        """The seconds of the whole command."""
        words = ["data=folder", f"data.root='{self.scratch / 'data'}'", f"hydra.run.dir='{self.scratch / name}'"]
        words += [f"cache_dir='{self.scratch / cache}'", f"trainer.accelerator={self.device}", "tuned_for=gpu"]
        command = [sys.executable, "-m", "rstv_lightning", "train", *words, *self.size.trainer, *overrides]
        limit = BEYOND * max(target, 30) if self.device == "cuda" else None
        return seconds(lambda: subprocess.run(command, stdout=sys.stderr, check=True, timeout=limit), 1)

    def one_video(self, model: str | Path) -> float:
        """Frames a second."""
        estimator = PoseEstimator.load(model, self.device)
        estimator.predict(self.scratch / "data/test-0.mp4")
        return self.size.long_video / seconds(lambda: estimator.predict(self.scratch / "long.mp4"), self.size.tries)

    def many_videos(self) -> float:
        estimator = PoseEstimator.load(self.size.ready, self.device)
        videos = [self.scratch / f"data/test-{number}.mp4" for number in range(self.size.videos)]
        estimator.predict_many(videos, end=0.2)
        return len(videos) * self.size.frames / seconds(lambda: estimator.predict_many(videos), self.size.tries)

    def encoder_busy(self) -> float:
        words = [
            "features=cnn",
            "motion=labels",
            "tuned_for=gpu",
            f"+trainer.callbacks=[{{_target_: {__name__}.Busy}}]",
        ]
        words += [f"trainer.max_steps={self.size.encoder_steps}"]
        words += [word for word in self.size.parts if word.startswith("features.")]
        context = context_in(
            self.scratch / "data", self.scratch / "cache", self.scratch / "encoder", self.device, *words
        )
        fit_encoder(context, cast(Encoder, context.model.features), cast(EncoderConfig, context.config.features))
        return Busy.percent


def write_data(scratch: Path, size: Size) -> None:
    """The long video is a test clip, forwards and backwards in turn."""
    write_copies(scratch / "data", size.clips, size.frames, size.side)
    pictures = [frame.image for frame in read_frames(scratch / "data/test-0.mp4")]
    looped = islice(cycle(pictures + pictures[-2:0:-1]), size.long_video)
    write_video(scratch / "long.mp4", ((number / RATE, picture) for number, picture in enumerate(looped)), RATE)


def measure(bench: Bench) -> tuple[Rows, bool]:
    """The table, and whether every row has a figure. One that fails does not stop the others."""
    size = bench.size
    ready = size.ready
    figures: list[tuple[str, str, Callable[[], float]]] = [
        ("Default training, cold, s", "<= 90", lambda: bench.training("default", "cache", 90, *size.parts)),
        ("A further window, s", "<= 15", lambda: bench.training("window", "cache", 15, *size.parts, "window=12")),
        (f"init={ready}, cold, s", "<= 90", lambda: bench.training("tuned", "cold", 90, f"init={ready}", *size.tuning)),
        ("Default model, one video, frames/s", ">= 2,500", lambda: bench.one_video(bench.scratch / "default/model")),
        (f"{ready}, one video, frames/s", ">= 1,500", lambda: bench.one_video(ready)),
        (f"{ready}, {size.videos} videos, frames/s", ">= 10,000", bench.many_videos),
        ("Busy while an encoder trains, %", ">= 80", bench.encoder_busy),
    ]
    name = torch.cuda.get_device_name() if bench.device == "cuda" else "CPU"
    rows: Rows = [[f"{name}, {torch.get_num_threads()} cores", "Measured", "Target"]]
    whole = True
    for title, target, figure in figures:
        try:
            rows.append([title, f"{figure():,.0f}", target])
        except subprocess.TimeoutExpired as error:
            rows.append([title, f"over {error.timeout:.0f}", target])
        except Exception as error:
            print(f"{title} failed: {error!r}", file=sys.stderr)
            rows.append([title, "failed", target])
            whole = False
    return rows, whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--quick", action="store_true", help="tiny data and networks, whose figures mean nothing")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no CUDA device; try --device cpu --quick")
    began = time.perf_counter()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        bench = Bench(Path(folder), arguments.device, QUICK if arguments.quick else FULL)
        write_data(bench.scratch, bench.size)
        PoseEstimator.load(bench.size.ready, bench.device).predict(bench.scratch / "long.mp4", end=0.2)  # its first use
        rows, whole = measure(bench)
    print(f"\n{aligned(rows)}\n\nThis took {time.perf_counter() - began:.0f} s.")
    sys.exit(not whole)


if __name__ == "__main__":
    main()
