"""Angles and gait from one camera, against the labels'.

python benchmarks/gait.py STUDIO:test PARKOUR:test
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rstv_lightning import PoseEstimator
from rstv_lightning.analysis.angles import joint_angles
from rstv_lightning.analysis.gait import Footfall, Gait, measure_gait
from rstv_lightning.analysis.movement import SIDES, Movement
from rstv_lightning.analysis.summary import Analysis
from rstv_lightning.config import Protocol
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.evaluation.angle_errors import upright
from rstv_lightning.evaluation.protocol import Scoring
from rstv_lightning.evaluation.shared_joints import on_skeleton
from rstv_lightning.geometry.rotations import angle_between
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector

FOUND_WITHIN = 0.2  # seconds


def labelled(clip: Clip, dataset: Dataset) -> Movement:
    return Movement.of(clip.times.numpy(), upright(clip.joints, clip, dataset.up), dataset.skeleton.names)


def true_gait(truth: Movement) -> Gait:
    """Events are the labels' plain turning points. A stride runs from one strike's ankle to the next one's."""
    gait = measure_gait(truth, [slice(0, len(truth.times))])

    def with_plain_stride(own: Footfall) -> Footfall:
        if own.stride_time is None:
            return own
        level = truth.point(f"{own.side}_ankle")[:, [0, 2]].T
        way = [np.diff(np.interp([own.time, own.time + own.stride_time], truth.times, axis)) for axis in level]
        return own._replace(stride_length=float(np.linalg.norm(way)))

    return replace(gait, footfalls=list(map(with_plain_stride, gait.footfalls)))


def bend(movement: Movement, side: str) -> np.ndarray:
    """The plain angle between thigh and shank, which owes nothing to our conventions."""
    hip, knee, ankle = (movement.point(f"{side}_{part}") for part in ("hip", "knee", "ankle"))
    return angle_between(knee - hip, ankle - knee)


def report_knees(pairs: Sequence[tuple[Analysis, Movement]]) -> None:
    everywhere, plain, written = [], [], []
    for analysis, truth in pairs:
        guessed = joint_angles(replace(analysis.movement, sure=np.ones_like(analysis.movement.sure)))
        true = joint_angles(truth)
        for side in SIDES:
            name = f"{side}_knee_flexion"
            everywhere.append(guessed[name] - true[name])
            plain.append(guessed[name] - bend(truth, side))
            written.append(analysis.angles[name] - true[name])
    errors = [np.abs(np.concatenate(own)) for own in (everywhere, plain, written)]
    print(
        f"  Knee flexion: {np.nanmean(errors[0]):.2f} degrees; {np.nanmean(errors[1]):.2f} against the plain angle; "
        f"{np.nanmean(errors[2]):.2f} in the {np.isfinite(errors[2]).sum() / np.isfinite(errors[0]).sum():.1%} "
        "that are sure enough to be written"
    )


def report_gait(title: str, pairs: Sequence[tuple[Gait, Gait]]) -> None:
    lags: dict[str, list[float]] = {"heel_strike": [], "toe_off": []}
    strides, stances, speeds, cadences = [], [], [], []
    for found, true in pairs:
        for event in true.events:
            times = [own.time for own in found.events if (own.side, own.name) == (event.side, event.name)]
            lags[event.name].append(min((abs(time - event.time) for time in times), default=np.inf))
        for footfall in (own for own in true.footfalls if own.stride_length):
            for own in found.footfalls:
                if own.side == footfall.side and own.stride_length and abs(own.time - footfall.time) < FOUND_WITHIN:
                    strides.append(own.stride_length / (footfall.stride_length or 1) - 1)
                    stances += (
                        [own.stance_share - footfall.stance_share] if own.stance_share and footfall.stance_share else []
                    )
        for kind in found.summaries().keys() & true.summaries().keys():
            ours, theirs = found.summaries()[kind], true.summaries()[kind]
            speeds.append(ours["speed"] / theirs["speed"] - 1)
            cadences.append(ours["cadence"] / theirs["cadence"] - 1)
    print(f"  {title}:")
    for name, each in lags.items():
        near = np.array([lag for lag in each if lag < FOUND_WITHIN])
        print(
            f"    {len(each)} of {name}: {len(near) / len(each):.1%} found, {1000 * near.mean():.0f} ms off, "
            f"{np.mean(np.array(each) <= 0.0401):.1%} within 40 ms"
        )
    extra = sum(len(found.footfalls) for found, _ in pairs) - sum(lag < FOUND_WITHIN for lag in lags["heel_strike"])
    print(f"    {extra} strikes that the labels lack")
    for name, errors in (
        ("stride length", strides),
        ("stance share", stances),
        ("speed", speeds),
        ("cadence", cadences),
    ):
        print(f"    {name}: {np.mean(np.abs(errors)):.1%} off, and {np.mean(errors):+.1%} on average")


def on_treadmill(prediction: Prediction, up: str) -> Prediction:
    """The same poses with no travel, so that only the feet tell the speed."""
    assert prediction.rotation is not None
    vertical = prediction.rotation @ axis_vector(up, "up")
    return replace(prediction, root=np.outer(prediction.root @ vertical, vertical))


def report(dataset: Dataset, clips: Sequence[Clip], predictions: Sequence[Prediction]) -> None:
    truths = [
        labelled(clip.part(len(clip) - len(own.time), len(clip)), dataset)
        for clip, own in zip(clips, predictions, strict=True)
    ]
    analyses = list(map(Analysis, predictions))
    report_knees(list(zip(analyses, truths, strict=True)))
    gaits = list(map(true_gait, truths))
    for action in ("walk", "run"):
        if rows := [row for row, clip in enumerate(clips) if clip.action == action]:
            report_gait(action, [(analyses[row].gait, gaits[row]) for row in rows])
            held = [(Analysis(on_treadmill(predictions[row], dataset.up)).gait, gaits[row]) for row in rows]
            report_gait(f"{action}, with the travel taken out", held)
    others = [own for own, clip in zip(analyses, clips, strict=True) if clip.action not in ("walk", "run")]
    with_gait = [own.prediction.video for own in others if own.gait.events]
    print(f"  A gait is reported in {len(with_gait)} of the {len(others)} other clips: {', '.join(with_gait)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", metavar="FOLDER:SPLIT")
    parser.add_argument("--model", default="ready")
    parser.add_argument("--out", type=Path, default=Path("outputs/gait"))
    arguments = parser.parse_args()
    model = PoseEstimator.load(arguments.model)
    for text in arguments.datasets:
        folder, _, split = text.rpartition(":")
        dataset = read_dataset(Path(folder))
        scoring = Scoring(model, on_skeleton(dataset, model.skeleton), Protocol(seed=0, detector=None, trim=0))
        out = arguments.out / Path(folder).name
        metrics, outcomes = scoring.evaluate(split, out)
        print(text, {name: round(error, 1) for name, error in metrics["per_angle"].items()})
        report(dataset, dataset.split(split), [Prediction.load(out / own.record["predictions"]) for own in outcomes])


if __name__ == "__main__":
    main()
