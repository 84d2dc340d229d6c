"""Triangulation against a dataset's labels, and the clock offsets of videos that are cut short at the start.

python benchmarks/triangulation.py OUT STUDIO:test LAB:all
python benchmarks/triangulation.py OUT STUDIO:train STUDIO:val --label   # writes the model-labelled dataset OUT
"""

import argparse
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from rstv_lightning import PoseEstimator
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.export.dataset import Naming, add_take, write_calibration, write_labels
from rstv_lightning.geometry.joint_names import places_by_meaning
from rstv_lightning.io.calibration import write_cameras
from rstv_lightning.io.video import frame_rate, read_frames, write_video
from rstv_lightning.multiview.triangulating import Triangulation, triangulate_videos
from rstv_lightning.ready.skeleton import LIMBS, SKELETON


def takes_of(dataset: Dataset, split: str) -> list[list[Clip]]:
    takes = defaultdict(list)
    for clip in dataset.split(split):
        takes[clip.source].append(clip)
    return list(takes.values())


def triangulated(model: PoseEstimator, clips: list[Clip], videos: list[Path], out: Path) -> Triangulation:
    write_cameras(out / ".cameras.toml", {clip.camera_name: clip.camera for clip in clips})
    return triangulate_videos(model, videos, out / ".cameras.toml")


def limb_errors(result: Triangulation, clips: list[Clip], dataset: Dataset) -> np.ndarray:
    """In the world, with nothing aligned."""
    places = places_by_meaning(dataset.skeleton.names)
    theirs = [places[SKELETON.names[joint]] for joint in LIMBS]
    found = result.people[0].in_world()[:, LIMBS]
    errors = []
    for clip in (clip for clip in clips if clip.video == clips[0].video):
        truth = ((clip.joints.double() - clip.camera.translation) @ clip.camera.rotation)[:, theirs].numpy()
        errors.append(np.linalg.norm(found[clip.start : clip.start + len(clip)] - truth, axis=-1))
    return np.concatenate(errors)


def offset_errors(model: PoseEstimator, views: list[Clip], rng: np.random.Generator, out: Path) -> list[float]:
    """In frames. Each video loses up to a second, and at most half of itself."""
    rate = frame_rate(views[0].times.numpy()) or 1
    count = sum(1 for _ in read_frames(views[0].video))
    cuts = rng.integers(0, min(round(rate), count // 2), len(views), endpoint=True)
    videos = [out / f".{clip.camera_name}.mp4" for clip in views]
    for video, clip, cut in zip(videos, views, cuts, strict=True):
        frames = enumerate(islice(read_frames(clip.video), cut, None))
        write_video(video, ((number / rate, frame.image) for number, frame in frames), rate)
    found = [own.offset or 0 for own in triangulated(model, views, videos, out).views]
    return (rate * np.array(found) - (cuts - cuts[0]))[1:].tolist()


def label(result: Triangulation, clip: Clip, out: Path) -> None:
    labels = out / f"{clip.subject}_{Path(clip.source).stem}" / "poses.npz"
    write_labels(labels, result.people[0])
    write_calibration(labels.parent, result)
    add_take(out, [labels], result, SKELETON, Naming(clip.split, clip.subject, clip.action), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("datasets", nargs="+", metavar="FOLDER:SPLIT")
    parser.add_argument("--label", action="store_true", help="write a dataset, in place of testing the clocks")
    parser.add_argument("--cameras", type=int, help="use only the first so many")
    arguments = parser.parse_args()
    model = PoseEstimator.load("ready")
    rng = np.random.default_rng(0)
    for text in arguments.datasets:
        folder, _, split = text.rpartition(":")
        dataset = read_dataset(Path(folder))
        errors, offsets, left_out, seconds = [], [], 0, 0.0
        for clips in takes_of(dataset, split):
            views = list({clip.video: clip for clip in clips}.values())[: arguments.cameras]
            began = time.perf_counter()
            result = triangulated(model, views, [clip.video for clip in views], arguments.out)
            seconds += time.perf_counter() - began
            errors.append(limb_errors(result, clips, dataset))
            left_out += sum(not own.used for own in result.views)
            if arguments.label:
                label(result, clips[0], arguments.out)
            else:
                offsets += offset_errors(model, views, rng, arguments.out)
        joined = np.concatenate(errors)
        print(
            f"{text}: limbs {np.nanmean(joined):.1f} mm in {np.isfinite(joined).mean():.1%} of the frames; "
            f"{left_out} views left out; {len(joined) / seconds:.1f} frames of all views a second on "
            f"{torch.get_num_threads()} cores"
        )
        if misses := np.abs(offsets).tolist():
            within = sum(miss <= 0.5 for miss in misses)
            print(f"  {within} of {len(misses)} offsets within half a frame", end="; ")
            print(f"mean {np.mean(misses):.2f}, worst {max(misses):.2f}")


if __name__ == "__main__":
    main()
