"""Where a model's networks run, and by which route."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from rstv_lightning.features.extractor import Extractor
from rstv_lightning.inference.device_choice import DeviceChoice
from rstv_lightning.inference.device_networks import DeviceNetworks
from rstv_lightning.inference.predictor import Exported, Predictor
from rstv_lightning.model import PoseModel
from rstv_lightning.ready.stored import shipped
from rstv_lightning.runtime.devices import BATCHED_CPU, accelerator, pick_device
from rstv_lightning.runtime.route import Route, Runner
from rstv_lightning.spec import ModelSpec
from rstv_lightning.tracking.finding.detection import Detector


class PlacedModel(PoseModel):
    def __init__(self, spec: ModelSpec, features: Extractor | None = None) -> None:
        super().__init__(spec, features)
        self.videos_at_once: int | None = None  # by default one for each core, or on a GPU two, up to 32
        self._batched = False  # whether even the CPU takes the batched route
        self._choice: DeviceChoice | None = None  # where no device was named, and there is a GPU
        self._exported: dict[str, Exported] = {}
        self._detectors: dict[tuple[str, torch.device], Detector] = {}

    def placed(self, device: str | torch.device | None) -> Self:
        """On the named device. Without one it stays on the CPU, and uses a GPU for the jobs that gain by it."""
        self.to(pick_device("cpu" if device is None else device))
        self._batched = device == BATCHED_CPU
        self._choice = DeviceChoice(gpu) if device is None and (gpu := accelerator()) else None
        return self

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        """Behind `to`, `cpu` and `cuda`. A model that is put somewhere is used there."""
        self._batched = False
        self._choice = None
        return super()._apply(*arguments, **options)

    @property
    def device_name(self) -> str | None:
        """What `placed` takes to put another model in the same place."""
        if self._choice:
            return None
        return BATCHED_CPU if self._batched else str(self.device)

    def batch_device(self, frames: Callable[[], int], videos: int) -> torch.device | None:
        """The device on which a job of this size takes the batched route; None for the CPU's own route."""
        if self._choice is None:
            return self._named_batch_device

        def rehearsal(device: torch.device | None, count: int) -> Callable[[], object]:
            return partial(self.rehearse, self.predictor(self.networks_on(device) if device else None), count)

        return self._choice.for_job(rehearsal, frames(), videos, torch.get_num_threads())

    def route(self) -> Route:
        """For work of unknown size, in this thread."""
        device = self._named_batch_device
        return Route(run=self.networks_on(device) if device else None)

    @property
    def _named_batch_device(self) -> torch.device | None:
        return self.device if self._batched or self.device.type != "cpu" else None

    def predictor(self, run: Runner | None = None) -> Predictor:
        """The networks as they are now, compiled. It takes milliseconds."""
        return Predictor(self, self._exported, run)

    def networks_on(self, device: torch.device) -> Runner:
        guides = {name: partial(_shipped_answers, name) for name in ("small", "detector")}
        return DeviceNetworks(Predictor(self.copy_on(device), {}).steps | guides, device)

    def rehearse(self, predictor: Predictor, frames: int) -> None:
        """Do the networks' work for so many frames of one video."""
        raise NotImplementedError

    def copy_on(self, device: torch.device) -> Self:
        """Itself, if it is there."""
        if device == self.device:
            return self
        return deepcopy(self, {id(part): part for part in self._shared_with_copies()}).to(device)

    def _shared_with_copies(self) -> list[object]:
        return [self._exported, self._detectors]


def _shipped_answers(name: str, pictures: Tensor) -> Sequence[Tensor]:
    return shipped(name).answers(pictures)
