"""A model's networks and feature extractor as ONNX files, for runtimes without PyTorch."""

import json
from pathlib import Path

import torch
from torch import Tensor

from rstv_lightning.io.files import written_whole
from rstv_lightning.model import PoseModel
from rstv_lightning.motion.shift_cnn import Sighting
from rstv_lightning.nn.graphs import Graph


def export_onnx(model: PoseModel, folder: Path) -> None:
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
        "features": Graph.of(features, lambda crops: features.per_frame(crops[None])[0], crops, "crops", ["features"]),
        "regressor": Graph.of(model, regress, windows, "windows", outputs),
    }
    for name, network in model.tracker.networks.items() if model.tracker else ():
        patches = torch.rand(3, *model.get_buffer("tracker.blank").shape[1:])
        graphs[name] = Graph.of(network, network, patches, "patches", Sighting._fields)
    with written_whole(folder) as partial:
        partial.mkdir()
        for name, graph in graphs.items():
            (partial / f"{name}.onnx").write_bytes(graph.data)
        (partial / "config.json").write_text(json.dumps(model.spec.model_dump(), indent=2) + "\n")
