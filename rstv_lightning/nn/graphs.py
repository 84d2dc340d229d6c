"""Trained networks as ONNX graphs. On a CPU, ONNX Runtime takes a fraction of PyTorch's time over small networks."""

import logging
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# Without this, ONNX Runtime reports to its maker. It reads the variable once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

BATCHED = {0: "count"}


class Graph:
    """Called like the step that it was exported from, on a CPU, in the caller's thread."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @classmethod
    def of(
        cls,
        owner: nn.Module,
        step: Callable[..., Any],
        examples: Mapping[str, Tensor],
        outputs: Sequence[str],
        dynamic: Mapping[int, str] = BATCHED,
    ) -> "Graph":
        """`step` uses the weights of `owner`, and takes the `examples` in order. `dynamic` names axes of any length."""
        from onnx_ir.passes.common import ClearMetadataAndDocStringPass  # slow to import

        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                _Step(owner, step).eval(),
                (list(examples.values()),),
                input_names=list(examples),
                output_names=outputs,
                dynamic_shapes=([dict(dynamic)] * len(examples),) if dynamic else None,
                verbose=False,
            )
        ClearMetadataAndDocStringPass()(program.model)  # which holds tracebacks, with this machine's paths
        return cls(program.model_proto.SerializeToString())

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        return list(map(torch.from_numpy, self._run([tensor.numpy() for tensor in inputs])))

    def each(self, *inputs: Tensor, keep_axis: bool = False) -> list[Tensor]:
        """For a graph that takes one row, with or without its first axis: the outputs for all rows, joined."""
        arrays = [tensor.numpy()[:, None] if keep_axis else tensor.numpy() for tensor in inputs]
        outputs = [self._run(row) for row in zip(*arrays, strict=True)]
        return [torch.from_numpy(np.concatenate(rows)) for rows in zip(*outputs, strict=True)]

    def _run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        session, input_names, output_names = self._session
        return session.run(output_names, dict(zip(input_names, inputs, strict=True)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot be copied, or sent to another process."""
        return Graph, (self.data,)

    @cached_property
    def _session(self) -> tuple[Any, list[str], list[str]]:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(self.data, options, providers=["CPUExecutionProvider"])
        return session, [own.name for own in session.get_inputs()], [own.name for own in session.get_outputs()]


class _Step(nn.Module):
    """One of a network's own methods as a module, which is what the exporter takes."""

    def __init__(self, owner: nn.Module, step: Callable[..., Any]) -> None:
        super().__init__()
        self.owner = owner
        self.step = step

    def forward(self, inputs: list[Tensor]) -> Any:
        return self.step(*inputs)
