"""Frames in, poses out: what programs call."""

import math
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

import torch

from rstv_lightning.errors import InputError
from rstv_lightning.features.extractor import Extractor
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.inference.assembly import Assembly, size_for
from rstv_lightning.inference.everyone import People, checked_count
from rstv_lightning.inference.many import Video, VideoResult, in_order, results_of
from rstv_lightning.inference.pipeline import Pipeline, PoseSource
from rstv_lightning.inference.placed_model import PlacedModel
from rstv_lightning.inference.predictor import (
    FEATURES_GRAPH,
    Predictor,
    export_graphs,
    with_weights,
)
from rstv_lightning.inference.rehearsal import look_at_blanks, pose_blanks
from rstv_lightning.inference.request import Options, Pictures, Request
from rstv_lightning.io.calibration import read_camera
from rstv_lightning.io.model_folder import (
    add_graphs,
    damaged,
    names_ready_model,
    read_model,
    require_new_folder,
    write_model,
)
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector
from rstv_lightning.model import extractor_class, regressor_class
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.runtime.devices import accelerator
from rstv_lightning.runtime.route import Route, Runner
from rstv_lightning.spec import READY_MODELS, ModelSpec
from rstv_lightning.tracking.batched_tracks import BatchedTracks
from rstv_lightning.tracking.eyes import Eyes
from rstv_lightning.tracking.finding.confirmation import Confirmation, ConfirmedDetector, looks_human
from rstv_lightning.tracking.finding.detection import AUTO, NAMED, PEOPLE, SCAN, Detector, PretrainedDetector, Scan
from rstv_lightning.tracking.guided import GuidedScene
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.scene import Scene
from rstv_lightning.tracking.tracks import SceneMaker, Tracks

BATCHED_CHUNKS = 3  # of `chunk_size`, that make one where the route gathers
GUIDED_EVERY = 15  # frames, for each call of the ready networks that check a model of people


class PoseEstimator(PlacedModel):
    """A whole model. `PoseEstimator.load("ready").predict(video)` is all that most programs need."""

    def __init__(self, spec: ModelSpec, features: Extractor | None = None) -> None:
        super().__init__(spec, features)
        self.chunk_size = 24  # frames handled at once; it sets speed and memory, and never the result
        self._lean = features is not None

    @classmethod
    def load(
        cls, folder: str | Path = READY_MODELS[0], device: str | torch.device | None = None, *, lean: bool = False
    ) -> "PoseEstimator":
        """Open a saved model, or `ready` or `ready-fast`, on the named device. Without one, it stays on the CPU and
        uses a GPU for the jobs that gain by it.

        A `lean` model opens seconds sooner if it has a pretrained backbone, but cannot be moved, trained or saved.
        """
        only_graphs = accelerator() is None if device is None else str(device) == "cpu"
        return cls._read(folder, lean and only_graphs).placed(device).eval()

    @classmethod
    def _read(cls, folder: str | Path, lean: bool) -> "PoseEstimator":
        from rstv_lightning.inference.ready_estimator import ReadyEstimator  # which is a subclass

        if names_ready_model(folder):
            return ReadyEstimator.named(str(folder))
        folder = Path(folder)
        spec, weights, stored = read_model(folder)
        if spec.is_ready:
            try:
                return ReadyEstimator(spec, weights)
            except InputError as error:
                raise damaged(folder, str(error)) from None
        graphs = {name: Graph(data) for name, data in stored.items()}
        extractor = extractor_class(spec.features.name)
        regressor_class(spec.regressor.name)  # a fault in a part is not the model's
        features = None
        if lean and FEATURES_GRAPH in graphs:
            features = extractor.from_graph(spec, graphs.pop(FEATURES_GRAPH))
            weights = {name: weight for name, weight in weights.items() if not name.startswith("features.")}
        try:
            estimator = cls(spec, features)
            estimator.load_state_dict(weights)
        except InputError as error:
            raise damaged(folder, str(error)) from None
        except RuntimeError:
            raise damaged(folder, "its weights do not fit the networks that config.json describes") from None
        estimator._exported = with_weights(estimator, graphs)
        return estimator

    def save(self, folder: str | Path) -> None:
        if self._lean:
            raise InputError("a lean model lacks its encoder's weights; load it without lean to save it")
        require_new_folder(Path(folder))
        write_model(Path(folder), self.spec, self.state_dict(), {})
        try:
            graphs = {name: graph.data for name, graph in export_graphs(self).items()}
        except Exception as error:  # whatever it is, the model is whole without them
            cause = str(error).strip().partition("\n")[0]
            warnings.warn(
                f"{folder} is saved without ONNX graphs, so it predicts more slowly on a CPU: {cause}", stacklevel=2
            )
        else:
            add_graphs(Path(folder), self.spec, self.state_dict(), graphs)

    def predict(
        self,
        video: str | Path,
        box: Sequence[float] | None = None,
        calibration: str | Path | None = None,
        camera: str | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
        **options: Unpack[Options],
    ) -> Prediction:
        """One person's pose in every frame of a video file, a picture, or a folder of pictures.

        `box` is a rough box around them in the first frame: left, top, width and height in pixels. Without it, the most
        prominent person is followed. `calibration` is a TOML file and `camera` a name in it; without them, the model's
        own lens is assumed. `start` and `end` are in seconds. A damaged file gives the frames that it has, and a
        `DamagedVideoWarning`.
        """
        return self.predict_many([video], box, calibration, camera, start=start, end=end, **options)[0]

    def predict_people(
        self,
        video: str | Path,
        people: People = "all",
        *,
        box: Sequence[float] | None = None,
        calibration: str | Path | None = None,
        camera: str | None = None,
        start: float | None = None,
        end: float | None = None,
        **options: Unpack[Options],
    ) -> list[Prediction]:
        """The same for everyone, or for so many of those who are seen most. Whoever is in the `box` is person 1."""
        arguments = dict(box=box, calibration=calibration, camera=camera, start=start, end=end, **options)
        checked_count(people)
        return in_order(results_of(self, [video], people, arguments))[0]

    def predict_many(
        self,
        videos: Iterable[Video],
        box: Sequence[float] | None = None,
        calibration: str | Path | None = None,
        camera: str | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
        **options: Unpack[Options],
    ) -> list[Prediction]:
        """What `predict` gives for each video, in order. They share the cores, and the batches of a GPU.

        In place of a video, a dictionary gives it arguments of its own: `{"video": "a.mp4", "camera": "left"}`.
        """
        arguments = dict(box=box, calibration=calibration, camera=camera, start=start, end=end, **options)
        return [prediction for [prediction] in in_order(results_of(self, videos, None, arguments))]

    def predict_each(
        self,
        videos: Iterable[Video],
        people: People | None = None,
        *,
        box: Sequence[float] | None = None,
        calibration: str | Path | None = None,
        camera: str | None = None,
        start: float | None = None,
        end: float | None = None,
        **options: Unpack[Options],
    ) -> Generator[VideoResult, None, None]:
        """The same, or with `people` what `predict_people` gives, as each video is finished.

        A video that cannot be read has an `error`, and the others go on. Closing the generator ends the work.
        """
        arguments = dict(box=box, calibration=calibration, camera=camera, start=start, end=end, **options)
        return results_of(self, videos, people, arguments)

    def stream(
        self,
        frames: Pictures,
        box: Sequence[float] | None = None,
        calibration: str | Path | None = None,
        camera: str | None = None,
        **options: Unpack[Options],
    ) -> Iterator[Prediction]:
        """One row for each frame, as soon as the frames that it depends on have followed it.

        A frame is RGB bytes (height, width, 3), or a pair of its time in seconds and those. The other arguments are
        those of `predict`.
        """
        return Request(self, box, calibration, camera, **options).person_live(frames)

    def stream_people(
        self,
        frames: Pictures,
        people: People = "all",
        *,
        box: Sequence[float] | None = None,
        calibration: str | Path | None = None,
        camera: str | None = None,
        **options: Unpack[Options],
    ) -> Iterator[dict[int, Prediction]]:
        """For each frame, the row of each tracked person by their number. So many `people` are the first to be seen."""
        return Request(self, box, calibration, camera, **options).people_live(frames, people)

    def camera(
        self,
        video: str | Path,
        size: tuple[int, int],
        calibration: str | Path | Camera | None = None,
        name: str | None = None,
        units: str = "mm",
    ) -> Camera:
        """The camera that `predict` takes a video of this width and height to have."""
        if calibration is not None:
            calibrated = calibration if isinstance(calibration, Camera) else read_camera(Path(calibration), name, units)
            return calibrated.fitted_to(size, str(video))
        if name is not None:
            raise InputError(f"the camera '{name}' is named without a calibration; give the file that holds it")
        return Camera.assumed(size, self.spec.relative_focal)

    @property
    def can_track(self) -> bool:
        return self.tracker is not None

    @property
    def is_of_people(self) -> bool:
        if self.spec.of_people is None:
            return looks_human(self.skeleton, self.mean_pose, self.spec.height)
        return self.spec.of_people

    def detector(self, name: str, run: Runner | None = None) -> Detector:
        if not self.can_track:
            raise InputError("this model was trained with motion=labels and has no tracker; train with motion=cnn")
        if (name, self.device) not in self._detectors:
            self._detectors[name, self.device] = self._make_detector(name)
        return self._detectors[name, self.device]

    def _make_detector(self, name: str) -> Detector:
        if name in NAMED:
            return Scan()
        return PretrainedDetector(name, self._choice.accelerator if self._choice else self.device)

    def _confirmation(self, detector: str, run: Runner | None) -> Confirmation | None:
        if detector == PEOPLE or (detector != SCAN and self.is_of_people):
            return Confirmation(self.skeleton, self.mean_pose, self.spec.span, run=run)
        return None

    def rehearse(self, predictor: Predictor, frames: int) -> None:
        pose_blanks(predictor, frames)
        if self.can_track:
            look_at_blanks(predictor.tracker, frames // 2)  # with two steps each
            if guide := self._confirmation(AUTO, predictor.run):
                for _ in range(frames // GUIDED_EVERY):
                    look_at_blanks(guide.poses, 1)

    def tracks(
        self, people: Sequence[Person], detector: str = AUTO, route: Route | None = None, others: float = 0
    ) -> Tracks:
        route = route or self.route()
        finder = self.detector(detector)
        tracker = self.predictor(route.run).tracker
        eyes = Eyes(tracker, self.skeleton)
        scene: SceneMaker = partial(Scene, eyes, finder)
        if confirmation := self._confirmation(detector, route.run):
            if isinstance(finder, Scan):
                finder = ConfirmedDetector(confirmation, tracker)
            scene = partial(GuidedScene, eyes, confirmation, finder, route.workers)
        if route.gathers:
            return BatchedTracks(tracker, scene, people, others, rate=math.inf)
        return Tracks(tracker, scene, people, others)

    def pipeline(self, route: Route | None = None) -> PoseSource:
        route = route or self.route()
        chunk = 1 if route.live else self.chunk_size * (BATCHED_CHUNKS if route.gathers else 1)
        # A stabilised window is T pictures; any other is small, and regressors like large batches.
        window_chunk = 1 if route.live or self.spec.stabilised else 2 * chunk
        return Pipeline(self.predictor(route.run), chunk, window_chunk, route)

    def assembly(self, camera: Camera, up: str | None = None, height: float | None = None) -> Assembly:
        """`up` is None where the camera's place in the world is unknown."""
        return self._assembly(camera, axis_vector(up, "up") if up else None, size_for(self.spec, height))

    def _assembly(self, camera: Camera, up: Sequence[float] | None, size: float | None) -> Assembly:
        return Assembly(self.spec, camera, up, size)
