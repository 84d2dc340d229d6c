"""A model's networks and feature extractor as ONNX files, for runtimes without PyTorch."""

import json
from pathlib import Path

import torch
from torch import Tensor

from rstv_lightning.features.ready import ReadyFeatures
from rstv_lightning.io.files import written_whole
from rstv_lightning.model import PoseModel
from rstv_lightning.motion.shift_cnn import ShiftEstimate
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.ready.networks import PoseEstimate
from rstv_lightning.regressors.joint_map import READY_JOINTS, MappedFilter


def export_onnx(model: PoseModel, folder: Path) -> None:
    graphs = _ready_graphs(model.features) if isinstance(model.features, ReadyFeatures) else _trained_graphs(model)
    if isinstance(model.regressor, MappedFilter):
        joint_map = model.regressor.joint_map
        graphs["joints"] = Graph.of(joint_map, joint_map, {"poses": torch.rand(2, READY_JOINTS, 3)}, ["root", "joints"])
    with written_whole(folder) as partial:
        partial.mkdir()
        for name, graph in graphs.items():
            (partial / f"{name}.onnx").write_bytes(graph.data)
        (partial / "config.json").write_text(json.dumps(model.spec.model_dump(mode="json"), indent=2) + "\n")


def _ready_graphs(features: ReadyFeatures) -> dict[str, Graph]:
    graphs = {}
    for name, stored in features.networks.items():
        network = stored.module()
        if name == "detector":
            axes = {0: "count", 2: "height", 3: "width"}
            graphs[name] = Graph.of(network, network, {"pictures": torch.rand(2, 3, 192, 320)}, ["cells"], axes)
        else:
            crops = torch.rand(2, 3, stored.architecture.crop_size, stored.architecture.crop_size)
            graphs[name] = Graph.of(network, network, {"crops": crops}, PoseEstimate._fields)
    return graphs


def _trained_graphs(model: PoseModel) -> dict[str, Graph]:
    size = model.features.crop_size
    features = model.features
    crops = torch.rand(model.spec.window + 2 * features.halo + 3, 3, size, size)
    with torch.no_grad():
        frames = features.per_frame(crops[None])[0]

    def regress(windows: Tensor) -> tuple[Tensor, ...]:
        poses = model.poses(windows)
        return (poses[..., :3], poses[..., 3]) if poses.shape[-1] == 4 else (poses,)

    windows = torch.stack([frames[first : first + model.spec.window] for first in range(3)])
    outputs = ["joints", "expected_error"] if model.regressor.estimates_errors else ["joints"]
    graphs = {
        "features": Graph.of(
            features, lambda crops: features.per_frame(crops[None])[0], {"crops": crops}, ["features"]
        ),
        "regressor": Graph.of(model, regress, {"windows": windows}, outputs),
    }
    if model.tracker:
        patches = torch.rand(3, 3, model.tracker.patch_size, model.tracker.patch_size)
        for name, network in model.tracker.networks.items():
            graphs[name] = Graph.of(network, network, {"patches": patches}, ShiftEstimate._fields)
    return graphs
