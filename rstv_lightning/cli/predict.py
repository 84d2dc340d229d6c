"""`rstv predict`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from rstv_lightning.cli.outputs import Outputs, file_name, findings, require_angles
from rstv_lightning.cli.sources import Claim, claims, content_hash, model_identity
from rstv_lightning.errors import InputError
from rstv_lightning.export.world import World, pose_files_for
from rstv_lightning.inference.assembly import size_for
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.inference.everyone import FIRST
from rstv_lightning.inference.many import VideoResult
from rstv_lightning.inference.request import checked_people
from rstv_lightning.io.calibration import read_camera
from rstv_lightning.io.files import refuse_inside_dataset
from rstv_lightning.io.frame_folders import holds_pictures
from rstv_lightning.io.model_folder import is_model_folder, names_ready_model
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector
from rstv_lightning.io.video import read_frames
from rstv_lightning.spec import READY_MODELS, PoseFiles

MODEL_SUFFIXES = (".json", ".safetensors", ".ckpt", ".onnx")
OPTIONS = ("box", "calibration", "camera", "height", "units", "up", "detector", "fps", "start", "end")


def main(arguments: Namespace) -> None:
    refuse_inside_dataset(arguments.out, "--out")
    name, videos = _model_and_videos(arguments.inputs)
    model = PoseEstimator.load(name, arguments.device, lean=True)
    _check_settings(model, arguments)
    unfinished, failures = _unfinished(claims(videos, arguments.out, _settings(name, arguments)), arguments)
    options = {name: getattr(arguments, name) for name in OPTIONS}
    with closing(model.predict_each(list(unfinished), arguments.people, **options)) as results:
        for result in results:
            try:
                _write(model, _people(model, result, arguments), result.video, unfinished[result.video], arguments)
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


def _settings(model: Path, arguments: Namespace) -> dict[str, str]:
    """All that the files' content depends on, beside the video."""
    settings = {
        f"--{name.replace('_', '-')}": str(getattr(arguments, name)) for name in (*OPTIONS, "people", "pose_axes")
    }
    calibration = content_hash(arguments.calibration) if arguments.calibration else ""
    return settings | {"--calibration": calibration, "model": model_identity(model)}


def _check_settings(model: PoseEstimator, arguments: Namespace) -> None:
    """What is wrong for every video is said once."""
    size_for(model.spec, arguments.height)
    if arguments.people:
        checked_people(arguments.people, arguments.box, arguments.height)
    axis_vector(arguments.up or "z", "--up")
    if arguments.calibration:
        read_camera(arguments.calibration, arguments.camera, arguments.units or "mm")
        pose_files_for(arguments.calibration, arguments.pose_axes)
    elif arguments.pose_axes:
        raise InputError("--pose-axes relates your pose files to a calibration; give that too")
    require_angles(model.skeleton, arguments.format)
    model.detector(arguments.detector)


def _unfinished(claimed: dict[Path, Claim], arguments: Namespace) -> tuple[dict[Path, Claim], int]:
    """The videos that still lack files, and how many are refused."""
    unfinished = {}
    refused = 0
    for video, claim in claimed.items():
        try:
            kinds = claim.missing(arguments.format)
            known = [kind for kind in kinds if kind == "mp4" or not arguments.people]
            claim.require_free([claim.folder / file_name(claim.stem, kind) for kind in known])
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            refused += 1
            continue
        if kinds:
            unfinished[video] = claim
        else:
            print(f"{video}: its files are already in {claim.folder}, as {claim.stem}.*")
    return unfinished, refused


def _write(model: PoseEstimator, people: list[Prediction], video: Path, claim: Claim, arguments: Namespace) -> None:
    kinds = claim.missing(arguments.format)
    rate = arguments.fps or model.spec.frame_rate
    frames = partial(
        read_frames, video, rate, lambda said_above: None, start=arguments.start, end=arguments.end, fps=arguments.fps
    )
    units = people[0].calibration_units
    camera = model.camera(video, next(frames()).size, arguments.calibration, arguments.camera, units)
    if camera.is_placed and not (arguments.units and arguments.up):
        print(f"{video}: the person shows the calibration to be in {units}, with {people[0].up} up")
    world = World(camera, people[0].up or "-y", bool(arguments.calibration), _pose_files(model, people[0], arguments))
    outputs = Outputs(people, model.spec, world, frames, rate)
    written = claim.write({kind: outputs.files(claim.folder, claim.stem, kind) for kind in kinds})
    for analysis in outputs.analyses:
        prediction = analysis.prediction
        who = f"{video}, person {prediction.person}" if prediction.person else str(video)
        for line in (*_facts(prediction), *findings(analysis, kinds)):
            print(f"{who}: {line}")
    if isinstance(arguments.people, int) and len(people) < arguments.people:
        print(f"{video}: only {len(people)} of the {arguments.people} people were found")
    if any(prediction.size_source != "height" for prediction in people):
        remedy = "--box with --height MM sets one" if arguments.people else "--height MM sets the"
        print(f"{video}: {remedy} person's size")
    print(f"{video}: wrote {', '.join(map(str, written))}")


def _pose_files(model: PoseEstimator, prediction: Prediction, arguments: Namespace) -> PoseFiles | None:
    """Those that the model learned from, unless this calibration has its own or is of another kind of world."""
    if not arguments.calibration:
        return None
    learned = model.spec.pose_files if prediction.up == model.spec.up.strip().lower().removeprefix("+") else None
    return pose_files_for(arguments.calibration, arguments.pose_axes) or learned


def _people(model: PoseEstimator, result: VideoResult, arguments: Namespace) -> list[Prediction]:
    if result.error:
        raise InputError(str(result.error))
    video, people = result.video, result.people
    for message in (*result.damage, *result.notices):
        print(f"warning: {message}", file=sys.stderr)
    if video.is_dir() and not arguments.fps:
        print(f"{video}: without --fps, its pictures are taken to be {model.spec.frame_rate:g} a second")
    if not any(prediction.tracked.any() for prediction in people):
        raise InputError(_nobody_message(model, video, arguments))
    if arguments.people and arguments.box and people[0].person != FIRST:
        print(f"warning: nobody was found in the --box in {video}, so there is no person 1", file=sys.stderr)
    return people


def _facts(prediction: Prediction) -> Iterator[str]:
    found = prediction.tracked.sum()
    count = len(prediction.tracked)
    lost = "" if found == count else f" (the person was lost, or absent, in the other {count - found})"
    yield f"tracked {found} of {count} frames{lost}"
    tall = f"a height of {prediction.height:.0f} mm" if prediction.height else "the size"
    yield f"{tall} is from the {'--height given' if prediction.size_source == 'height' else prediction.size_source}"
    if (prediction.people_seen or 0) > 1:
        yield (
            f"{prediction.people_seen} people were seen, and the first who was prominent was followed. "
            "Pick another with --box X,Y,W,H, or follow everyone with --people all."
        )


def _nobody_message(model: PoseEstimator, video: Path, arguments: Namespace) -> str:
    advice = "point them out with --box X,Y,W,H, or crop the video so that they are larger"
    if arguments.box:
        advice = "check that --box is left, top, width and height in the first frame, or leave it out"
    if not model.spec.is_ready:
        advice += ". This model knows only what it was trained on; for people anywhere, leave the model out"
    return f"nobody was found in {video}, so nothing was written. If someone is in it, {advice}"
