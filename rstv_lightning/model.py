"""A model's three networks, built from its description: tracker, features and regressor."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.errors import InputError
from rstv_lightning.features.extractor import Extractor
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.motion.tracker import Tracker
from rstv_lightning.registry import FEATURES, REGRESSORS, Reference, resolve
from rstv_lightning.regressors.regressor import Regressor
from rstv_lightning.spec import ModelSpec


class PoseModel(nn.Module):
    """`features` stands in for the extractor that the description names."""

    def __init__(self, spec: ModelSpec, features: Extractor | None = None) -> None:
        super().__init__()
        joints = len(spec.joints)
        self.spec = spec
        self.skeleton = Skeleton(dict(spec.joints), spec.mirror)
        self.tracker = Tracker(joints, **spec.motion.arguments()) if spec.motion else None
        self.features = features or extractor_class(spec.features.name, spec.stabilised).build(spec)
        self.regressor = regressor_class(spec.regressor.name).build(spec, self.features)
        self.mean_pose = nn.Buffer(torch.zeros(joints, 3))  # mm from the root, in the camera's axes

    @property
    def device(self) -> torch.device:
        return self.mean_pose.device

    def poses(self, windows: Float[Tensor, "B T ..."]) -> Float[Tensor, "B J values"]:
        """The central pose of each window of per-frame features, in mm from the root.

        A fourth value, if the regressor gives one, is each joint's expected error.
        """
        poses = self.regressor(self.features.per_window(windows, self.spec.flip_averaging))
        if self.spec.flip_averaging:
            plain, mirrored = poses.unflatten(0, (2, -1))
            poses = (plain + self.skeleton.mirrored(mirrored)) / 2
        return torch.cat([self.skeleton.relative(poses[..., :3]), poses[..., 3:]], dim=-1)

    def features_key(self) -> str:
        """A hash of all that the per-frame features depend on: code, settings and weights."""
        settings = self.spec.features.model_dump(mode="json", exclude=self.spec.features.window_settings)
        return fingerprint(code_of(self.features), settings, self.features.identity())


def extractor_class(name: str, stabilised: bool = False) -> type[Extractor]:
    part = FEATURES[name]
    return _subclass(part.stabilised if stabilised else part.module, Extractor)


def regressor_class(name: str) -> type[Regressor]:
    return _subclass(REGRESSORS[name].module, Regressor)


def _subclass(reference: Reference, base: type) -> Any:
    found = resolve(reference)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{reference} must be a subclass of {base.__module__}.{base.__name__}")
    return found
