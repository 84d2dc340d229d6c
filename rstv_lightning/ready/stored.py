"""A ready network's weights, and the quickest way to use them: an ONNX graph on a CPU, and PyTorch elsewhere."""

import logging
import sys
from collections.abc import Iterator, Mapping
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
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.ready.networks import DetectorNetwork, LargeNetwork, PoseEstimate, SmallNetwork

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

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy shares nothing that was prepared."""
        return StoredNetwork, (self.name, self.weights)

    def prepare(self, device: torch.device) -> None:
        """Call it before the network is used on a device."""
        with _preparing:
            if device.type == "cpu":
                self._graph = self._graph or self._cached_graph()
            elif device not in self._modules:
                self._modules[device] = self.module().to(device)

    def __call__(self, pictures: UInt8[Tensor, "N H W 3"], device: torch.device) -> list[Tensor]:
        """Its outputs, on the CPU."""
        if device in self._modules:
            return [output.cpu() for output in _from_bytes(self._modules[device], pictures.to(device))]
        assert self._graph is not None
        return self._graph.each(pictures)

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

        def answer(picture: UInt8[Tensor, "H W 3"]) -> tuple[Tensor, ...]:
            return _from_bytes(network, picture[None])

        export = partial(Graph.of, network, answer, name="picture")
        if self.architecture is DetectorNetwork:
            example = torch.zeros(192, 320, 3, dtype=torch.uint8)
            return export(example, outputs=["cells"], dynamic={0: "height", 1: "width"})
        example = torch.zeros(self.architecture.crop_size, self.architecture.crop_size, 3, dtype=torch.uint8)
        graph = export(example, outputs=PoseEstimate._fields, dynamic={})
        return _quantised(graph) if self.architecture is LargeNetwork else graph


@cache
def shipped(name: str) -> StoredNetwork:
    return StoredNetwork(name, safetensors.torch.load_file(WEIGHTS / f"{name}.safetensors"))


def _from_bytes(network: nn.Module, pictures: UInt8[Tensor, "N H W 3"]) -> tuple[Tensor, ...]:
    outputs = network(pictures.permute(0, 3, 1, 2).float() / 255)
    return tuple(outputs) if isinstance(outputs, tuple) else (outputs,)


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
