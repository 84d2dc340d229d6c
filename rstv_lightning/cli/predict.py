"""`rstv predict`."""

from argparse import Namespace
from pathlib import Path

from rstv_lightning.errors import InputError
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.io.files import refuse_inside_dataset, require_file
from rstv_lightning.io.units import axis_vector
from rstv_lightning.io.video import read_frames
from rstv_lightning.reports.overlay import write_overlay


def predict(arguments: Namespace) -> None:
    targets = _targets(arguments.videos, arguments.out, arguments.format)
    model = PoseEstimator.load(arguments.model, arguments.device)
    up = axis_vector(arguments.up or (model.spec.up if arguments.calibration else "-y"), "--up")
    lens = arguments.calibration, arguments.camera
    for video, files in zip(arguments.videos, targets, strict=True):
        prediction = model.predict(
            video, arguments.box, *lens, height=arguments.height, units=arguments.units, up=arguments.up
        )
        if "npz" in files:
            prediction.save(files["npz"])
        if "mp4" in files:
            camera = model.camera(video, next(read_frames(video)).size, *lens, arguments.units)
            write_overlay(files["mp4"], video, prediction, model.skeleton, camera, up)
        written = ", ".join(map(str, files.values()))
        print(f"{video}: tracked {prediction.tracked.sum()} of {len(prediction.tracked)} frames; wrote {written}")
    if not arguments.calibration:
        focal = model.spec.relative_focal
        print(f"Without --calibration, root assumes a focal length of {focal:.2f} times the picture's longer side.")


def _targets(videos: list[Path], out: Path, formats: list[str]) -> list[dict[str, Path]]:
    """Each video's output files, none of which exists yet."""
    refuse_inside_dataset(out, "--out")
    targets = []
    stems: dict[str, Path] = {}
    for video in videos:
        require_file(video, "video")
        if video.stem.lower() in stems:
            raise InputError(f"{stems[video.stem.lower()]} and {video} share a name; predict each with its own --out")
        stems[video.stem.lower()] = video
        targets.append({kind: out / f"{video.stem}.{kind}" for kind in formats})
        for path in targets[-1].values():
            if path.exists():
                raise InputError(f"{path} already exists; choose another --out, or remove it")
    return targets
