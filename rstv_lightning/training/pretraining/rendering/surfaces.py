"""The body and its garments as points, spread evenly over their meshes. Lengths are in metres."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int, UInt8
from torch import Tensor
from torch.nn.functional import normalize

from rstv_lightning.runtime.transfer import sent
from rstv_lightning.training.pretraining.assets.people_file import Body, Garment, Mesh

DENSITY = 40000  # points on a square metre, about five for each pixel of a crop
HAIR_AREA = 0.5  # square metres that count, at most, of its many overlapping cards
OPAQUE = 0.4  # a texture's alpha, under which a garment has a hole
PLASTIC = 1.324717957244746  # multiples of its inverse and its inverse square cover a square evenly
ARM_BONES = ("Arm", "Hand", "Thumb", "Finger")  # in their names


class Surface(NamedTuple):
    vertices: Float[Tensor, "1+K V 3"]  # the mesh's, linear in the body's shape
    corners: Int[Tensor, "P 3"]  # the vertices around each point
    shares: Float[Tensor, "P 3"]  # ... and their weights
    # The rest is of the mean body:
    points: Float[Tensor, "P 3"]
    normals: Float[Tensor, "P 3"]
    weights: Float[Tensor, "P B"]
    uv: Float[Tensor, "P 2"]
    down_arm: Float[Tensor, " P"]  # from the shoulder; negative for a point that is on no arm

    @property
    def height(self) -> Float[Tensor, " P"]:
        return self.points[:, 2]

    @property
    def on_arm(self) -> Bool[Tensor, " P"]:
        return self.down_arm > 0

    def shaped(self, shape: Float[Tensor, " 1+K"]) -> Float[Tensor, "P 3"]:
        return _blended(torch.tensordot(shape, self.vertices, dims=1), self.corners, self.shares)

    def coloured(self, texture: UInt8[Tensor, "H W channels"]) -> Float[Tensor, "P channels"]:
        rows, columns = texture.shape[:2]
        across, up = self.uv.unbind(1)
        return texture[rows - 1 - (up * rows).long() % rows, (across * columns).long() % columns] / 255

    def to(self, device: torch.device) -> "Surface":
        return Surface(*(sent(field, device) for field in self))


class Clothing(NamedTuple):
    surface: Surface
    colours: Float[Tensor, "P 3"]
    hides: Bool[Tensor, " V"]  # the body's vertices that it covers

    def to(self, device: torch.device) -> "Clothing":
        return Clothing(self.surface.to(device), sent(self.colours, device), sent(self.hides, device))


def skin_of(body: Body, mesh: Mesh) -> Surface:
    return _sampled(body, mesh, body.vertices, body.weights, torch.inf)


def clothing_of(body: Body, name: str, garment: Garment) -> Clothing:
    vertices = _blended(body.vertices, garment.anchors, garment.shares)
    vertices[0] += garment.offsets
    weights = _blended(body.weights, garment.anchors, garment.shares).clamp_min(0)
    most_area = HAIR_AREA if name.startswith("hair/") else torch.inf
    surface = _sampled(body, Mesh(garment.faces, garment.uv), vertices, weights, most_area)
    colours = surface.coloured(garment.texture)
    solid = colours[:, 3] > OPAQUE
    return Clothing(Surface(vertices, *(field[solid] for field in surface[1:])), colours[solid, :3], garment.hides)


def _blended(
    values: Float[Tensor, "*N V D"], corners: Int[Tensor, "P 3"], shares: Float[Tensor, "P 3"]
) -> Float[Tensor, "*N P D"]:
    return (values[..., corners, :] * shares[..., None]).sum(-2)


def _sampled(
    body: Body, mesh: Mesh, vertices: Float[Tensor, "1+K V 3"], weights: Float[Tensor, "V B"], most_area: float
) -> Surface:
    first, second, third = vertices[0, mesh.faces].unbind(1)
    crosses = torch.linalg.cross(second - first, third - first)
    normals = torch.zeros_like(vertices[0]).index_add_(0, mesh.faces.flatten(), crosses.repeat_interleave(3, 0))
    areas = crosses.norm(dim=1) / 2
    faces = evenly_among(areas, int(DENSITY * min(float(areas.sum()), most_area)))
    corners = mesh.faces[faces]
    shares = _over_a_triangle(len(faces))
    points = _blended(vertices[0], corners, shares)
    weights = normalize(_blended(weights, corners, shares), p=1)

    arm_bones = [any(part in bone for part in ARM_BONES) for bone in body.bones]
    as_left = torch.cat([points[:, :1].abs(), points[:, 1:]], dim=1)
    down_arm = (as_left - body.head("LeftArm")[0]).norm(dim=1).where(weights[:, arm_bones].sum(1) > 0.5, -1)
    uv = (mesh.uv[faces] * shares[..., None]).sum(1) % 1
    normals = normalize(_blended(normals, corners, shares))
    return Surface(vertices, corners, shares, points, normals, weights.half(), uv, down_arm)


def evenly_among(sizes: Tensor, count: int) -> Int[Tensor, " count"]:
    """Indices in order, each about as often as its share of all the sizes."""
    ends = sizes.cumsum(0).float()
    places = (torch.arange(count, device=sizes.device) + 0.5) / count * ends[-1]
    return torch.searchsorted(ends, places).clamp_max(len(sizes) - 1)


def _over_a_triangle(count: int) -> Float[Tensor, "count 3"]:
    """Weights of its corners. Any few in a row lie well apart, so small faces get no clumps."""
    steps = torch.tensor([1 / PLASTIC, 1 / PLASTIC**2], dtype=torch.float64)
    square = (torch.arange(count)[:, None] * steps % 1).float()
    folded = square.where(square.sum(1, keepdim=True) <= 1, 1 - square)
    return torch.cat([folded, 1 - folded.sum(1, keepdim=True)], dim=1)
