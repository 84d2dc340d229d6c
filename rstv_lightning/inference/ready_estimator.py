"""A ready model: the same steps from frames to poses, with the pretrained networks as their parts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.features.ready import ReadyFeatures
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.inference.mapped_assembly import MappedAssembly
from rstv_lightning.inference.ready_assembly import ReadyAssembly
from rstv_lightning.inference.ready_pipeline import ReadyPipeline
from rstv_lightning.io.calibration import evident_units, evident_up
from rstv_lightning.io.model_folder import require_new_folder, write_model
from rstv_lightning.ready.models import ready_spec
from rstv_lightning.ready.skeleton import MEAN_POSE
from rstv_lightning.ready.stored import StoredNetwork, shipped
from rstv_lightning.regressors.filter import PoseFilter
from rstv_lightning.regressors.joint_map import MappedFilter
from rstv_lightning.runtime.parallel import IN_THIS_THREAD, Workers
from rstv_lightning.spec import ModelSpec
from rstv_lightning.tracking.finding.detection import AUTO, PEOPLE, SCAN, Detector, PretrainedDetector
from rstv_lightning.tracking.finding.people import PeopleDetector
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.pose_tracker import PoseTracker
from rstv_lightning.tracking.ready_tracks import ReadyTracks

CHUNK = 2.0  # seconds of a file that are filtered at once
LIVE_CHUNK = 0.1  # ... and of a stream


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

    def detector(self, name: str) -> Detector:
        """The ready one costs nothing to make, and must have the networks as they are now."""
        if name in (AUTO, PEOPLE):
            return PeopleDetector(self.features.networks["detector"], self._poses("small"))
        return super().detector(name)

    def _make_detector(self, name: str) -> Detector:
        if name == SCAN:
            raise InputError("a ready model has no shift CNNs to scan with; leave the detector out")
        return PretrainedDetector(name, self.device)

    def tracks(
        self, people: Sequence[Person], detector: str = AUTO, workers: Workers = IN_THIS_THREAD, others: float = 0
    ) -> ReadyTracks:
        tracker = replace(
            self._poses("small"), second_opinion=self._poses("large") if self.features.large_rate else None
        )
        return ReadyTracks(tracker, self.detector(detector), people, others, self.features.small_rate, workers)

    def pipeline(self, workers: Workers = IN_THIS_THREAD, live: bool = False) -> ReadyPipeline:
        rate = self.features.large_rate
        large = self._poses("large") if rate else None
        return ReadyPipeline(self._poses("small"), large, rate, self.regressor, LIVE_CHUNK if live else CHUNK, workers)

    def _assembly(self, camera: Camera, up: Sequence[float] | None, size: float | None) -> ReadyAssembly:
        if isinstance(self.regressor, MappedFilter):
            return MappedAssembly(self.regressor.joint_map, self.spec, camera, up, size)
        return ReadyAssembly(self.spec, camera, up, size)

    def default_units(self, calibration: Path, name: str | None) -> str:
        return evident_units(calibration, name)

    def default_up(self, camera: Camera, calibrated: bool) -> str | None:
        return evident_up(camera) if calibrated else None

    def _poses(self, name: str) -> PoseTracker:
        return PoseTracker(self.features.networks[name], self.device)
