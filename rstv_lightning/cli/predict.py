"""`rstv predict`."""

import sys
import warnings
from argparse import Namespace
from itertools import chain
from pathlib import Path

from rstv_lightning.errors import DamagedVideoWarning, InputError
from rstv_lightning.export.tables import write_csv, write_trc
from rstv_lightning.export.world import World
from rstv_lightning.inference.assembly import size_for
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.io.calibration import read_camera
from rstv_lightning.io.files import refuse_inside_dataset
from rstv_lightning.io.frame_folders import holds_pictures
from rstv_lightning.io.model_folder import is_model_folder, names_ready_model
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector
from rstv_lightning.io.video import read_frames
from rstv_lightning.reports.overlay import write_overlay
from rstv_lightning.spec import READY_MODELS

MODEL_SUFFIXES = (".json", ".safetensors", ".ckpt", ".onnx")


def main(arguments: Namespace) -> None:
    refuse_inside_dataset(arguments.out, "--out")
    name, videos = _model_and_videos(arguments.inputs)
    model = PoseEstimator.load(name, arguments.device, lean=True)
    # What is wrong for every video is said once.
    size_for(model.spec, arguments.height)
    axis_vector(arguments.up or "z", "--up")
    if arguments.calibration:
        units = arguments.units or model.default_units(arguments.calibration, arguments.camera)
        camera = read_camera(arguments.calibration, arguments.camera, units)
        up = arguments.up or model.default_up(camera, calibrated=True)
        if not (arguments.units and arguments.up):
            print(f"The calibration is taken to be in {units}, with {up} up. If not, give --units and --up.")
    model.detector(arguments.detector)
    failures = 0
    for video, stem in _stems(videos).items():
        try:
            _predict(model, video, stem, arguments)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            failures += 1
    if not arguments.calibration and failures < len(videos):
        lens = "a phone's lens" if model.spec.is_ready else "the training cameras' lens"
        print(
            f"Without --calibration, positions are measured from the camera, which is assumed to be level, with "
            f"{lens}: a focal length of {model.spec.relative_focal:.2f} times the picture's longer side."
        )
    if failures:
        raise SystemExit(2)


def _model_and_videos(inputs: list[Path]) -> tuple[Path, list[Path]]:
    """What may be a mistyped model is never taken for a video, or the others would get the wrong model's poses."""
    first, *others = inputs
    if names_ready_model(first) or is_model_folder(first):
        if not others:
            raise InputError(f"{first} is a model; name a video after it")
        return first, others
    is_video = holds_pictures(first) if first.is_dir() else first.exists() and first.suffix not in MODEL_SUFFIXES
    if others and not is_video:
        raise InputError(
            f"{first} is neither a video nor a model, which is a run's model/ folder or ready or ready-fast"
        )
    return Path(READY_MODELS[0]), inputs


def _stems(videos: list[Path]) -> dict[Path, str]:
    """The name of each video's files. Later videos with a stem that is taken get a number."""
    own = {video: video.resolve().name if video.is_dir() else video.stem for video in videos}
    stems: dict[Path, str] = {}
    for video, stem in own.items():
        taken = {name.casefold() for name in stems.values()}
        number = 1
        while stem.casefold() in taken or (number > 1 and stem.casefold() in map(str.casefold, own.values())):
            number += 1
            stem = f"{own[video]}-{number}"
        stems[video] = stem
    return stems


def _predict(model: PoseEstimator, video: Path, stem: str, arguments: Namespace) -> None:
    files = {kind: arguments.out / f"{stem}.{kind}" for kind in arguments.format}
    for path in filter(Path.exists, files.values()):
        raise InputError(f"{path} already exists; choose another --out, or remove it")
    lens = (arguments.calibration, arguments.camera)
    fps = arguments.fps or model.spec.frame_rate
    options = {name: getattr(arguments, name) for name in ("height", "units", "up", "detector", "fps", "start", "end")}
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", DamagedVideoWarning)
        prediction = model.predict(video, arguments.box, *lens, **options)
    for notice in notices:
        print(f"warning: {notice.message}", file=sys.stderr)
    if video.is_dir() and not arguments.fps:
        print(f"{video}: without --fps, its pictures are taken to be {fps:g} a second")

    if not prediction.tracked.any():
        raise InputError(_nobody_message(model, video, arguments))

    frames = read_frames(video, fps, lambda said_above: None, start=arguments.start, end=arguments.end)
    first = next(frames)
    camera = model.camera(video, first.size, *lens, arguments.units)
    calibrated = arguments.calibration is not None
    world = World(camera, arguments.up or model.default_up(camera, calibrated) or "-y", calibrated)
    written = [path for kind, path in files.items() if kind != "bvh"]
    if "npz" in files:
        prediction.save(files["npz"])
    if "csv" in files:
        write_csv(files["csv"], prediction, world)
    if "trc" in files:
        write_trc(files["trc"], prediction, world, fps)
    if "bvh" in files:
        written += _write_bvh_files(files["bvh"], prediction, model, world)
    if "mp4" in files:
        write_overlay(files["mp4"], chain([first], frames), prediction, model.skeleton, world)
    found = prediction.tracked.sum()
    count = len(prediction.tracked)
    lost = "" if found == count else f" (the person was lost, or absent, in the other {count - found})"
    print(f"{video}: tracked {found} of {count} frames{lost}; wrote {', '.join(map(str, written))}")
    if prediction.size_source != "height":
        print(f"{video}: the person's size is from the {prediction.size_source}; --height MM sets it")


def _nobody_message(model: PoseEstimator, video: Path, arguments: Namespace) -> str:
    advice = "point them out with --box X,Y,W,H, or crop the video so that they are larger"
    if arguments.box:
        advice = "check that --box is left, top, width and height in the first frame, or leave it out"
    if not model.spec.is_ready:
        advice += ". This model knows only what it was trained on; for people anywhere, leave the model out"
    return f"nobody was found in {video}, so nothing was written. If someone is in it, {advice}"


def _write_bvh_files(path: Path, prediction: Prediction, model: PoseEstimator, world: World) -> list[Path]:
    """BVH cannot hold a gap, so each tracklet is a file, and the longest has the plain name."""
    from rstv_lightning.export.bvh import write_bvh  # SciPy is slow to import

    tracklets = sorted(prediction.tracklets(), key=lambda rows: rows.stop - rows.start, reverse=True)
    paths = [
        path.with_suffix(f".frames-{rows.start}-{rows.stop - 1}.bvh") if place else path
        for place, rows in enumerate(tracklets)
    ]
    for taken in filter(Path.exists, paths):
        raise InputError(f"{taken} already exists; choose another --out, or remove it")
    for target, part in zip(paths, map(prediction.at, tracklets), strict=True):
        write_bvh(target, world.joints_y_up(part), part.time, model.skeleton, model.spec.frame_rate)
    if tracklets and not prediction.tracked.all():
        longest = tracklets[0]
        print(f"{path} holds frames {longest.start} to {longest.stop - 1}, the longest stretch that was tracked")
    return paths
