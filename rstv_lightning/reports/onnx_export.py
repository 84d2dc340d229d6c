"""A model's networks and feature extractor as ONNX files, for runtimes without PyTorch."""

import json
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import written_whole
from rstv_lightning.model import PoseModel


class _Step(nn.Module):
    """One of the model's own methods as a module, which is what the exporter takes."""

    def __init__(self, owner: nn.Module, step: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.owner, self.step = owner, step

    def forward(self, inputs: Tensor) -> Any:
        return self.step(inputs)


def export_onnx(model: PoseModel, folder: Path) -> None:
    try:
        import onnxscript  # noqa: F401
    except ImportError:
        raise InputError("rstv export needs the extra: pip install '.[export]' in a clone") from None
    size, features = model.features.crop_size, model.features
    crops = torch.rand(model.spec.window + 2 * features.halo + 3, 3, size, size)
    with torch.no_grad():
        frames = features.per_frame(crops[None])[0]

    def regress(windows: Tensor) -> tuple[Tensor, ...]:
        poses = model.poses(windows)
        return (poses[..., :3], poses[..., 3]) if poses.shape[-1] == 4 else (poses,)

    windows = torch.stack([frames[first : first + model.spec.window] for first in range(3)])
    outputs = ["joints", "expected_error"] if model.spec.regressor.name == "temporal" else ["joints"]
    graphs = {
        "features": (_Step(features, lambda crops: features.per_frame(crops[None])[0]), crops, "crops", ["features"]),
        "regressor": (_Step(model, regress), windows, "windows", outputs),
    }
    for name, network in model.tracker.networks.items() if model.tracker else ():
        patches = torch.rand(3, *model.get_buffer("tracker.blank").shape[1:])
        graphs[name] = _Step(network, network), patches, "patches", ["shift", "presence", "landmarks"]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with written_whole(folder) as partial, warnings.catch_warnings(action="ignore"), torch.no_grad():
        partial.mkdir()
        for name, (step, example, input_name, output_names) in graphs.items():
            torch.onnx.export(
                step.eval(),
                (example,),
                partial / f"{name}.onnx",
                input_names=[input_name],
                output_names=output_names,
                dynamic_shapes=({0: "count"},),
                external_data=False,
                verbose=False,
            )
        (partial / "config.json").write_text(json.dumps(model.spec.model_dump(), indent=2) + "\n")
