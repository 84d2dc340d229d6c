"""Time prediction through each interface, beside MediaPipe and beside decoding alone; then each stage and each fit.

The ready models are always timed. Both sides count decoding and not start-up, and give the median of three tries.
"""

import argparse
from collections import deque
from contextlib import nullcontext
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import av
import torch
from av.video.reformatter import VideoReformatter
from measuring import TRIES, command, one_core, seconds
from peer import run_mediapipe
from speed_of_stages import prediction_stages, training_stages

from rstv_lightning import PoseEstimator
from rstv_lightning.io.video import frame_rate, read_frames, write_video
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.spec import READY_MODELS


def played_for(video: Path, frames: int, target: Path) -> Path:
    """Forwards and backwards, so that the person never jumps."""
    times, images = zip(*((frame.time, frame.image) for frame in read_frames(video)), strict=True)
    rate = frame_rate(torch.tensor(times).numpy()) or 25
    pictures = islice(cycle(images + images[-2:0:-1]), frames)
    write_video(target, ((number / rate, image) for number, image in enumerate(pictures)), rate)
    return target


def decode(video: Path, to_rgb: bool) -> int:
    """PyAV alone, on every core."""
    with av.open(video) as container:
        track = container.streams.video[0]
        converter = VideoReformatter()
        track.codec_context.thread_count = torch.get_num_threads()
        track.codec_context.thread_type = "AUTO"
        frames = container.decode(track)
        if to_rgb:
            frames = (converter.reformat(frame, format="rgb24", threads=1) for frame in frames)
        return sum(1 for _ in frames)


def stream(model: PoseEstimator, video: Path) -> None:
    deque(model.stream((frame.time, frame.image) for frame in read_frames(video)), 0)


def rates(video: Path, models: dict[str, PoseEstimator], peer: Path | None) -> dict[str, float]:
    """Frames a second from file to poses, finding the person included."""
    count = decode(video, False)
    work = {"Decoding alone": partial(decode, video, False), "Decoding to RGB": partial(decode, video, True)}
    found = {name: count / seconds(step) for name, step in work.items()}
    if peer:
        wanted = {str(peer / "timed.npy"): (str(video), 1)}
        found["MediaPipe"] = median(run_mediapipe(wanted, peer) for _ in range(TRIES))
    for name, model in models.items():
        found[f"{name}: predict"] = count / seconds(partial(model.predict, video))
        if count < 500:
            found[f"{name}: tracked, %"] = 100 * model.predict(video).tracked.mean()
            found[f"{name}: stream"] = count / seconds(partial(stream, model, video), 1)
    return found


def whole_commands(clips: dict[str, Path], models: dict[str, Path], device: str) -> Rows:
    def predict(model: Path, clip: Path, formats: str) -> tuple[float, float, float]:
        with TemporaryDirectory() as out:
            return command("predict", model, clip, "--format", formats, "--device", device, "--out", out)

    rows: Rows = [["rstv --help", *min(command("--help") for _ in range(3))]]
    for name, model in models.items():
        for formats in ("npz", "npz,mp4"):
            rows.append(
                [
                    f"{name}: two seconds, {formats}",
                    *min(predict(model, clips["two seconds"], formats) for _ in range(2)),
                ]
            )
        rows += [[f"{name}: {clip}, npz", *predict(model, clips[clip], "npz")] for clip in ("small", "ten times small")]
    return [
        ["Command", "Seconds", "Peak MB"],
        *([name, f"{spent:.2f}", f"{peak:.0f}"] for name, spent, _, peak in rows),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=Path, help="a video of a few seconds, of ordinary size")
    parser.add_argument("large", type=Path, help="one at 1080p")
    parser.add_argument("models", nargs="*", metavar="NAME=MODEL[,MODEL]", help="trained ones; a second is for LARGE")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer", type=Path, default=Path("outputs/mediapipe"), help="for MediaPipe's environment")
    arguments = parser.parse_args()
    trained = {name: paths.split(",") for name, _, paths in (word.partition("=") for word in arguments.models)}
    given = {name: [name] for name in READY_MODELS} | trained
    folders = {name: Path(paths[0]) for name, paths in given.items()}
    models = {name: PoseEstimator.load(folder, arguments.device) for name, folder in folders.items()}
    for_large = models | {name: PoseEstimator.load(own[1], arguments.device) for name, own in given.items() if own[1:]}
    times = torch.tensor([frame.time for frame in read_frames(arguments.small)])
    with TemporaryDirectory() as scratch:
        clips = {
            "two seconds": played_for(arguments.small, int((times < 2).sum()), Path(scratch, "short.mp4")),
            "small": arguments.small,
            "ten times small": played_for(arguments.small, 10 * len(times), Path(scratch, "long.mp4")),
            "large": arguments.large,
        }
        columns = {}
        for name, pinned in [(name, False) for name in clips] + [("small", True), ("large", True)]:
            with one_core() if pinned else nullcontext():
                peer = arguments.peer if name in ("small", "large") else None
                columns[name + ", one core" * pinned] = rates(
                    clips[name], for_large if name == "large" else models, peer
                )
        rows = [[name, *(column.get(name) for column in columns.values())] for name in columns["small"]]
        print(aligned([["Frames a second", *columns], *rows]), end="\n\n", flush=True)
        print(aligned(whole_commands(clips, folders, arguments.device)), end="\n\n", flush=True)
        if trained:
            print(aligned(prediction_stages(arguments.small, {name: models[name] for name in trained})), end="\n\n")
            print(aligned(training_stages(Path(scratch), arguments.device)))


if __name__ == "__main__":
    main()
