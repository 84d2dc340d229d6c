"""One person's joints in the world, from their sightings."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.bones import with_bone_lengths
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.geometry.triangulation import Triangulated, triangulate
from rstv_lightning.multiview.sightings import Sighting, shared_size

ACROSS = 0.35  # of a joint's expected error, the part in each direction across its ray
ALONG = 2.5  # ... and the same in depth, which counts for less than it might since neighbouring joints share it
DISTANCE_ERROR = 0.1  # of the whole body's distance, from its apparent size
PART = 2048  # rows that are solved at once


def fused(sightings: Sequence[Sighting]) -> Triangulated:
    """The body is placed first. Each camera's depths are then measured from that place."""
    size = shared_size(sightings).nanmedian()
    centres = torch.stack([own.centre for own in sightings])
    rays = (size * torch.stack([own.rays for own in sightings])).split(PART, dim=1)
    errors = (size * torch.stack([own.errors for own in sightings])).split(PART, dim=1)
    parts = [_fused_part(centres, *part) for part in zip(rays, errors, strict=True)]
    return Triangulated(*map(torch.cat, zip(*parts, strict=True)))


def _fused_part(
    centres: Float[Tensor, "V 3"], rays: Float[Tensor, "V N J 3"], errors: Float[Tensor, "V N J"]
) -> Triangulated:
    origins = centres[:, None, None]
    distances = rays.norm(dim=-1)
    rough = triangulate(centres, origins + rays, ACROSS * errors, DISTANCE_ERROR * distances + ALONG * errors)
    further = ((rough.points - origins).norm(dim=-1) - distances).median(-1, keepdim=True).values
    return triangulate(centres, origins + rays * (1 + further / distances)[..., None], ACROSS * errors, ALONG * errors)


def with_constant_bones(found: Triangulated, skeleton: Skeleton) -> Triangulated:
    """Each bone gets its weighted mean length, and unsure joints move most to allow it."""
    known = found.points.isfinite().all(-1).all(-1)
    joints, errors = found.points[known].float(), found.errors[known].float()
    parents, children = map(list, zip(*skeleton.bones, strict=True))
    weights = (errors[:, parents] + errors[:, children]) ** -4
    lengths = (weights * skeleton.bone_lengths(joints)).sum(0) / weights.sum(0)
    freedom = (errors / errors.median(1, keepdim=True).values).clamp(0.3, 10) ** 2
    parts = zip(joints.split(PART), freedom.split(PART), strict=True)
    poses = torch.cat([with_bone_lengths(own, lengths, free, skeleton) for own, free in parts])
    shares = (1 / freedom / (1 / freedom).sum(1, keepdim=True))[..., None]
    points = torch.full_like(found.points, torch.nan)
    points[known] = (poses + (shares * (joints - poses)).sum(1, keepdim=True)).double()
    return Triangulated(points, found.errors)
