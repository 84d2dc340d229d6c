"""A model compiled for prediction."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import NamedTuple

import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from rstv_lightning.features.extractor import Extractor
from rstv_lightning.features.windows import windows
from rstv_lightning.inference.device_networks import Step
from rstv_lightning.io.cache.keys import fingerprint
from rstv_lightning.model import PoseModel
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.motion.tracker import PATCHES, BatchedTracker, ExportedTracker, Tracker
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.runtime.route import Runner

FEATURES_GRAPH = "encoder"  # its name in a saved model; the tracker's graphs have their networks' names


class Exported(NamedTuple):
    """An ONNX graph, and a hash of the weights that it holds."""

    graph: Graph
    weights: str


@dataclass(frozen=True)
class Predictor:
    """A model, with the quickest form of the networks that see every frame. Each is compiled when it is first used.

    On a CPU, a network whose weights are still those of its graph runs in ONNX Runtime. Any other is folded.
    On the batched route, `run` reaches the `steps` of another predictor, whose model is on the device.
    """

    model: PoseModel
    exported: Mapping[str, Exported]
    run: Runner | None = None

    @cached_property
    def tracker(self) -> Tracker:
        tracker = self.model.tracker
        assert tracker is not None
        if self.run:
            return BatchedTracker(tracker, self.run)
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

    @property
    def steps(self) -> dict[str, Step]:
        shifts = {name: partial(self._shifts, name) for name in PATCHES}
        return {"describe": self._described, "regress": self._regressed, "poses": self._poses, **shifts}

    def describe(self, chunks: list[list[Regions]]) -> list[Float[Tensor, "N ..."]]:
        """For each chunk of consecutive regions, their per-frame features, less the halo at each end."""
        features = self._answer("describe", *Regions.stack(list(chain(*chunks))))
        return _parted(features, chunks, 2 * self.model.features.halo)

    def regress(self, chunks: list[list[Tensor]]) -> list[Float[Tensor, "N J values"]]:
        """For each chunk of consecutive frames' features, the pose of every whole window; see `PoseModel.poses`."""
        window = self.model.spec.window
        if self.model.spec.stabilised:  # whose windows are too costly to waste those that span two chunks
            own = [windows(torch.stack(chunk)[None], window) for chunk in chunks]
            return list(self._answer("poses", torch.cat(own)).split(list(map(len, own))))
        return _parted(self._answer("regress", torch.stack(list(chain(*chunks)))), chunks, window - 1)

    @torch.inference_mode()
    def _answer(self, step: str, *inputs: Tensor) -> Tensor:
        [answer] = self.run(step, *inputs) if self.run else self.steps[step](*inputs)
        return answer

    def _shifts(self, name: str, patches: UInt8[Tensor, "N S S 3"]) -> tuple[Tensor, ...]:
        return self.tracker.estimate(name, patches)

    def _described(self, pixels: UInt8[Tensor, "N S S 3"], placement: Float[Tensor, "N 4"]) -> list[Tensor]:
        crops = sample_crops(Regions(pixels, placement), self.features.crop_size)
        return [self.features.per_frame(crops[None])[0]]

    def _regressed(self, features: Float[Tensor, "N ..."]) -> list[Tensor]:
        return self._poses(windows(features[None], self.model.spec.window))

    def _poses(self, features: Float[Tensor, "N T ..."]) -> list[Tensor]:
        return [self.model.poses(features)]


def _parted(rows: Tensor, chunks: Sequence[Sized], overlap: int) -> list[Tensor]:
    """Chunks were joined into one sequence. The `overlap` rows at each seam have read from two, and are left out."""
    ends = accumulate(map(len, chunks))
    return [rows[end - len(chunk) : end - overlap] for chunk, end in zip(chunks, ends, strict=True)]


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
