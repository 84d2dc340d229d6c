"""Axes and units, from where the labels would fall in the picture and where the person is seen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations, product
from statistics import median_low
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from rstv_lightning.datasets.folder.description import matrix_of
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.units import MILLIMETRES, nearest_axis

FITS = 0.15  # the joints' mean distance from where they are seen, over the person's extent in the picture
CLEARLY = 1.5  # times the best reading's error: what every other must exceed
LEGS = (300.0, 1500.0)  # mm from hip to ankle along the bones, from a toddler's to beyond anybody's
EVIDENT = 0.7  # the share of a direction that must lie along one axis

Axes = tuple[str, ...]  # as `pose_axes` names them
_ALL_AXES = [
    tuple(sign + letter for sign, letter in zip(signs, order, strict=True))
    for order in permutations("xyz")
    for signs in product(("", "-"), repeat=3)
]


class Sighting(NamedTuple):
    """Some frames of one clip."""

    labels: Float[Tensor, "N J 3"]  # mm in the pose file's axes; NaN where missing
    pixels: Float[Tensor, "N J 2"]  # where those joints are seen
    camera: Camera  # its translation as the file has it, in any unit


class Reading(NamedTuple):
    """One way to understand the files."""

    axes: Axes
    units: str | None  # of the calibration; None where no camera has a translation
    frame: str  # world or camera

    def __str__(self) -> str:
        units = f" and a calibration in {self.units}" if self.units and self.frame == "world" else ""
        return f"pose_axes [{', '.join(self.axes)}]{units}" + " in each camera's frame" * (self.frame == "camera")


def units_of_body(thigh: float, where: str) -> str:
    """The unit in which a thigh of this length is a person's."""
    for unit, millimetres in MILLIMETRES.items():
        if LEGS[0] <= 2 * thigh * millimetres <= LEGS[1]:
            return unit
    raise InputError(
        f"{where} states no units, and a thigh of {thigh:.3g} is nobody's in mm, cm or m; give --pose-units"
    )


def settle(
    sightings: Sequence[Sighting], axes: Axes | None, units: str | None, evident_units: Callable[[], str]
) -> tuple[Reading, list[float]]:
    """The one reading that fits, within any given `axes` and `units`, and its error in each sighting."""
    cameras = [sighting.camera for sighting in sightings]
    moved = any(camera.translation.any() for camera in cameras)
    scales: list[str | None] = [units] if units else [*MILLIMETRES] if moved else [None]
    ways = [(scale, "world") for scale in scales] + [(units, "camera")] * any(camera.is_placed for camera in cameras)
    readings = [Reading(own, *way) for own in ([axes] if axes else _ALL_AXES) for way in ways]
    errors = {reading: [_error(sighting, reading) for sighting in sightings] for reading in readings}
    # The median, since a bystander may have been followed in some.
    typical = {reading: median_low(own) for reading, own in errors.items()}
    ranked = sorted(readings, key=typical.__getitem__)
    best, *others = (reading for reading in ranked if matrix_of(reading.axes).det() > 0)
    if typical[ranked[0]] < FITS and typical[best] > max(FITS, CLEARLY * typical[ranked[0]]):
        raise InputError(
            f"the labels lie on the person only as a mirror image, with {ranked[0]}; negate one axis in the pose files"
        )
    if typical[best] > FITS:
        nearest = f" The nearest is {best}, off by {typical[best]:.0%} of their size." * (typical[best] < 10)
        raise InputError(
            f"no axes and units put the labels on the person.{nearest} Check that the calibration and the poses share "
            "an origin, that videos and poses start together, and that nobody else is in view. "
            "If you know them, give --pose-axes and --units"
        )
    if rivals := [reading for reading in others if typical[reading] < CLEARLY * typical[best]]:
        raise InputError(
            f"the projection does not settle axes and units: {best} fits, and so does {rivals[0]}. "
            "Give --pose-axes and --units"
        )
    if best.frame == "camera" and moved and not units:
        return best._replace(units=evident_units()), errors[best]
    return best, errors[best]


def _error(sighting: Sighting, reading: Reading) -> float:
    labels, pixels, camera = sighting
    points = labels.double() @ matrix_of(reading.axes).T
    if reading.frame == "world":
        points = replace(camera, translation=camera.translation * MILLIMETRES[reading.units or "mm"]).from_world(points)
    distances = (camera.project(points) - pixels).norm(dim=-1).nan_to_num(math.inf, math.inf)
    distances = distances.where(points[..., 2] > 0, math.inf).where(labels[..., 0].isfinite(), math.nan)
    extent = (pixels.amax(1) - pixels.amin(1)).amax(1)
    return float((distances.nanmean(1) / extent).nanmedian())


def evident_up(cameras: Sequence[Camera], upright: Float[Tensor, "N 3"]) -> str:
    """The world's axis that points up, by the pictures and by the body's `upright` directions, which must not clash."""
    votes = [torch.stack([-camera.rotation[1] for camera in cameras]), normalize(upright.double(), dim=1)]
    named = []
    for direction in (vote.nanmean(0).nan_to_num() for vote in votes):
        if direction.abs().max() > EVIDENT:
            named.append(nearest_axis(direction.numpy()))
    if len(set(named)) != 1:
        cause = f"the cameras say {named[0]} and the body {named[1]}" if named else "cameras and body are tilted"
        raise InputError(f"the calibration's up axis is not evident: {cause}; give --up")
    return named[0]
