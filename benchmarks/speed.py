"""Frames a second from video file to poses, beside decoding alone. Usage: speed.py VIDEO X,Y,W,H MODEL..."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rstv_lightning import PoseEstimator
from rstv_lightning.io.video import read_frames


def best_seconds(work: Callable[[], object]) -> float:
    spans = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        spans.append(time.perf_counter() - start)
    return min(spans)


def command(model: str, video: str, box: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        words = ["predict", model, video, "--box", box, "--format", "npz", "--out", out]
        subprocess.run([sys.executable, "-m", "rstv_lightning", *words], check=True, capture_output=True)


def main(video: str, box: str, *models: str) -> None:
    def decode() -> int:
        return sum(frame.image is not None for frame in read_frames(Path(video)))

    frames = decode()
    print(f"Decoding {frames} frames to RGB: {frames / best_seconds(decode):.0f} frames/s")
    for model in models:
        call = best_seconds(partial(PoseEstimator.load(model).predict, video, [float(x) for x in box.split(",")]))
        whole = best_seconds(partial(command, model, video, box))
        print(f"{model}: {frames / call:.0f} frames/s from Python; {whole:.1f} s for the whole command")


if __name__ == "__main__":
    main(*sys.argv[1:])
