"""`rstv predict`."""

import glob
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from rstv_lightning.errors import DamagedVideoWarning, InputError
from rstv_lightning.export.tables import write_csv, write_trc
from rstv_lightning.export.world import World
from rstv_lightning.inference.assembly import size_for
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.inference.everyone import FIRST
from rstv_lightning.inference.request import checked_people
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
OPTIONS = ("box", "calibration", "camera", "height", "units", "up", "detector", "fps", "start", "end")


def main(arguments: Namespace) -> None:
    refuse_inside_dataset(arguments.out, "--out")
    name, videos = _model_and_videos(arguments.inputs)
    model = PoseEstimator.load(name, arguments.device, lean=True)
    # What is wrong for every video is said once.
    size_for(model.spec, arguments.height)
    if arguments.people:
        checked_people(arguments.people, arguments.box, arguments.height)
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
    overlay = arguments.out / f"{stem}.mp4"
    kinds = [kind for kind in arguments.format if kind != "mp4"]
    name = f"{glob.escape(stem)}.person-*" if arguments.people else glob.escape(stem)
    _require_unused(path for kind in kinds for path in arguments.out.glob(f"{name}.{kind}"))
    _require_unused([overlay] if "mp4" in arguments.format else [])
    fps = arguments.fps or model.spec.frame_rate
    people = _poses(model, video, fps, arguments)

    frames = read_frames(video, fps, lambda said_above: None, start=arguments.start, end=arguments.end)
    first = next(frames)
    camera = model.camera(video, first.size, arguments.calibration, arguments.camera, arguments.units)
    calibrated = arguments.calibration is not None
    world = World(camera, arguments.up or model.default_up(camera, calibrated) or "-y", calibrated)
    for prediction in people:
        own = f"{stem}.person-{prediction.person}" if prediction.person else stem
        written = [
            path for kind in kinds for path in _write(arguments.out / f"{own}.{kind}", prediction, model, world, fps)
        ]
        _describe(prediction, f"{video}, person {prediction.person}" if prediction.person else str(video), written)
    if "mp4" in arguments.format:
        write_overlay(overlay, chain([first], frames), people, model.skeleton, world)
        print(f"{video}: wrote {overlay}")
    if isinstance(arguments.people, int) and len(people) < arguments.people:
        print(f"{video}: only {len(people)} of the {arguments.people} people were found")
    if sources := sorted({prediction.size_source for prediction in people} - {"height"}):
        whose = "people's sizes are" if arguments.people else "the person's size is"
        remedy = "--box with --height MM sets one" if arguments.people else "--height MM sets it"
        print(f"{video}: {whose} from the {' or the '.join(sources)}; {remedy}")


def _require_unused(paths: Iterable[Path]) -> None:
    for path in filter(Path.exists, paths):
        raise InputError(f"{path} already exists; choose another --out, or remove it")


def _poses(model: PoseEstimator, video: Path, fps: float, arguments: Namespace) -> list[Prediction]:
    options = {name: getattr(arguments, name) for name in OPTIONS}
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", DamagedVideoWarning)
        if arguments.people:
            people = model.predict_people(video, arguments.people, **options)
        else:
            people = [model.predict(video, **options)]
    for notice in notices:
        print(f"warning: {notice.message}", file=sys.stderr)
    if video.is_dir() and not arguments.fps:
        print(f"{video}: without --fps, its pictures are taken to be {fps:g} a second")
    if not any(prediction.tracked.any() for prediction in people):
        raise InputError(_nobody_message(model, video, arguments))
    if arguments.people and arguments.box and people[0].person != FIRST:
        print(f"warning: nobody was found in the --box in {video}, so there is no person 1", file=sys.stderr)
    return people


def _write(path: Path, prediction: Prediction, model: PoseEstimator, world: World, fps: float) -> list[Path]:
    match path.suffix:
        case ".npz":
            prediction.save(path)
        case ".csv":
            write_csv(path, prediction, world)
        case ".trc":
            write_trc(path, prediction, world, fps)
        case ".bvh":
            return _write_bvh_files(path, prediction, model, world)
    return [path]


def _describe(prediction: Prediction, who: str, written: list[Path]) -> None:
    found = prediction.tracked.sum()
    count = len(prediction.tracked)
    lost = "" if found == count else f" (the person was lost, or absent, in the other {count - found})"
    files = f"; wrote {', '.join(map(str, written))}" if written else ""
    print(f"{who}: tracked {found} of {count} frames{lost}{files}")
    if (prediction.people_seen or 0) > 1:
        print(
            f"{who}: {prediction.people_seen} people were seen, and the first who was prominent was followed. "
            "Pick another with --box X,Y,W,H, or follow everyone with --people all."
        )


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
    _require_unused(paths)
    for target, part in zip(paths, map(prediction.at, tracklets), strict=True):
        write_bvh(target, world.joints_y_up(part), part.time, model.skeleton, model.spec.frame_rate)
    if len(tracklets) > 1 or not prediction.tracked.all():
        longest = tracklets[0]
        print(f"{path} holds frames {longest.start} to {longest.stop - 1}, the longest stretch that was tracked")
    return paths
