"""Where a recording's camera stood. What the user does not say of that is settled once a person has been seen."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

from rstv_lightning.geometry.camera import Camera
from rstv_lightning.inference.assembly import Assembly
from rstv_lightning.inference.placement import evident_units, evident_up
from rstv_lightning.inference.records import Posed
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import millimetres_per
from rstv_lightning.spec import ModelSpec

if TYPE_CHECKING:
    from rstv_lightning.inference.estimator import PoseEstimator

WATCHED = 600  # tracked frames of a file, from which it is settled
LEVEL = "-y"  # the up axis of a lens that has no place in a world


@dataclass
class Site:
    """Everyone in a recording shares one."""

    model: "PoseEstimator"
    camera: Camera  # with its translation in the calibration's own unit
    calibrated: bool
    units: str | None
    up: str | None

    def __post_init__(self) -> None:
        if not self.camera.translation.any():
            self.units = self.units or "mm"
        if self.calibrated and not self.camera.is_placed:
            self.up = self.up or LEVEL

    @property
    def is_settled(self) -> bool:
        return not self.calibrated or bool(self.units and self.up)

    def settle(self, records: list[Posed]) -> None:
        person = self.model.assembly(self.camera.lens).whole(records)
        self.units = self.units or evident_units(self.camera, person)
        usual = None if self.model.is_of_people else self.model.spec.up
        self.up = self.up or evident_up(self._in_mm(), person, usual)

    def assembly(self, height: float | None) -> Assembly:
        return self.model.assembly(self._in_mm(), self.up, height)

    def _in_mm(self) -> Camera:
        return self.camera.scaled(millimetres_per(self.units or "mm", "units"))


class SitedAssembly:
    """One person's `Assembly`, which is made anew once the site is settled."""

    def __init__(self, site: Site, height: float | None) -> None:
        self.site = site
        self.height = height
        self.assembly = site.assembly(height)
        self.is_settled = site.is_settled

    def whole(self, records: Iterable[Posed]) -> Prediction:
        records = iter(records)
        watched = []
        frames = 0
        while not self.site.is_settled and frames < WATCHED and (record := next(records, None)):
            watched.append(record)
            frames += int(record.boxes[:, 0].isfinite().sum())
        self._settle(watched)
        return self._with_units(self.assembly.whole(chain(watched, records)))

    def __call__(self, record: Posed) -> Prediction:
        self._settle([record])
        return self._with_units(self.assembly(record))

    def _settle(self, records: list[Posed]) -> None:
        if not self.site.is_settled and any(record.boxes.isfinite().any() for record in records):
            self.site.settle(records)
        if self.site.is_settled and not self.is_settled:
            self.assembly = self.site.assembly(self.height)
            self.is_settled = True

    def _with_units(self, prediction: Prediction) -> Prediction:
        return replace(prediction, calibration_units=self.site.units or "") if self.site.calibrated else prediction


def floor_notice(spec: ModelSpec, prediction: Prediction) -> str | None:
    """For a model that takes size from the floor, where the calibration's could not give it."""
    is_placed = prediction.translation is not None and prediction.translation.any()
    if (
        spec.foot_level is None
        or not is_placed
        or prediction.size_source != "mean body"
        or not prediction.tracked.any()
    ):
        return None
    return (
        f"the floor gives no likely size for the person in {prediction.video}, so they have the mean body's. "
        "Their feet may be hidden, the calibration's origin may be off the floor, or they may be a child; "
        "give their height"
    )
