"""Backbones for the learned encoder. Each turns crops into two grids, at 1/8 and 1/16 of their size."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rstv_lightning.config import SMALL_BACKBONE
from rstv_lightning.errors import InputError
from rstv_lightning.nn.folding import folded
from rstv_lightning.nn.layers import Halving, convolution

CPU_BATCH = 4  # crops whose grids stay in a core's cache
STRIDES = (8, 16)
DROP_PATH = 0.06  # the share of crops for which a block is skipped


class SmallBackbone(nn.Module):
    """Trains from scratch, and needs no download."""

    channels = (48, 96)

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(convolution(3, 16, kernel=4, stride=2), Halving(16, 24), Halving(24, 48))
        self.coarse = Halving(48, 96)

    def forward(self, crops: Tensor) -> list[Tensor]:
        fine = self.fine(crops)
        return [fine, self.coarse(fine)]


class TimmBackbone(nn.Module):
    """A timm model without its stages beyond 1/16. `name` is an architecture, or a source of weights."""

    def __init__(self, name: str, pretrained: bool = False) -> None:
        import timm  # which takes seconds, and 3D HOG does not need it

        super().__init__()
        try:
            source = f"local-dir:{name}" if pretrained and Path(name).is_dir() else name
            model: Any = timm.create_model(source, pretrained)
            strides = [stage["reduction"] for stage in model.feature_info]
            self.stages = [len(strides) - 1 - strides[::-1].index(stride) for stride in STRIDES]
            self.channels = tuple(model.feature_info[stage]["num_chs"] for stage in self.stages)
            self.early = model.feature_info[self.stages[0] - 1]["module"]
            model.prune_intermediate_layers(self.stages, prune_norm=True, prune_head=True)
        except Exception as error:  # timm and the hub's client raise many kinds
            raise InputError(
                f"features.backbone '{name}' cannot be loaded ({str(error).partition(chr(10))[0][:200]}). Name a "
                f"convolutional timm model such as resnet18.a1_in1k, a folder that holds one, or {SMALL_BACKBONE}"
            ) from None
        self.model = model

    def forward(self, crops: Tensor) -> list[Tensor]:
        return self.model.forward_intermediates(crops, self.stages, stop_early=True, intermediates_only=True)

    def early_layers(self) -> list[nn.Module]:
        """Those that work at more than 1/8: the costliest to train, and the most general as they come."""
        layers = list(self.model.named_modules())
        last = max(i for i, (name, _) in enumerate(layers) if f"{name}.".startswith(f"{self.early}."))
        return [layer for _, layer in layers[: last + 1] if list(layer.parameters(recurse=False))]

    def _drop_paths(self) -> None:
        """Stochastic depth: while training, each residual block that learns is skipped for some crops."""
        from timm.layers import DropPath

        for block in list(self.model.modules()):
            if hasattr(block, "drop_path") and any(weight.requires_grad for weight in block.parameters()):
                block.drop_path = DropPath(DROP_PATH).train(block.training)

    @contextmanager
    def tuning(self) -> Iterator[None]:
        """Regularise the later layers, and fix the early ones. Their last stage, the costliest, is made quicker."""
        for layer in self.early_layers():
            layer.requires_grad_(False).eval()
        self._drop_paths()
        stage = self.model.get_submodule(self.early)
        self.model.set_submodule(self.early, _Fixed(stage))
        try:
            yield
        finally:
            self.model.set_submodule(self.early, stage)


class _Fixed(nn.Module):
    """A stage that is not trained: folded, and on a CPU given a few crops at a time, so that they stay in its cache."""

    def __init__(self, stage: nn.Module) -> None:
        super().__init__()
        self.stage = stage
        self.quick: list[nn.Module] = []  # its folded copy, in a list so that checkpoints do not hold it

    def forward(self, grids: Tensor) -> Tensor:
        if not grids.is_cpu or torch.is_autocast_enabled("cpu"):
            return self.stage(grids)
        if not self.quick:
            self.quick.append(folded(self.stage, lambda stage: stage(grids[:1].clone())))
        return torch.cat([self.quick[0](part) for part in grids.split(CPU_BATCH)])
