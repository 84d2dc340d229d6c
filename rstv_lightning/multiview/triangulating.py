"""From several cameras' videos of one take to each person's joints in the world."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.geometry.triangulation import Triangulated
from rstv_lightning.inference.assembly import confidence_of
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.inference.many import in_order
from rstv_lightning.inference.placement import evident_up
from rstv_lightning.io.predictions import TRIANGULATION, Prediction
from rstv_lightning.io.units import MILLIMETRES, axis_vector, millimetres_per
from rstv_lightning.multiview.agreement import Reprojection, agreeing_views, reprojection
from rstv_lightning.multiview.clocks import clock_offsets
from rstv_lightning.multiview.fusion import fused, with_constant_bones
from rstv_lightning.multiview.matching import Person, match_people, placed_rows
from rstv_lightning.multiview.sightings import Sighting, shared_size
from rstv_lightning.multiview.views import View, read_views
from rstv_lightning.spec import ModelSpec

LARGEST_OFFSET = 2.0  # seconds that are searched, by default
UNIT_DOUBT = 2.5  # how far the people's size may be from the mean body's, in the unit that is taken for evident
ADVICE = "Check the videos' order, that they are of one take, and that no camera has moved since the calibration"


class ViewResult(NamedTuple):
    view: View  # in mm
    offset: float | None  # seconds added to its time to get the first video's; None if nobody moved enough to tell
    reprojection: Reprojection | None  # None if it sees nobody whom the others see
    used: bool
    people: list[int]  # whom it sees, by their place


@dataclass(frozen=True)
class Triangulation:
    """The predictions are in the first camera's frame, with its frames as their rows. The most prominent is first."""

    people: list[Prediction]
    views: list[ViewResult]
    units: str  # the calibration file's


def triangulate_videos(
    model: PoseEstimator,
    videos: Sequence[str | Path],
    calibration: str | Path,
    *,
    units: str | None = None,
    up: str | None = None,
    fps: float | None = None,
    largest_offset: float = LARGEST_OFFSET,
) -> Triangulation:
    """`units` and `up` are the calibration's, by default what is evident. A `largest_offset` of 0 trusts the clocks."""
    millimetres_per(units or "mm", "units")
    axis_vector(up or "z", "up")
    if not 0 <= largest_offset <= 60:
        raise InputError(f"the largest offset is {largest_offset}; give seconds, from 0 to 60")
    views = read_views(list(map(Path, videos)), Path(calibration), model.spec.frame_rate)
    lenses = [{"video": view.video, "calibration": view.camera.lens} for view in views]
    seen = in_order(model.predict_each(lenses, "all", fps=fps))
    if not seen[0] or sum(map(bool, seen)) < 2:
        empty = ", ".join(str(view.video) for view, people in zip(views, seen, strict=True) if not people)
        raise InputError(f"nobody was found in {empty}; the first video and one more must show the person")
    return from_predictions(seen, views, model.spec, units, up, largest_offset)


def from_predictions(
    seen: Sequence[Sequence[Prediction]],
    views: Sequence[View],
    spec: ModelSpec,
    units: str | None = None,
    up: str | None = None,
    largest_offset: float = LARGEST_OFFSET,
) -> Triangulation:
    """`seen` has everyone in each view, whose camera's translation is in the calibration's own unit."""
    units = units or _evident_units(_sightings(seen, views, spec))
    views = [view._replace(camera=view.camera.scaled(millimetres_per(units, "units"))) for view in views]
    cameras = [view.camera for view in views]
    sightings = _sightings(seen, views, spec)
    offsets = clock_offsets(sightings, largest_offset) if largest_offset else [0.0] * len(views)
    times = sightings[0][0].times
    on_one_clock = [
        [own.at(times - (offset or 0))._replace(times=times) for own in people]
        for people, offset in zip(sightings, offsets, strict=True)
    ]
    people = match_people(on_one_clock)
    used = agreeing_views(people, cameras)
    _require_agreement(people, views, used)
    people = [person for person in people if len(placed_rows(person, used))]

    skeleton = Skeleton(dict(spec.joints), spec.mirror)
    found = [with_constant_bones(fused([person[v] for v in person if v in used]), skeleton) for person in people]
    predictions = [_prediction(own, times, views[0], spec, skeleton) for own in found]
    up = up or evident_up(cameras[0], predictions[0])
    errors = reprojection(people, cameras, used)
    results = [
        ViewResult(view, offset, errors.get(v), v in used, [place for place, own in enumerate(people) if v in own])
        for v, (view, offset) in enumerate(zip(views, offsets, strict=True))
    ]
    return Triangulation([replace(own, up=up.strip().lower()) for own in predictions], results, units)


def _sightings(seen: Sequence[Sequence[Prediction]], views: Sequence[View], spec: ModelSpec) -> list[list[Sighting]]:
    return [[Sighting.of(own, view.camera, spec) for own in people] for people, view in zip(seen, views, strict=True)]


def _evident_units(sightings: Sequence[Sequence[Sighting]]) -> str:
    """The one in which the cameras, from their people's usual places, make them about a person's size."""
    prominent = [max(people, key=lambda own: own.prominence) for people in sightings if people]
    size = float(shared_size([own._replace(rays=own.rays.nanmean(0, keepdim=True)) for own in prominent]))
    for unit, millimetres in MILLIMETRES.items():
        if 1 / UNIT_DOUBT < size * millimetres < UNIT_DOUBT:
            return unit
    raise InputError(f"the person fits the calibration in none of mm, cm and m. {ADVICE}; if so, give --units")


def _require_agreement(people: Sequence[Person], views: Sequence[View], used: set[int]) -> None:
    if not people:
        raise InputError(f"no two cameras see the same person in the same place. {ADVICE}")
    if not used:
        errors = reprojection(people, [view.camera for view in views], range(len(views)))
        each = ", ".join(f"{views[v].name} by {own.pixels:.1f} pixels ({own.mm:.0f} mm)" for v, own in errors.items())
        raise InputError(f"the cameras disagree, and none can be singled out: {each}. {ADVICE}")
    if not any(0 in person for person in people):
        raise InputError(
            f"the camera {views[0].name} disagrees with the others, and its video is the clock of the result. "
            f"{ADVICE}; or put another video first"
        )


def _prediction(
    found: Triangulated, times: Float[Tensor, " N"], view: View, spec: ModelSpec, skeleton: Skeleton
) -> Prediction:
    camera = view.camera
    points = camera.from_world(found.points).float()
    root = points[:, skeleton.root]
    size = float(skeleton.bone_lengths(points).sum(1).nanmedian()) / sum(spec.bone_lengths)
    pixels = camera.project(points)
    side = (size * spec.span * camera.magnification(root))[:, None]
    return Prediction(
        joints=skeleton.relative(points).numpy(),
        root=root.numpy(),
        boxes=torch.cat([pixels[:, skeleton.root] - side / 2, side, side], dim=1).numpy(),
        tracked=root[:, 0].isfinite().numpy(),
        time=times.numpy(),
        joint_names=np.array(skeleton.names),
        confidence=confidence_of(found.errors, spec.span).float().numpy(),
        pixels=pixels.numpy(),
        video=view.video.absolute().name,
        size_source=TRIANGULATION,
        height=spec.height and size * spec.height,
        rotation=camera.rotation.numpy(),
        translation=camera.translation.numpy(),
    )
