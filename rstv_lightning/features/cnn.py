"""A learned encoder in place of the HOG cells: each frame's feature is its own estimate of the pose."""

import warnings
from copy import deepcopy
from typing import Any, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import interpolate

from rstv_lightning.config import SMALL_BACKBONE, EncoderConfig
from rstv_lightning.features.backbones import CPU_BATCH, SmallBackbone, TimmBackbone
from rstv_lightning.features.extractor import Extractor
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.nn.folding import folded, trial_input
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.nn.heatmaps import VOTES, Estimate, soft_argmax, standardised
from rstv_lightning.nn.layers import Halving, convolution
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.spec import ModelSpec


class FramePoses(Extractor):
    """Features that are each frame's joints from the root in crop sides, each with its `log_error`."""

    relative_size = True

    def __init__(self, skeleton: Skeleton, crop_size: int) -> None:
        super().__init__(crop_size)
        self.skeleton = skeleton

    def encode(self, crops: Float[Tensor, "N 3 S S"]) -> Float[Tensor, "N J 4"]:
        raise NotImplementedError

    def per_frame(self, sequences: Float[Tensor, "B N 3 S S"]) -> Float[Tensor, "B N J 4"]:
        return self.encode(sequences.flatten(0, 1)).unflatten(0, sequences.shape[:2])

    def per_window(self, frames: Float[Tensor, "B T J 4"], both_ways: bool = False) -> Float[Tensor, "B T J 4"]:
        return torch.cat([frames, self.mirrored(frames)]) if both_ways else frames

    def mirrored(self, frames: Float[Tensor, "*N J 4"]) -> Float[Tensor, "*N J 4"]:
        return self.skeleton.mirrored(frames)


class Encoder(FramePoses):
    """A backbone down to a sixteenth of the crop's size, and 2.5D heatmaps at an eighth.

    With `both_ways`, `encode` averages a crop's answer with its mirror image's.
    """

    per_joint = VOTES  # rows of the output layer

    def __init__(self, skeleton: Skeleton, backbone: str, crop_size: int, width: int, both_ways: bool) -> None:
        super().__init__(skeleton, crop_size)
        self.both_ways = both_ways and bool(skeleton.mirror)
        self.backbone: SmallBackbone | TimmBackbone
        self.backbone = SmallBackbone() if backbone == SMALL_BACKBONE else TimmBackbone(backbone)
        self.inlets = nn.ModuleList(convolution(channels, width, kernel=1) for channels in self.backbone.channels)
        self.whole_body = nn.Sequential(Halving(width, width), convolution(width, width))
        self.refine = nn.ModuleList(convolution(width, width) for _ in self.inlets)
        self.output = nn.Conv2d(width, self.per_joint * len(skeleton.names), 1)
        self.output.weight.data *= 0.1
        self.to(memory_format=torch.channels_last)

    @classmethod
    def build(cls, spec: ModelSpec) -> Self:
        return cls(Skeleton(dict(spec.joints), spec.mirror), **spec.features.arguments())

    def initialise(self, config: EncoderConfig) -> None:
        if config.pretrained and config.backbone != SMALL_BACKBONE:
            self.backbone.load_state_dict(TimmBackbone(config.backbone, pretrained=True).state_dict())

    def forward(self, crops: Float[Tensor, "B 3 S S"]) -> Estimate:
        standard = standardised(crops).contiguous(memory_format=torch.channels_last)
        grids = [inlet(grid) for inlet, grid in zip(self.inlets, self.backbone(standard), strict=True)]
        merged = self.whole_body(grids[-1])
        for grid, refine in zip(reversed(grids), self.refine, strict=True):
            merged = grid + interpolate(merged, grid.shape[-2:])
            merged = merged + refine(merged)
        return soft_argmax(self.output(merged))

    def encode(self, crops: Float[Tensor, "N 3 S S"]) -> Float[Tensor, "N J 4"]:
        estimate = self(torch.cat([crops, crops.flip(-1)]) if self.both_ways else crops)
        features = torch.cat([self.skeleton.relative(estimate.points), estimate.log_error[..., None]], dim=-1)
        if not self.both_ways:
            return features
        plain, flipped = features.unflatten(0, (2, -1))
        return (plain + self.mirrored(flipped)) / 2

    def identity(self) -> Any:
        return self.crop_size, self.both_ways, self.skeleton.opposite, self.state_dict()

    def folded(self) -> "Encoder":
        crop = trial_input(self, 3, self.crop_size, self.crop_size)
        return folded(self, lambda encoder: encoder(crop).points)

    @torch.no_grad()
    def to_graph(self) -> Graph | None:
        """None for a backbone that ONNX cannot express, which must not cost anyone their trained model."""
        encoder = deepcopy(self).cpu().eval()
        crops = torch.rand(3, 3, self.crop_size, self.crop_size, generator=generator_for("encoder"))
        try:
            graph = Graph.of(encoder, encoder.encode, {"crops": crops[:2]}, ["features"])
            torch.testing.assert_close(graph(crops)[0], encoder.encode(crops), rtol=1e-3, atol=1e-3)
        except Exception as error:  # the exporter and the runtime raise many kinds
            warnings.warn(f"the encoder stays in PyTorch, which is slower ({type(error).__name__})", stacklevel=2)
            return None
        return graph

    @classmethod
    def from_graph(cls, spec: ModelSpec, graph: Graph) -> "ExportedEncoder":
        return ExportedEncoder(Skeleton(dict(spec.joints), spec.mirror), spec.features.crop_size, graph)


class ExportedEncoder(FramePoses):
    """The graph of a trained encoder's `encode`. It needs no backbone, whose library takes seconds to import."""

    def __init__(self, skeleton: Skeleton, crop_size: int, graph: Graph) -> None:
        super().__init__(skeleton, crop_size)
        self.graph = graph

    def encode(self, crops: Float[Tensor, "N 3 S S"]) -> Float[Tensor, "N J 4"]:
        return torch.cat([self.graph(part)[0] for part in crops.split(CPU_BATCH)])

    def identity(self) -> Any:
        return torch.frombuffer(bytearray(self.graph.data), dtype=torch.uint8)
