"""How well each camera agrees with the others."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch

from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.triangulation import distance_to_rays
from rstv_lightning.multiview.fusion import fused
from rstv_lightning.multiview.matching import Person, placed_rows

ROWS = 400  # of each person, which are compared
DOUBTFUL = 25.0  # mm, which sound cameras stay under
DISAGREES = 60.0  # mm, from which one is left out. One that has turned by a degree is 90 off at five metres
SPLIT = 2.0  # of two cameras, each shows only half of their disagreement
APART = 2.0  # how many times worse than the rest a camera must be, to be the one at fault


class Reprojection(NamedTuple):
    """The median distance between a camera's joints and the triangulated ones."""

    pixels: float
    mm: float  # at the person


def reprojection(people: Sequence[Person], cameras: Sequence[Camera], used: Collection[int]) -> dict[int, Reprojection]:
    """For each view that sees someone whom two of the `used` views place."""
    misses: dict[int, list[torch.Tensor]] = {}
    for person in people:
        if not len(rows := placed_rows(person, used)):
            continue
        sampled = {view: own.rows(rows[:: 1 + len(rows) // ROWS]) for view, own in person.items()}
        points = fused([sampled[view] for view in person if view in used]).points
        for view, own in sampled.items():
            camera = cameras[view]
            pixels = camera.project(camera.from_world(points)) - camera.project(own.rays @ camera.rotation.T)
            both = torch.stack([pixels.norm(dim=-1), distance_to_rays(points, own.centre, own.rays)])
            misses.setdefault(view, []).append(both[:, own.seen].flatten(1))
    joined = {view: torch.cat(own, dim=1) for view, own in misses.items()}
    return {view: Reprojection(*own.nanmedian(1).values.tolist()) for view, own in joined.items() if own.numel()}


def agreeing_views(people: Sequence[Person], cameras: Sequence[Camera]) -> set[int]:
    """Each camera is judged by what the others alone make of the people. None agree if no two do."""
    used = {view for person in people for view in person}
    while len(used) > 2:
        verdicts = []
        for view in used:
            errors = reprojection(people, cameras, used - {view})
            rest = max((errors[other].mm for other in used - {view} if other in errors), default=torch.inf)
            if view in errors and errors[view].mm > max(DISAGREES, APART * rest):
                verdicts.append((rest, view))
        if not verdicts:
            break
        used.remove(min(verdicts)[1])
    errors = reprojection(people, cameras, used)
    typical = torch.tensor([errors[view].mm for view in used if view in errors]).mean()
    return used if typical < DISAGREES / SPLIT else set()
