"""A model compiled for prediction."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.features.extractor import Extractor
from rstv_lightning.features.windows import windows
from rstv_lightning.io.cache.keys import fingerprint
from rstv_lightning.model import PoseModel
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.motion.tracker import ExportedTracker, Tracker
from rstv_lightning.nn.graphs import Graph

FEATURES_GRAPH = "encoder"  # its name in a saved model; the tracker's graphs have their networks' names


class Exported(NamedTuple):
    """An ONNX graph, and a hash of the weights that it holds."""

    graph: Graph
    weights: str


@dataclass(frozen=True)
class Predictor:
    """A model, with the quickest form of the networks that see every frame. Each is compiled when it is first used.

    On a CPU, a network whose weights are still those of its graph runs in ONNX Runtime. Any other is folded.
    """

    model: PoseModel
    exported: Mapping[str, Exported]

    @cached_property
    def tracker(self) -> Tracker:
        tracker = self.model.tracker
        assert tracker is not None
        graphs = {name: graph for name in tracker.networks if (graph := self._graph(name))}
        return ExportedTracker(tracker, graphs) if len(graphs) == len(tracker.networks) else tracker.folded()

    @cached_property
    def features(self) -> Extractor:
        graph = self._graph(FEATURES_GRAPH)
        return self.model.features.from_graph(self.model.spec, graph) if graph else self.model.features.folded()

    def _graph(self, name: str) -> Graph | None:
        if self.model.device.type != "cpu" or name not in self.exported:
            return None
        graph, weights = self.exported[name]
        return graph if weights == _weights(self.model, name) else None

    @torch.inference_mode()
    def describe(self, regions: list[Regions]) -> Float[Tensor, "N ..."]:
        """Per-frame features of consecutive regions, less the halo at each end."""
        crops = sample_crops(Regions.stack(regions).to(self.model.device), self.features.crop_size)
        return self.features.per_frame(crops[None])[0]

    @torch.inference_mode()
    def regress(self, features: list[Tensor]) -> Float[Tensor, "N J values"]:
        """The pose of every whole window in consecutive frames' features, on the CPU; see `PoseModel.poses`."""
        sequence = torch.stack(features)[None].to(self.model.device)
        return self.model.poses(windows(sequence, self.model.spec.window)).cpu()


def export_graphs(model: PoseModel) -> dict[str, Graph]:
    """The networks that prediction spends its time in. It takes seconds."""
    graphs = model.tracker.to_graphs() if model.tracker else {}
    if features := model.features.to_graph():
        graphs[FEATURES_GRAPH] = features
    return graphs


def with_weights(model: PoseModel, graphs: Mapping[str, Graph]) -> dict[str, Exported]:
    """For graphs that hold the model's present weights."""
    return {name: Exported(graph, _weights(model, name)) for name, graph in graphs.items()}


def _weights(model: PoseModel, name: str) -> str:
    if name == FEATURES_GRAPH:
        return fingerprint(model.features.identity())
    return fingerprint(model.tracker.networks[name].state_dict() if model.tracker else None)
