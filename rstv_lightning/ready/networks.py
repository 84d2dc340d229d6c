"""The three ready networks. Each takes RGB from 0 to 1. timm is imported late: a CPU predicts without it.

With `pretrained`, a backbone starts from the weights that timm downloads for it.
"""

from typing import Any, NamedTuple, TypeVar

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from rstv_lightning.nn.heatmaps import UNIT, VOTES, Estimate, soft_argmax, standardised
from rstv_lightning.nn.layers import convolution
from rstv_lightning.ready.skeleton import OUTPUT_SKELETON, SKELETON

JOINTS = len(SKELETON.names)
OUTPUTS = len(OUTPUT_SKELETON.names)
QUIET = 0.1  # the scale of a head's first weights, so that training starts from even heatmaps


Head = TypeVar("Head", nn.Conv2d, nn.Linear)


class PoseEstimate(NamedTuple):
    points: Float[Tensor, "B J 3"]  # from the crop's centre, in crop sides; depth has any origin
    expected_error: Float[Tensor, "B J"]  # in crop sides
    presence: Float[Tensor, " B"]  # the logit that someone is at the crop's centre


class Outputs(NamedTuple):
    """All that a pose network answers, as pretraining needs it."""

    heatmaps: Estimate  # of the joints of `OUTPUT_SKELETON`
    presence: Float[Tensor, " B"]

    @classmethod
    def of(cls, votes: Float[Tensor, "B 5*outputs G G"], whole: Float[Tensor, "B outputs+1"]) -> "Outputs":
        """`whole` is read from the whole crop: more depth for each joint, and then the presence."""
        counted = soft_argmax(votes)
        points = counted.points + UNIT * pad(whole[:, :OUTPUTS, None], (2, 0))
        return cls(counted._replace(points=points), whole[:, OUTPUTS])

    def estimate(self) -> PoseEstimate:
        heatmaps = self.heatmaps
        return PoseEstimate(heatmaps.points[:, :JOINTS], UNIT * heatmaps.log_error[:, :JOINTS].exp(), self.presence)


def _quiet(layer: Head) -> Head:
    layer.weight.data *= QUIET
    return layer


def _doubled(grid: Tensor) -> Tensor:
    return interpolate(grid, scale_factor=2)


class MobileNetGrids(nn.Module):
    """A timm MobileNet's grids at 1/8, 1/16 and 1/32. `ends` are the blocks before which each is read."""

    def __init__(self, architecture: str, ends: tuple[int, int, int], pretrained: bool) -> None:
        import timm

        super().__init__()
        model: Any = timm.create_model(architecture, pretrained)
        self.stem = nn.Sequential(model.conv_stem, model.bn1)
        self.stages = nn.ModuleList(model.blocks[first:end] for first, end in zip((0, *ends), ends, strict=False))

    def forward(self, pictures: Float[Tensor, "B 3 H W"]) -> list[Tensor]:
        grids = [self.stem(standardised(pictures))]
        for stage in self.stages:
            grids.append(stage(grids[-1]))
        return grids[1:]


class SmallNetwork(nn.Module):
    """MobileNetV3-large, two attention blocks over its coarsest grid, and 2.5D heatmaps at 1/8."""

    crop_size = 160

    def __init__(self, pretrained: bool = False) -> None:
        from timm.models.vision_transformer import Block

        super().__init__()
        self.backbone = MobileNetGrids("mobilenetv3_large_100.ra_in1k", (3, 5, 6), pretrained)
        self.tokens = nn.Linear(160, 192)
        self.places = nn.Parameter(0.2 * torch.randn((self.crop_size // 32) ** 2, 192))
        blocks = [Block(192, num_heads=4, mlp_ratio=2, qkv_bias=True) for _ in range(2)]
        self.body = nn.Sequential(*blocks, nn.LayerNorm(192))
        self.inlets = nn.ModuleList([convolution(112, 128, kernel=1), convolution(40, 64, kernel=1)])
        self.narrow = nn.ModuleList([convolution(192, 128, kernel=1), convolution(128, 64, kernel=1)])
        self.refine = nn.ModuleList([convolution(128, 128), convolution(64, 64)])
        self.votes = _quiet(nn.Conv2d(64, VOTES * OUTPUTS, 1))
        self.whole = _quiet(nn.Linear(192, OUTPUTS + 1))

    def forward(self, crops: Float[Tensor, "B 3 160 160"]) -> PoseEstimate:
        return self.outputs(crops).estimate()

    def outputs(self, crops: Float[Tensor, "B 3 160 160"]) -> Outputs:
        return self.heads(*self.backbone(crops))

    def heads(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Outputs:
        tokens = self.body(self.tokens(coarse.flatten(2).mT) + self.places)
        merged = tokens.mT.unflatten(2, coarse.shape[2:])
        for grid, inlet, narrow, refine in zip((middle, fine), self.inlets, self.narrow, self.refine, strict=True):
            merged = inlet(grid) + _doubled(narrow(merged))
            merged = merged + refine(merged)
        return Outputs.of(self.votes(merged), self.whole(tokens.mean(1)))


class LargeNetwork(nn.Module):
    """DINOv2-small, with 2.5D heatmaps from its patch tokens."""

    crop_size = 196

    def __init__(self, pretrained: bool = False) -> None:
        import timm

        super().__init__()
        self.backbone: Any = timm.create_model(
            "vit_small_patch14_dinov2.lvd142m", pretrained, img_size=self.crop_size, drop_path_rate=0.05
        )
        self.votes = nn.Sequential(nn.Linear(384, 768), nn.GELU(), _quiet(nn.Linear(768, VOTES * OUTPUTS)))
        self.whole = _quiet(nn.Linear(384, OUTPUTS + 1))

    def forward(self, crops: Float[Tensor, "B 3 196 196"]) -> PoseEstimate:
        return self.outputs(crops).estimate()

    def outputs(self, crops: Float[Tensor, "B 3 196 196"]) -> Outputs:
        return self.heads(self.backbone.blocks(self.embedded(crops)))

    def embedded(self, crops: Float[Tensor, "B 3 196 196"]) -> Float[Tensor, "B 197 384"]:
        """A token for the whole crop, and one for each patch."""
        patches = self.backbone.patch_embed(standardised(crops))
        return (
            torch.cat([self.backbone.cls_token.expand(patches.shape[0], -1, -1), patches], 1) + self.backbone.pos_embed
        )

    def heads(self, tokens: Float[Tensor, "B 197 384"]) -> Outputs:
        tokens = self.backbone.norm(tokens)
        cells = self.crop_size // 14
        return Outputs.of(self.votes(tokens[:, 1:]).mT.unflatten(2, (cells, cells)), self.whole(tokens[:, 0]))


class DetectorNetwork(nn.Module):
    """MobileNetV4-small, and a heatmap of people. The picture's sides are multiples of 32.

    Each cell holds the logit that it is the middle of what shows of a person, the way from there to their root in crop
    sides, and the logarithm of their crop's side over `unit_side`.
    """

    cell = 8  # pixels
    unit_side = 100.0  # pixels

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = MobileNetGrids("mobilenetv4_conv_small.e2400_r224_in1k", (2, 3, 4), pretrained)
        self.top = nn.Sequential(convolution(128, 96, kernel=1), convolution(96, 96))
        self.inlets = nn.ModuleList([convolution(96, 96, kernel=1), convolution(64, 48, kernel=1)])
        self.refine = nn.ModuleList([convolution(96, 48), convolution(48, 48)])
        self.output = _quiet(nn.Conv2d(48, 4, 1))
        self.output.get_parameter("bias").data[0] = -4  # nearly all cells are empty

    def forward(self, pictures: Float[Tensor, "B 3 H W"]) -> Float[Tensor, "B 4 H/8 W/8"]:
        fine, middle, coarse = self.backbone(pictures)
        merged = self.top(coarse)
        for grid, inlet, refine in zip((middle, fine), self.inlets, self.refine, strict=True):
            merged = refine(inlet(grid) + _doubled(merged))
        return self.output(merged)
