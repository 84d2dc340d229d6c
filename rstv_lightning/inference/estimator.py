"""Frames in, poses out: what programs call."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

import torch

from rstv_lightning.errors import InputError
from rstv_lightning.features.extractor import Extractor
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.inference.assembly import Assembly, size_for
from rstv_lightning.inference.everyone import People
from rstv_lightning.inference.pipeline import Pipeline, PoseSource
from rstv_lightning.inference.predictor import (
    FEATURES_GRAPH,
    Exported,
    Predictor,
    export_graphs,
    with_weights,
)
from rstv_lightning.inference.request import Options, Pictures, Request
from rstv_lightning.io.calibration import read_camera
from rstv_lightning.io.model_folder import damaged, names_ready_model, read_model, require_new_folder, write_model
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector
from rstv_lightning.model import PoseModel, extractor_class, regressor_class
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.runtime.devices import pick_device
from rstv_lightning.runtime.parallel import IN_THIS_THREAD, Workers
from rstv_lightning.spec import READY_MODELS, ModelSpec
from rstv_lightning.tracking.eyes import Eyes
from rstv_lightning.tracking.finding.confirmation import Confirmation, ConfirmedDetector, looks_human
from rstv_lightning.tracking.finding.detection import AUTO, PEOPLE, SCAN, Detector, PretrainedDetector, Scan
from rstv_lightning.tracking.guided import GuidedScene
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.scene import Scene
from rstv_lightning.tracking.tracks import Tracks


class PoseEstimator(PoseModel):
    """A whole model. `PoseEstimator.load("ready").predict(video)` is all that most programs need."""

    def __init__(self, spec: ModelSpec, features: Extractor | None = None) -> None:
        super().__init__(spec, features)
        self.chunk_size = 24  # frames handled at once; it sets speed and memory, and never the result
        self._lean = features is not None
        self._exported: dict[str, Exported] = {}
        self._detectors: dict[tuple[str, torch.device], Detector] = {}

    @classmethod
    def load(
        cls, folder: str | Path = READY_MODELS[0], device: str | torch.device | None = None, *, lean: bool = False
    ) -> "PoseEstimator":
        """Open a saved model, or `ready` or `ready-fast`, on the named device or on a GPU when there is one.

        A `lean` model opens seconds sooner if it has a pretrained backbone, but cannot be moved, trained or saved.
        """
        from rstv_lightning.inference.ready_estimator import ReadyEstimator  # which is a subclass

        device = pick_device(device)
        if names_ready_model(folder):
            return ReadyEstimator.named(str(folder)).to(device)
        folder = Path(folder)
        spec, weights, stored = read_model(folder)
        if spec.is_ready:
            try:
                return ReadyEstimator(spec, weights).to(device)
            except InputError as error:
                raise damaged(folder, str(error)) from None
        graphs = {name: Graph(data) for name, data in stored.items()}
        extractor = extractor_class(spec.features.name)
        regressor_class(spec.regressor.name)  # a fault in a part is not the model's
        features = None
        if lean and device.type == "cpu" and FEATURES_GRAPH in graphs:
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
        return estimator.to(device).eval()

    def save(self, folder: str | Path) -> None:
        if self._lean:
            raise InputError("a lean model lacks its encoder's weights; load it without lean to save it")
        require_new_folder(Path(folder))
        graphs = {name: graph.data for name, graph in export_graphs(self).items()}
        write_model(Path(folder), self.spec, self.state_dict(), graphs)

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
        return Request(self, box, calibration, camera, **options).person_in(Path(video), start, end)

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
        return Request(self, box, calibration, camera, **options).people_in(Path(video), people, start, end)

    def predict_many(
        self,
        videos: Sequence[str | Path],
        box: Sequence[float] | None = None,
        calibration: str | Path | None = None,
        camera: str | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
        **options: Unpack[Options],
    ) -> list[Prediction]:
        """What `predict` gives for each video, in order."""
        return [self.predict(video, box, calibration, camera, start=start, end=end, **options) for video in videos]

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
        calibration: str | Path | None = None,
        name: str | None = None,
        units: str | None = None,
    ) -> Camera:
        """The camera that `predict` takes a video of this width and height to have."""
        if calibration is not None:
            calibrated = read_camera(Path(calibration), name, units or self.default_units(Path(calibration), name))
            return calibrated.fitted_to(size, str(video))
        if name is not None:
            raise InputError(f"the camera '{name}' is named without a calibration; give the file that holds it")
        return Camera.assumed(size, self.spec.relative_focal)

    def default_units(self, calibration: Path, name: str | None) -> str:
        return self.spec.calibration_units

    def default_up(self, camera: Camera, calibrated: bool) -> str | None:
        return (self.spec.up if camera.is_placed else "-y") if calibrated else None

    @property
    def can_track(self) -> bool:
        return self.tracker is not None

    @property
    def is_of_people(self) -> bool:
        if self.spec.of_people is None:
            return looks_human(self.skeleton, self.mean_pose, self.spec.height)
        return self.spec.of_people

    def detector(self, name: str) -> Detector:
        if not self.can_track:
            raise InputError("this model was trained with motion=labels and has no tracker; train with motion=cnn")
        if (name, self.device) not in self._detectors:
            self._detectors[name, self.device] = self._make_detector(name)
        return self._detectors[name, self.device]

    def _make_detector(self, name: str) -> Detector:
        return Scan() if name in (AUTO, PEOPLE, SCAN) else PretrainedDetector(name, self.device)

    def _confirmation(self, detector: str) -> Confirmation | None:
        if detector == PEOPLE or (detector != SCAN and self.is_of_people):
            return Confirmation(self.skeleton, self.mean_pose, self.spec.span, self.device)
        return None

    def predictor(self) -> Predictor:
        """The networks as they are now, compiled. It takes milliseconds."""
        return Predictor(self, self._exported)

    def tracks(
        self, people: Sequence[Person], detector: str = AUTO, workers: Workers = IN_THIS_THREAD, others: float = 0
    ) -> Tracks:
        finder = self.detector(detector)
        tracker = self.predictor().tracker
        eyes = Eyes(tracker, self.skeleton)
        if not (confirmation := self._confirmation(detector)):
            return Tracks(tracker, partial(Scene, eyes, finder), people, others)
        if isinstance(finder, Scan):
            finder = ConfirmedDetector(confirmation, tracker)
        return Tracks(tracker, partial(GuidedScene, eyes, confirmation, finder, workers), people, others)

    def pipeline(self, workers: Workers = IN_THIS_THREAD, live: bool = False) -> PoseSource:
        if live:
            return Pipeline(self.predictor(), chunk_size=1, window_chunk=1)
        # A stabilised window is T pictures; any other is small, and regressors like large batches.
        window_chunk = 1 if self.spec.stabilised else 2 * self.chunk_size
        return Pipeline(self.predictor(), self.chunk_size, window_chunk, workers)

    def assembly(self, camera: Camera, up: str | None = None, height: float | None = None) -> Assembly:
        """`up` is None where the camera's place in the world is unknown."""
        return self._assembly(camera, axis_vector(up, "up") if up else None, size_for(self.spec, height))

    def _assembly(self, camera: Camera, up: Sequence[float] | None, size: float | None) -> Assembly:
        return Assembly(self.spec, camera, up, size)
