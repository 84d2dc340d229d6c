"""What the form of a video costs a model, and what `rstv calibrate` recovers. Usage: robustness.py RUN_DIR DATASET

It uses the dataset's longest test clip, and the run's predictions of all of them.
"""

import json
import sys
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import torch
from PIL import Image as Pillow

from rstv_lightning import PoseEstimator
from rstv_lightning.datasets.clicks import Clicks, calibrate
from rstv_lightning.datasets.clip import Clip
from rstv_lightning.datasets.scans import scan_video
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.geometry.timeline import interpolate
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.frames import Image
from rstv_lightning.io.poses import Recording
from rstv_lightning.io.video import frame_rate
from rstv_lightning.reports.tables import Rows, aligned

CLOCK = Fraction(1, 60000)
CODECS = {
    "libx264": {"crf": "16", "preset": "veryfast"},
    "libx264rgb": {"crf": "0", "preset": "ultrafast"},
    "libvpx-vp9": {"crf": "12", "b": "0", "deadline": "realtime", "cpu-used": "8"},
    "mpeg4": {"b": "8M"},
}


def saved(
    path: Path, images: list[Image], times: np.ndarray, codec: str = "libx264", pixels: str = "yuv420p", turn: int = 0
) -> Path:
    with av.open(str(path), "w") as container:
        rate = Fraction(1 / np.median(np.diff(times))).limit_denominator(1001)
        stream = container.add_stream(codec, rate, CODECS[codec])
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt = pixels
        encoder.time_base = clock = 1 / rate if path.suffix == ".avi" else CLOCK
        stream.set_display_rotation(turn)
        for time, image in zip(times.tolist(), images, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts = round(time / clock)
            frame.time_base = clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def variants(clip: Clip, folder: Path) -> dict[str, Path]:
    images = [frame.image for frame in clip.frames()]
    times = (clip.times - clip.times[0]).numpy()

    def sized(zoom: float) -> list[Image]:
        width, height = (round(zoom * side) | 1 for side in clip.camera.size)
        return [np.asarray(Pillow.fromarray(image).resize((width, height))) for image in images]

    def at_rate(rate: float) -> Path:
        """Each picture is the nearest that there is."""
        ticks = np.arange(0, times[-1], 1 / rate)
        return saved(folder / f"{rate}.mp4", [images[np.abs(times - tick).argmin()] for tick in ticks], ticks)

    kept = np.flatnonzero(np.random.default_rng(0).random(len(times)) < 0.75 + (times == 0))
    (folder / "frames").mkdir()
    for number, image in enumerate(images, 1):
        Pillow.fromarray(image).save(folder / "frames" / f"{number}.jpg", quality=95)
    turned = {
        f"Rotation tag, {turn}": saved(
            folder / f"{turn}.mp4",
            [np.rot90(image, -turn // 90) for image in images],
            times,
            "libx264rgb",
            "rgb24",
            turn,
        )
        for turn in (90, 180, 270)
    }
    return turned | {
        "MOV": saved(folder / "é [1].mov", images, times),
        "AVI, MPEG-4": saved(folder / "a.avi", images, times, "mpeg4"),
        "WebM, VP9": saved(folder / "a.webm", images, times, "libvpx-vp9"),
        "MKV, 10 bits": saved(folder / "a.mkv", images, times, pixels="yuv420p10le"),
        "A folder of JPEGs": folder / "frames",
        "0.75 times the size, odd": saved(folder / "small.mp4", sized(0.75), times, pixels="yuv444p"),
        "1.7 times the size, odd": saved(folder / "large.mp4", sized(1.7), times, pixels="yuv444p"),
        "29.97 frames a second": at_rate(30000 / 1001),
        "120 frames a second": at_rate(120),
        "A variable rate": saved(folder / "variable.mp4", [images[row] for row in kept], times[kept]),
        "10 frames a second": at_rate(10),
        "Grey": saved(folder / "grey.mkv", images, times, pixels="gray"),
    }


def video_rows(model: PoseEstimator, clip: Clip) -> Rows:
    plain = model.predict(clip.video).at(slice(clip.start, clip.start + len(clip)))
    rows: Rows = [["Video", "From the plain clip", "MPJPE"]]
    rate = frame_rate(clip.times.numpy())
    with TemporaryDirectory() as folder:
        predictions = {"Plain": plain}
        for name, video in variants(clip, Path(folder)).items():
            predictions[name] = model.predict(video, fps=rate if video.is_dir() else None)
        for name, prediction in predictions.items():
            joints = torch.from_numpy(prediction.joints)
            times = torch.from_numpy(prediction.time - prediction.time[0])
            references = (torch.from_numpy(plain.joints), model.skeleton.relative(clip.joints))
            gaps = (joints - interpolate(own, clip.times - clip.times[0], times) for own in references)
            rows.append([name, *(float(gap.norm(dim=-1).mean()) for gap in gaps)])  # NaN if any frame is lost
    return rows


def calibration(clip: Clip, seed: int) -> tuple[float, float]:
    """From 36 points with 2 pixels of noise: the offset's error in frames, and the reprojection's in pixels."""
    torch.manual_seed(seed)
    world = (clip.joints.double() - clip.camera.translation) @ clip.camera.rotation
    offset = float(torch.rand(()))
    rows = torch.randint(len(clip), (36,))
    points = torch.randint(world.shape[1], (36,))
    true = clip.camera.project(clip.joints.double())
    clicks = Clicks([], clip.start + rows, points, true[rows, points] + 2 * torch.randn(36, 2))
    fit = calibrate(clicks, Recording([], world, clip.times + offset), scan_video(clip.video, clip.fps, Cache(None)))
    misses = (fit.camera.project(fit.camera.from_world(world)) - true).norm(dim=-1)
    return abs(fit.offset - offset) / float(clip.times.diff().median()), float(misses.nanmean())


def main(run: Path, root: Path) -> None:
    clips = read_dataset(root, cache=Cache(None)).split("test")
    model = PoseEstimator.load(run)
    records = json.loads((run / "metrics.json").read_text())["protocol"]["clips"]
    found = torch.cat([torch.from_numpy(np.load(run / record["predictions"])["root"]) for record in records])
    true = torch.cat(
        [
            clip.joints[own["start"] - clip.start :, model.skeleton.root]
            for clip, own in zip(clips, records, strict=True)
        ]
    )
    print(
        f"The root's median error is {((found - true).norm(dim=1) / true.norm(dim=1)).nanmedian():.1%} of its distance."
    )
    print(aligned(video_rows(model, max(clips, key=len))))
    offsets, pixels = torch.tensor([calibration(clip, seed) for seed, clip in enumerate(clips[::5])]).T
    print(f"Calibrating {len(offsets)} clips.\nOffset, frames: {offsets.numpy().round(1)}")
    print(f"Reprojection, pixels: {pixels.numpy().round(1)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
