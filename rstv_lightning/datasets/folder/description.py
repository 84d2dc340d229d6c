"""`dataset.yaml`: the skeleton, and how a pose file's points become its joints in the calibration's frame."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
import yaml
from jaxtyping import Float
from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError
from torch import Tensor

from rstv_lightning.errors import InputError, list_faults
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.files import read_text
from rstv_lightning.io.poses import Recording
from rstv_lightning.io.units import axis_vector, millimetres_per


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class _SkeletonSection(_Section):
    joints: dict[str, str | None]
    mirror: list[tuple[str, str]] | None = None
    midpoints: dict[str, str | list[str] | dict[str, FiniteFloat]] | None = None


class _Document(_Section):
    skeleton: _SkeletonSection
    calibration_units: str | None = None
    pose_units: str | None = None
    pose_axes: tuple[str, str, str] = ("x", "y", "z")
    pose_frame: Literal["world", "camera"] = "world"
    up: str | None = None
    model_labelled: bool = False


class Description:
    def __init__(self, content: Any, where: str) -> None:
        try:
            document = _Document.model_validate(content)
            self.skeleton = Skeleton(document.skeleton.joints, document.skeleton.mirror or ())
            self.recipes = {name: _weights(name, of) for name, of in (document.skeleton.midpoints or {}).items()}
            self.axes = rotation_of(document.pose_axes)
            millimetres_per(document.calibration_units or "mm", "calibration_units")
            millimetres_per(document.pose_units or "mm", "pose_units")
            axis_vector(document.up or "z", "up")
        except ValidationError as error:
            raise InputError(f"{where}: {list_faults(error)}") from None
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        self.calibration_units = document.calibration_units
        self.pose_units = document.pose_units
        self.in_camera_frame = document.pose_frame == "camera"
        self.up = document.up
        self.pose_axes = document.pose_axes
        self.model_labelled = document.model_labelled

    def world_joints(self, recording: Recording, source: Path) -> Float[Tensor, "N J 3"]:
        """The skeleton's joints in the calibration's world frame, or in the camera's if the labels are, mm."""

        def point(name: str) -> Tensor:
            matches = recording.named(name)
            if len(matches) != 1:
                raise InputError(
                    f"the joint '{name}' of dataset.yaml is {'named twice in' if matches else 'absent from'} {source}, "
                    f"which has: {', '.join(recording.names)}. Correct the name, or define it under skeleton.midpoints"
                )
            return recording.points[:, matches[0]]

        joints = [
            torch.stack([weight * point(part) for part, weight in self.recipes.get(name, {name: 1.0}).items()]).sum(0)
            for name in self.skeleton.names
        ]
        return torch.stack(joints, dim=1) @ self.axes.T


def read_description(path: Path) -> Description:
    try:
        return Description(yaml.safe_load(read_text(path, "dataset description")), str(path))
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {error}") from None


def _weights(name: str, parts: str | list[str] | dict[str, float]) -> dict[str, float]:
    """Weights that sum to one: any other sum would make the joint depend on where the origin is."""
    weights = parts if isinstance(parts, dict) else dict.fromkeys([parts] if isinstance(parts, str) else parts, 1.0)
    if (total := sum(weights.values())) <= 0:
        raise InputError(f"skeleton.midpoints: '{name}' needs points whose weights have a positive sum")
    return {part: weight / total for part, weight in weights.items()}


def matrix_of(names: Sequence[str]) -> Float[Tensor, "3 3"]:
    return torch.tensor([axis_vector(name, "pose_axes") for name in names], dtype=torch.float64)


def rotation_of(names: Sequence[str]) -> Float[Tensor, "3 3"]:
    axes = matrix_of(names)
    if axes.det() < 0.5:
        fault = "is a mirror image; negate one axis" if axes.det() < -0.5 else "must name each of x, y and z once"
        raise InputError(f"pose_axes [{', '.join(names)}] {fault}")
    return axes
