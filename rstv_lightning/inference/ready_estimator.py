"""A ready model: the same steps from frames to poses, with the pretrained networks as their parts."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.features.ready import ReadyFeatures
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.inference.device_networks import DeviceNetworks
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.inference.mapped_assembly import MappedAssembly
from rstv_lightning.inference.predictor import Predictor
from rstv_lightning.inference.ready_assembly import ReadyAssembly
from rstv_lightning.inference.ready_pipeline import ReadyPipeline
from rstv_lightning.inference.rehearsal import look_at_blanks
from rstv_lightning.io.model_folder import require_new_folder, write_model
from rstv_lightning.ready.models import ready_spec
from rstv_lightning.ready.skeleton import MEAN_POSE
from rstv_lightning.ready.stored import StoredNetwork, shipped
from rstv_lightning.regressors.filter import PoseFilter
from rstv_lightning.regressors.joint_map import MappedFilter
from rstv_lightning.runtime.route import Route, Runner
from rstv_lightning.spec import ModelSpec
from rstv_lightning.tracking.batched_tracks import BatchedTracks
from rstv_lightning.tracking.eyes import ReadyEyes
from rstv_lightning.tracking.finding.detection import AUTO, PEOPLE, SCAN, Detector
from rstv_lightning.tracking.finding.people import PeopleDetector
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.pose_tracker import PoseTracker
from rstv_lightning.tracking.ready_tracks import ReadyTracks
from rstv_lightning.tracking.scene import Scene
from rstv_lightning.tracking.tracks import Tracks

CHUNK = 2.0  # seconds of a file that are filtered at once
LIVE_CHUNK = 0.1  # ... and of a stream
REHEARSED_RATE = 50.0  # frames a second


class ReadyEstimator(PoseEstimator):
    """`weights` are those of a saved copy. Without them it has the ones that come with the package."""

    features: ReadyFeatures
    regressor: PoseFilter

    def __init__(self, spec: ModelSpec, weights: Mapping[str, Tensor] | None = None) -> None:
        super().__init__(spec)
        if not isinstance(self.regressor, MappedFilter):
            self.mean_pose.copy_(torch.tensor(MEAN_POSE))
        elif weights:
            try:
                self.load_state_dict({key: value for key, value in weights.items() if not key.startswith("features.")})
            except RuntimeError:
                raise InputError("its weights do not fit the joints that config.json describes") from None
        for name in self.features.network_names:
            prefix = f"features.{name}."
            own = {key.removeprefix(prefix): value for key, value in (weights or {}).items() if key.startswith(prefix)}
            if weights and not own:
                raise InputError(f"its weights lack the {name} network")
            self.features.networks[name] = StoredNetwork(name, own) if own else shipped(name)

    @classmethod
    def named(cls, name: str) -> "ReadyEstimator":
        return cls(ready_spec(name))

    @property
    def can_track(self) -> bool:
        return True

    def save(self, folder: str | Path) -> None:
        """With all its weights, so that the copy gives the same poses whatever later releases bring."""
        require_new_folder(Path(folder))
        weights = {
            f"features.{name}.{key}": weight
            for name, network in self.features.networks.items()
            for key, weight in network.weights.items()
        }
        learned = self.state_dict() if isinstance(self.regressor, MappedFilter) else {}
        write_model(Path(folder), self.spec, weights | learned, {})

    def detector(self, name: str, run: Runner | None = None) -> Detector:
        """The ready one costs nothing to make, and must have the networks as they are now."""
        if name in (AUTO, PEOPLE):
            run = run or self.route().run
            return PeopleDetector(self.features.networks["detector"], self._poses("small", run))
        return super().detector(name)

    def _make_detector(self, name: str) -> Detector:
        if name == SCAN:
            raise InputError("a ready model has no shift CNNs to scan with; leave the detector out")
        return super()._make_detector(name)

    def networks_on(self, device: torch.device) -> Runner:
        return DeviceNetworks({name: network.answers for name, network in self.features.networks.items()}, device)

    def _shared_with_copies(self) -> list[object]:
        return [*super()._shared_with_copies(), self.features]

    def rehearse(self, predictor: Predictor, frames: int) -> None:
        for name, rate in (("small", self.features.small_rate), ("large", self.features.large_rate)):
            if rate:
                look_at_blanks(self._poses(name, predictor.run), math.ceil(frames * rate / REHEARSED_RATE))

    def tracks(
        self, people: Sequence[Person], detector: str = AUTO, route: Route | None = None, others: float = 0
    ) -> Tracks:
        route = route or self.route()
        tracker = PoseTracker(self.features.networks["small"], route.run, second_opinion=self._large(route.run))
        scene = partial(Scene, ReadyEyes(tracker), self.detector(detector, route.run))
        if route.gathers:
            return BatchedTracks(tracker, scene, people, others, self.features.small_rate)
        return ReadyTracks(tracker, scene, people, others, self.features.small_rate, route.workers)

    def pipeline(self, route: Route | None = None) -> ReadyPipeline:
        route = route or self.route()
        networks = self._poses("small", route.run), self._large(route.run)
        chunk = LIVE_CHUNK if route.live else CHUNK
        return ReadyPipeline(*networks, self.features.large_rate, self.regressor, chunk, route)

    def _assembly(self, camera: Camera, up: Sequence[float] | None, size: float | None) -> ReadyAssembly:
        if isinstance(self.regressor, MappedFilter):
            return MappedAssembly(self.regressor.joint_map, self.spec, camera, up, size)
        return ReadyAssembly(self.spec, camera, up, size)

    def _poses(self, name: str, run: Runner | None) -> PoseTracker:
        return PoseTracker(self.features.networks[name], run)

    def _large(self, run: Runner | None) -> PoseTracker | None:
        return self._poses("large", run) if self.features.large_rate else None
