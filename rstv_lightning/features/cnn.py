"""A learned encoder in place of the HOG cells: each frame's feature is its own estimate of the pose."""

from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from rstv_lightning.features.backbones import SMALL, SmallBackbone, TimmBackbone
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.motion.crops import unit_square
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.nn.layers import Halving, convolution

IMAGENET_MEAN, IMAGENET_SPREAD = 0.45, 0.225
UNIT = 0.1  # crop sides for each unit that the head puts out
CPU_BATCH = 4  # crops whose grids stay in a core's cache


class Estimate(NamedTuple):
    points: Float[Tensor, "B J 3"]  # from the crop's centre, in crop sides; depth has any origin
    log_error: Float[Tensor, "B J"]  # how far off it expects each to be, in units of `UNIT`
    log_heat: Float[Tensor, "B J cells"]  # where it looked
    centres: Float[Tensor, "2 cells"]  # x and y of those cells


class FramePoses(nn.Module):
    """Features that are each frame's joints from the root in crop sides, each with its `log_error`."""

    halo = 0

    def __init__(self, skeleton: Skeleton, crop_size: int) -> None:
        super().__init__()
        self.skeleton, self.crop_size = skeleton, crop_size

    def encode(self, crops: Float[Tensor, "N 3 S S"]) -> Float[Tensor, "N J 4"]:
        raise NotImplementedError

    def per_frame(self, runs: Float[Tensor, "B N 3 S S"]) -> Float[Tensor, "B N J 4"]:
        return self.encode(runs.flatten(0, 1)).unflatten(0, runs.shape[:2])

    def per_window(self, frames: Float[Tensor, "B T J 4"], both_ways: bool = False) -> Float[Tensor, "B T J 4"]:
        """With `both_ways`, B more rows follow, for the mirrored windows."""
        return torch.cat([frames, self.mirrored(frames)]) if both_ways else frames

    def mirrored(self, frames: Float[Tensor, "*N J 4"]) -> Float[Tensor, "*N J 4"]:
        return self.skeleton.mirrored(frames)


class Encoder(FramePoses):
    """2.5D heatmaps: every cell votes for each joint's place, depth and error, and a soft-argmax counts the votes.

    With `both_ways`, `encode` averages a crop's answer with its mirror image's.
    """

    per_joint = 5  # rows of the output layer

    def __init__(self, skeleton: Skeleton, backbone: str, crop_size: int, width: int, both_ways: bool) -> None:
        super().__init__(skeleton, crop_size)
        self.both_ways = both_ways and bool(skeleton.mirror)
        self.backbone: SmallBackbone | TimmBackbone
        self.backbone = SmallBackbone() if backbone == SMALL else TimmBackbone(backbone)
        self.inlets = nn.ModuleList(convolution(channels, width, kernel=1) for channels in self.backbone.channels)
        self.whole_body = nn.Sequential(Halving(width, width), convolution(width, width))
        self.refine = nn.ModuleList(convolution(width, width) for _ in self.inlets)
        self.output = nn.Conv2d(width, self.per_joint * len(skeleton.names), 1)
        self.output.weight.data *= 0.1
        self.to(memory_format=torch.channels_last)

    def forward(self, crops: Float[Tensor, "B 3 S S"]) -> Estimate:
        standard = ((crops - IMAGENET_MEAN) / IMAGENET_SPREAD).contiguous(memory_format=torch.channels_last)
        grids = [inlet(grid) for inlet, grid in zip(self.inlets, self.backbone(standard), strict=True)]
        merged = self.whole_body(grids[-1])
        for grid, refine in zip(reversed(grids), self.refine, strict=True):
            merged = grid + interpolate(merged, grid.shape[-2:])
            merged = merged + refine(merged)
        votes = self.output(merged).float().flatten(2).unflatten(1, (-1, self.per_joint))
        centres = unit_square(merged.shape[-1], crops.device).view(2, -1)
        log_heat = votes[:, :, 0].log_softmax(-1)
        heat = log_heat.exp()
        points = (heat[:, :, None] * (pad(centres, (0, 0, 0, 1)) + UNIT * votes[:, :, 1:4])).sum(-1)
        return Estimate(points, (heat.detach() * votes[:, :, 4]).sum(-1), log_heat, centres)

    def encode(self, crops: Float[Tensor, "N 3 S S"]) -> Float[Tensor, "N J 4"]:
        estimate = self(torch.cat([crops, crops.flip(-1)]) if self.both_ways else crops)
        features = torch.cat([self.skeleton.relative(estimate.points), estimate.log_error[..., None]], dim=-1)
        if not self.both_ways:
            return features
        plain, flipped = features.unflatten(0, (2, -1))
        return (plain + self.mirrored(flipped)) / 2

    def identity(self) -> Any:
        """All that `per_frame` depends on."""
        return self.crop_size, self.both_ways, self.skeleton.opposite, self.state_dict()


class ExportedEncoder(FramePoses):
    """The graph of a trained encoder's `encode`. It needs no backbone, whose library takes seconds to import."""

    def __init__(self, skeleton: Skeleton, crop_size: int, graph: Graph) -> None:
        super().__init__(skeleton, crop_size)
        self.graph = graph

    def encode(self, crops: Float[Tensor, "N 3 S S"]) -> Float[Tensor, "N J 4"]:
        return torch.cat([self.graph(part)[0] for part in crops.split(CPU_BATCH)])

    def identity(self) -> Any:
        return torch.frombuffer(bytearray(self.graph.data), dtype=torch.uint8)
