"""What training, evaluation and prediction ask of every feature extractor."""

from typing import Any, Self

from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.nn.graphs import Graph
from rstv_lightning.spec import FeaturesSpec, ModelSpec


class Extractor(nn.Module):
    """It works in two steps, so that windows which overlap share the costly one."""

    halo = 0  # frames that `per_frame` reads on each side
    relative_size = False  # whether it sees poses at the size of the crop, and not at their true size

    def __init__(self, crop_size: int) -> None:
        super().__init__()
        self.crop_size = crop_size  # pixels

    @classmethod
    def build(cls, spec: ModelSpec) -> Self:
        return cls(**spec.features.arguments())

    @classmethod
    def check(cls, settings: FeaturesSpec, window: int) -> None:
        """Raise an `InputError` for settings that cannot work, before any data is read."""

    def initialise(self, config: Any) -> None:
        """Take the starting weights that a run's `features` settings ask for."""

    def per_frame(self, sequences: Float[Tensor, "B N+2*halo 3 S S"]) -> Float[Tensor, "B N ..."]:
        """Features of all but the halo frames of each sequence of crops, which are RGB from 0 to 1."""
        raise NotImplementedError

    def per_window(self, frames: Float[Tensor, "B T ..."], both_ways: bool = False) -> Float[Tensor, "B ..."]:
        """What the regressor takes. With `both_ways`, B more rows follow, for the mirrored windows."""
        raise NotImplementedError

    def grids(self, window: int) -> list[tuple[int, int]]:
        """The parts of a descriptor in order, each a square grid: (channels, cells across)."""
        raise NotImplementedError

    def identity(self) -> Any:
        """What `per_frame` depends on beside its settings and its code."""
        return dict(self.named_parameters()), dict(self.named_buffers())

    def folded(self) -> "Extractor":
        """Itself, or a quicker copy for prediction."""
        return self

    def to_graph(self) -> Graph | None:
        """An ONNX graph to save with the weights, where that predicts more quickly on a CPU."""
        return None

    @classmethod
    def from_graph(cls, spec: ModelSpec, graph: Graph) -> "Extractor":
        """What answers through that graph."""
        raise NotImplementedError
