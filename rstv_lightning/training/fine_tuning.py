"""`init=MODEL_DIR`: start from an earlier model's weights, even for another skeleton."""

import torch
from torch import nn

from rstv_lightning.errors import InputError
from rstv_lightning.model import PoseModel
from rstv_lightning.registry import REGRESSORS

FREE = {"motion": {"name", "skip_coarse"}, "features": {"both_ways"}}  # settings that shape no weight


def same_joints(earlier: PoseModel, model: PoseModel) -> bool:
    return _names(earlier) == _names(model) and earlier.skeleton.root == model.skeleton.root


def inherits_regressor(earlier: PoseModel, model: PoseModel) -> bool:
    return earlier.spec.regressor.name == model.spec.regressor.name and same_joints(earlier, model)


def _names(model: PoseModel) -> list[str]:
    return [name.lower() for name in model.skeleton.names]


def start_from(earlier: PoseModel, model: PoseModel) -> None:
    """Copy every layer that fits. A joint keeps its own outputs if the earlier model has one of that name."""
    for group in ("motion", "features"):
        old = getattr(earlier.spec, group)
        new = getattr(model.spec, group)
        for key, value in new.model_dump(exclude=FREE[group]).items() if old and new else ():
            if getattr(old, key, None) != value:
                raise InputError(f"init: that model has {group}.{key}={getattr(old, key, None)}, not {value}; keep it")
    layers = dict(earlier.named_modules())
    for name, layer in model.named_modules():
        if name not in layers or layers[name].__class__ is not layer.__class__:
            continue
        if name.startswith("regressor") and REGRESSORS[model.spec.regressor.name].closed_form:
            continue
        owner, _, attribute = name.rpartition(".")
        if attribute == "output" and (per_joint := getattr(model.get_submodule(owner), "per_joint", None)):
            _copy_joints(layers[name], layer, per_joint, _names(earlier), _names(model))
        elif same_joints(earlier, model) or layer is not model.regressor:
            _copy_fitting(layers[name], layer)


@torch.no_grad()
def _copy_fitting(old: nn.Module, new: nn.Module) -> None:
    stored = old.state_dict()
    for key, tensor in new.state_dict().items():
        if "." not in key and key in stored and stored[key].shape == tensor.shape:
            tensor.copy_(stored[key])


@torch.no_grad()
def _copy_joints(old: nn.Module, new: nn.Module, per_joint: int, old_names: list[str], new_names: list[str]) -> None:
    """An output layer's rows are those that belong to no joint, then `per_joint` for each joint."""
    for source, target in zip(old.parameters(), new.parameters(), strict=True):
        if source.shape[1:] != target.shape[1:]:
            return
        shared = len(target) - per_joint * len(new_names)
        target[:shared] = source[:shared]
        old_rows, new_rows = (rows[shared:].unflatten(0, (-1, per_joint)) for rows in (source, target))
        for index, name in enumerate(new_names):
            if name in old_names:
                new_rows[index] = old_rows[old_names.index(name)]
