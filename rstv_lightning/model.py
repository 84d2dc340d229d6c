"""A model's three networks, built from its description: tracker, features and regressor."""

import math
import warnings
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.errors import InputError
from rstv_lightning.features.cnn import Encoder, ExportedEncoder
from rstv_lightning.features.hog2d import HOG2D
from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.features.pyramid import Pyramid
from rstv_lightning.features.stabilised import StabilisedHOG3D
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.motion.rectify import VIEW
from rstv_lightning.motion.shift_cnn import Sighting
from rstv_lightning.motion.tracker import Tracker
from rstv_lightning.nn.folding import folded, use_as_copy
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.regressors.dn import DN
from rstv_lightning.regressors.kde import KDE
from rstv_lightning.regressors.krr import KRR
from rstv_lightning.regressors.temporal import TemporalNetwork
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.spec import HOG2DSpec, HOG3DSpec, ModelSpec

Features = Pyramid | Encoder | ExportedEncoder
ENCODER = "encoder"  # the name of its graph; the tracker's have their networks' names


class PoseModel(nn.Module):
    """With an `encoder` graph in place of that network, it can only predict, and only on a CPU."""

    def __init__(self, spec: ModelSpec, encoder: Graph | None = None) -> None:
        super().__init__()
        self.spec, self.skeleton = spec, Skeleton(dict(spec.joints), spec.mirror)
        joints, arguments = len(spec.joints), spec.regressor.arguments()
        self.tracker = Tracker(joints, **spec.motion.arguments()) if spec.motion else None
        self.crop_span = VIEW * spec.span  # mm
        self.features: Features
        self.regressor: DN | KRR | TemporalNetwork
        if spec.features.name == "cnn":
            self.features = self._exported(encoder) if encoder else Encoder(self.skeleton, **spec.features.arguments())
            self.regressor = TemporalNetwork(spec.window, joints, self.crop_span, **arguments)
        else:
            self.features = pyramid_for(spec.features, spec.stabilised)
            grids = self.features.grids(spec.window)
            kernel = {"krr": KRR, "kde": KDE}.get(spec.regressor.name)
            inputs = sum(channels * cells**2 for channels, cells in grids)
            self.regressor = kernel(inputs, joints, **arguments) if kernel else DN(grids, joints, **arguments)
        self.mean_pose = nn.Buffer(torch.zeros(joints, 3))  # mm from the root, in the camera's axes

    @property
    def device(self) -> torch.device:
        return self.mean_pose.device

    def poses(
        self, windows: Float[Tensor, "B T ..."], regressor: nn.Module | None = None
    ) -> Float[Tensor, "B J values"]:
        """The central pose of each window of per-frame features, in mm from the root.

        A fourth value, from the temporal network, is each joint's expected error.
        """
        poses = (regressor or self.regressor)(self.features.per_window(windows, self.spec.flip_averaging))
        if self.spec.flip_averaging:
            plain, mirrored = poses.unflatten(0, (2, -1))
            poses = (plain + self.skeleton.mirrored(mirrored)) / 2
        return torch.cat([self.skeleton.relative(poses[..., :3]), poses[..., 3:]], dim=-1)

    def quick_features(self) -> Features:
        """`features`, for prediction only."""
        if not isinstance(self.features, Encoder):
            return self.features
        return folded(
            self.features, lambda encoder: encoder(self._test_card(3, encoder.crop_size, encoder.crop_size)).points
        )

    def quick_regressor(self) -> nn.Module:
        """`regressor`, for prediction only."""
        if not isinstance(self.regressor, DN) or self.regressor.convolutions is None:
            return self.regressor
        return folded(self.regressor, lambda dn: dn(self._test_card(dn.inputs)) / dn.spread)

    def quick_tracker(self) -> Tracker:
        """`tracker`, for prediction only."""
        if self.tracker is None:
            raise InputError("this model was trained with motion=labels and has no tracker; train with motion=cnn")

        def trial(tracker: Any) -> Tensor:
            return torch.cat(
                [network(self._test_card(*tracker.blank.shape[1:])).shift for network in tracker.networks.values()]
            )

        return folded(self.tracker, trial)

    def graphs(self) -> dict[str, Graph]:
        """The networks that prediction spends its time in, exported. It takes seconds."""
        graphs, tracker, encoder = {}, self.tracker, self.features
        if tracker:
            tracker, patch = deepcopy(tracker).cpu(), torch.zeros(*tracker.blank.shape[2:], 3, dtype=torch.uint8)
            for name in tracker.networks:
                graphs[name] = Graph.of(tracker, partial(tracker.sight, name), patch, "patch", Sighting._fields, False)
        if isinstance(encoder, Encoder):
            graphs |= _encoder_graph(deepcopy(encoder).cpu().eval())
        return graphs

    def predict_with(self, graphs: Mapping[str, Graph]) -> None:
        """Use these `graphs`, each until its network is changed or moved."""
        if self.tracker and graphs:
            self.quick_tracker().graphs = {name: graphs[name] for name in self.tracker.networks}
        if ENCODER in graphs:
            use_as_copy(self.features, self._exported(graphs[ENCODER]))

    def _exported(self, encoder: Graph) -> ExportedEncoder:
        return ExportedEncoder(self.skeleton, self.spec.features.crop_size, encoder)

    def _test_card(self, *shape: int) -> Float[Tensor, "1 ..."]:
        return (torch.arange(math.prod(shape), device=self.device) % 17 / 16).view(1, *shape)


@torch.no_grad()
def _encoder_graph(encoder: Encoder) -> dict[str, Graph]:
    """None for a backbone that ONNX cannot express, which must not cost anyone their trained model."""
    crops = torch.rand(3, 3, encoder.crop_size, encoder.crop_size, generator=generator_for(ENCODER))
    try:
        graph = Graph.of(encoder, encoder.encode, crops[:2], "crops", ["features"])
        torch.testing.assert_close(graph(crops)[0], encoder.encode(crops), rtol=1e-3, atol=1e-3)
    except Exception as error:  # the exporter and the runtime raise many kinds
        warnings.warn(f"the encoder stays in PyTorch, which is slower ({type(error).__name__})", stacklevel=2)
        return {}
    return {ENCODER: graph}


def pyramid_for(spec: HOG2DSpec | HOG3DSpec, stabilised: bool = False) -> Pyramid:
    kind = HOG2D if spec.name == "hog2d" else StabilisedHOG3D if stabilised else HOG3D
    return kind(**spec.arguments())
