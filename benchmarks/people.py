"""Several people in one video: how well they keep their numbers, what they cost each other, and how long they take.

The scenes are pasted together once, and kept in the output folder.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from identity import Identity, identity
from measuring import seconds
from peer import limb_joints, run_mediapipe
from scenes import Director, Scene, write_scene

from rstv_lightning import PoseEstimator
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.spec import READY_MODELS

DIFFERENT = {"crossing": 40, "cut": 20, "hidden": 10, "crowd": 6}  # scenes of each kind
ALIKE = {"alike": 20}
PAIRS = 16
TIMED = 3


class Stage:
    def __init__(self, director: Director, folder: Path) -> None:
        self.director = director
        self.folder = folder

    def videos(self, kind: str, count: int, alone: bool = False) -> list[Path]:
        """`alone` leaves out all but the first person."""
        paths = [self.folder / f"{kind}{'-alone' * alone}-{number}.mp4" for number in range(count)]
        for number, path in enumerate(paths):
            if not path.with_suffix(".npz").exists():
                scene = self.director.scene(kind, number)
                write_scene(Scene(scene.rooms, scene.actors[:1], scene.rate) if alone else scene, path)
        return paths


def labels_of(video: Path) -> dict[str, np.ndarray]:
    return dict(np.load(video.with_suffix(".npz")))


def identity_in(model: PoseEstimator, video: Path) -> Identity:
    """A trained model's limbs may be far off on people unlike its own, so its root stands for them."""
    joints = list(limb_joints(model.skeleton.names)) if model.spec.is_ready else [model.skeleton.root]
    labels = labels_of(video)
    answers = [person.pixels[:, joints] for person in model.predict_people(video) if person.pixels is not None]
    return identity(np.reshape(answers, (-1, len(labels["side"]), len(joints), 2)).swapaxes(0, 1), labels)


def identity_rows(stage: Stage, models: dict[str, PoseEstimator]) -> Rows:
    def total(parts: Sequence[Identity]) -> Identity:
        return Identity(*np.sum(parts, axis=0).tolist())

    found = {
        f"{kind} ({count})": [
            total([identity_in(model, v) for v in stage.videos(kind, count)]) for model in models.values()
        ]
        for kind, count in (DIFFERENT | ALIKE).items()
    }
    found["All differently dressed"] = list(map(total, zip(*list(found.values())[: len(DIFFERENT)], strict=True)))
    rows: Rows = [["Switches; IDF1; scenes with the wrong number of files", *models]]
    for kind, results in found.items():
        rows.append([kind, *(f"{own.switches}; {own.idf1:.3f}; {own.miscounted}" for own in results)])
    return rows


def first_persons_error(model: PoseEstimator, video: Path) -> float:
    """Of the limbs, in mm from the middle of the hips. A lost frame counts as their mean pose."""
    labels = labels_of(video)
    limbs = labels["limbs"][0, 0]
    margin = 0.1 * labels["side"][0, 0]
    box = [*(limbs.min(0) - margin), *(np.ptp(limbs, axis=0) + 2 * margin)]
    joints = model.predict_people(video, box=box)[0].joints[:, list(limb_joints(model.skeleton.names))]
    found, true = (poses - poses[:, :2].mean(1, keepdims=True) for poses in (joints, labels["pose"][:, 0]))
    return float(np.linalg.norm(np.where(np.isnan(found), true.mean(0), found) - true, axis=-1).mean())


def error_rows(stage: Stage, models: dict[str, PoseEstimator]) -> Rows:
    rows: Rows = [["Limb joints, mm", *models]]
    for title, alone in (("Alone", True), ("Beside another", False)):
        videos = stage.videos("beside", PAIRS, alone)
        rows.append([title, *(float(np.mean([first_persons_error(m, v) for v in videos])) for m in models.values())])
    return rows


def _on_each(call: Callable[[Path], object], videos: list[Path]) -> None:
    for video in videos:
        call(video)


def speed_rows(stage: Stage, models: dict[str, PoseEstimator], peer: Path) -> Rows:
    one, four = (stage.videos("four", TIMED, alone) for alone in (True, False))
    frames = sum(len(labels_of(video)["side"]) for video in one)

    def rates(method: str, videos: list[Path]) -> list[float]:
        calls = [getattr(model, method) for model in models.values()]
        return [frames / seconds(partial(_on_each, call, videos)) for call in calls]

    wanted = {str(peer / f"timed-{video.stem}.npy"): (str(video), 1) for video in one}
    mediapipe = float(np.median([run_mediapipe(wanted, peer) for _ in range(3)]))
    return [
        ["Frames a second", "MediaPipe", *models],
        ["One person", mediapipe, *rates("predict", one)],
        ["One, watching for everyone", None, *rates("predict_people", one)],
        ["One of four", None, *rates("predict", four)],
        ["All four", None, *rates("predict_people", four)],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studio", type=Path, help="a folder dataset with fixed cameras and eight or more subjects")
    parser.add_argument("real", type=Path, help="one of real people")
    parser.add_argument("--models", nargs="+", default=READY_MODELS)
    parser.add_argument("--splits", nargs="+", default=["test"], help="whose people are cast; default: %(default)s")
    parser.add_argument("--out", type=Path, default=Path("outputs/scenes"))
    parser.add_argument("--peer", type=Path, default=Path("outputs/mediapipe"), help="for MediaPipe's environment")
    arguments = parser.parse_args()
    studio, real = (read_dataset(root, cache=Cache(None)) for root in (arguments.studio, arguments.real))
    stage = Stage(Director(studio, real, arguments.splits), arguments.out / "-".join(arguments.splits))
    models = {name: PoseEstimator.load(name) for name in arguments.models}
    print(aligned(identity_rows(stage, models)), flush=True)
    print(aligned(error_rows(stage, models)), flush=True)
    print(aligned(speed_rows(stage, models, arguments.peer)))


if __name__ == "__main__":
    main()
