"""A ready network's weights, and the quickest way to use them: an ONNX graph for a crop, and PyTorch for a batch."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import safetensors.torch
import torch
from jaxtyping import UInt8
from torch import Tensor, nn

from rstv_lightning.errors import InputError
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.nn.folding import folded, trial_input
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.ready.networks import DetectorNetwork, LargeNetwork, SmallNetwork
from rstv_lightning.ready.steps import answers_of, pose_step
from rstv_lightning.runtime.route import Runner

WEIGHTS = Path(__file__).with_name("weights")
ARCHITECTURES: dict[str, Any] = {"detector": DetectorNetwork, "small": SmallNetwork, "large": LargeNetwork}
# The large network's matrix products are in 8 bits, but for those of its first block and its head. Those few would
# double the rounding's effect.
EXACT_FIRST = 4
EXACT_LAST = 2

_preparing = Lock()  # the exporter cannot serve two threads


class StoredNetwork:
    def __init__(self, name: str, weights: Mapping[str, Tensor]) -> None:
        self.name = name
        self.weights = weights
        self.architecture = ARCHITECTURES[name]
        self._graph: Graph | None = None
        self._modules: dict[torch.device, nn.Module] = {}

    @torch.inference_mode(False)
    def module(self) -> nn.Module:
        """A new copy in PyTorch. It leaves the random state alone, so that no run depends on when it was made."""
        with torch.random.fork_rng(devices=[]):
            network = self.architecture()
        network.load_state_dict(self.weights)
        return network.eval()

    def changed_to(self, weights: Mapping[str, Tensor]) -> "StoredNetwork":
        """Those that are the same stay as compact as they were."""
        pairs = {name: (old, weights[name].cpu()) for name, old in self.weights.items()}
        return StoredNetwork(
            self.name, {name: old if new.equal(old.to(new)) else new for name, (old, new) in pairs.items()}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy shares nothing that was prepared."""
        return StoredNetwork, (self.name, self.weights)

    def prepare(self) -> None:
        """Call it before the first `step` without a runner."""
        with _preparing:
            self._graph = self._graph or self._cached_graph()

    def step(self, run: Runner | None, *inputs: Tensor) -> Sequence[Tensor]:
        """What `pose_step` gives, or the detector's cells."""
        if run is None:
            assert self._graph is not None
            return self._graph.each(*inputs, keep_axis=True)
        answers = partial(run, self.name)
        return answers(*inputs) if self.architecture is DetectorNetwork else pose_step(answers, *inputs)

    def answers(self, pictures: UInt8[Tensor, "N H W 3"]) -> Sequence[Tensor]:
        """On the pictures' device. It is what a runner calls."""
        with _preparing:
            if pictures.device not in self._modules:
                self._modules[pictures.device] = self._folded(pictures.device)
        return answers_of(self._modules[pictures.device], pictures)

    @torch.inference_mode(False)
    def _folded(self, device: torch.device) -> nn.Module:
        network: Any = self.module()
        if self.architecture is not LargeNetwork:  # which has no batch norms
            picture = trial_input(network, 3, SmallNetwork.crop_size, SmallNetwork.crop_size)
            network = folded(network, lambda own: own(picture)[0])
        return network.to(device, memory_format=torch.channels_last)

    def _cached_graph(self) -> Graph:
        key = fingerprint(code_of(self), self.name, self.weights)

        def build() -> Iterator[dict[str, Tensor]]:
            yield {"graph": torch.frombuffer(bytearray(self._exported().data), dtype=torch.uint8)}

        with suppress(OSError, InputError):  # without a cache that can be written, every start exports again
            return Graph(Cache(None).entry("graphs", key, build).read("graph").numpy().tobytes())
        return self._exported()

    @torch.inference_mode(False)
    def _exported(self) -> Graph:
        print(f"Preparing the ready {self.name} network for the CPU, which is done once", file=sys.stderr)
        network = self.module()
        answers = partial(answers_of, network)
        if self.architecture is DetectorNetwork:
            picture = torch.zeros(1, 192, 320, 3, dtype=torch.uint8)
            return Graph.of(network, answers, {"picture": picture}, ["cells"], dynamic={1: "height", 2: "width"})
        size = self.architecture.crop_size
        examples = {
            "crop": torch.zeros(1, size, size, 3, dtype=torch.uint8),
            "placement": torch.ones(1, 4),
            "box": torch.ones(1, 3),
            "frame_size": torch.ones(1, 2),
            "mirrored": torch.zeros(1, dtype=torch.bool),
        }
        outputs = ["next_box", "presence", "step_size", "keypoints"]
        graph = Graph.of(network, partial(pose_step, answers), examples, outputs, dynamic={})
        return _quantised(graph) if self.architecture is LargeNetwork else graph


@cache
def shipped(name: str) -> StoredNetwork:
    return StoredNetwork(name, safetensors.torch.load_file(WEIGHTS / f"{name}.safetensors"))


def _quantised(graph: Graph) -> Graph:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load_from_string(graph.data)
    weights = {weight.name for weight in model.graph.initializer}
    products = [node.name for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in weights]
    with TemporaryDirectory() as folder, _without_advice():
        path = Path(folder, "graph.onnx")
        # Seven bits for the weights, since full bytes overflow on processors without VNNI.
        rounded = products[EXACT_FIRST:-EXACT_LAST]
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=rounded)
        return Graph(path.read_bytes())


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser logs to the root logger, which would also give that a handler."""
    root = logging.getLogger()
    root.addHandler(handler := logging.NullHandler())
    try:
        yield
    finally:
        root.removeHandler(handler)
