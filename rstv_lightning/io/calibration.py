"""Anipose and Pose2Sim calibration files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

import tomlkit
import torch
from kornia.geometry import conversions
from pydantic import BaseModel, FiniteFloat, PositiveInt, ValidationError

from rstv_lightning.errors import InputError, list_faults
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.files import read_text, write_text
from rstv_lightning.io.units import millimetres_per

Vector = tuple[FiniteFloat, FiniteFloat, FiniteFloat]


class _Entry(BaseModel):
    size: tuple[PositiveInt, PositiveInt]
    matrix: tuple[Vector, Vector, Vector]
    distortions: list[FiniteFloat]
    rotation: Vector  # axis times angle, world to camera
    translation: Vector
    fisheye: bool = False


def read_camera(path: Path, name: str | None, units: str) -> Camera:
    """The camera with this name or table heading, or the only one. `units` is that of its translation."""
    try:
        document = tomllib.loads(read_text(path, "calibration"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"the calibration {path} is not valid TOML: {error}") from None
    tables = {key: table for key, table in document.items() if isinstance(table, dict) and key != "metadata"}
    names = {key: str(table.get("name", key)) for key, table in tables.items()}
    wanted = (name or "").lower()
    matches = [key for key in tables if wanted in ("", names[key].lower())]
    matches = matches or [key for key in tables if key.lower() == wanted]
    if len(matches) != 1:
        fault = f"has no single camera '{name}'" if name else "does not hold exactly one camera"
        raise InputError(f"the calibration {path} {fault}; name one of: {', '.join(names.values())}")
    where = f"{path}, camera {names[matches[0]]}"
    try:
        entry = _Entry.model_validate(tables[matches[0]])
    except ValidationError as error:
        raise InputError(f"{where}: {list_faults(error)}") from None
    if len(entry.distortions) not in ((4,) if entry.fisheye else (4, 5, 8, 12, 14)):
        raise InputError(f"{where}: distortions needs 4, 5, 8, 12 or 14 values in OpenCV's order (4 for a fisheye)")
    if min(entry.matrix[0][0], entry.matrix[1][1]) <= 0 or entry.matrix[2] != (0, 0, 1):
        raise InputError(f"{where}: matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with positive fx and fy")
    matrix, distortion, rotation, translation = (
        torch.tensor(values, dtype=torch.float64)
        for values in (entry.matrix, entry.distortions, entry.rotation, entry.translation)
    )
    rotation = conversions.axis_angle_to_rotation_matrix(rotation[None])[0]
    return Camera(entry.size, matrix, distortion, rotation, translation * millimetres_per(units, where), entry.fisheye)


def evident_units(path: Path, name: str | None) -> str:
    """A camera stands between about one metre and fifty from its world's origin."""
    distance = float(read_camera(path, name, "mm").translation.norm())
    if 50 <= distance < 800:
        raise InputError(f"the camera in {path} is {distance:.0f} from the origin, in no evident unit; give --units")
    return "m" if distance < 50 else "mm"


def evident_up(camera: Camera) -> str:
    """The world's axis that points up in the picture."""
    upwards = -camera.rotation[1]
    axis = int(upwards.abs().argmax())
    if upwards[axis].abs() < 0.8:
        raise InputError("the camera is so tilted that the calibration's up axis is not evident; give --up, such as z")
    return ("-" if upwards[axis] < 0 else "") + "xyz"[axis]


def write_cameras(path: Path, cameras: Mapping[str, Camera], units: str = "mm", note: str = "") -> None:
    tables = {
        f"cam_{index}": {
            "name": name,
            "size": camera.size,
            "matrix": camera.matrix.tolist(),
            "distortions": camera.distortion.tolist(),
            "rotation": conversions.rotation_matrix_to_axis_angle(camera.rotation).tolist(),
            "translation": (camera.translation / millimetres_per(units, "units")).tolist(),
            "fisheye": camera.fisheye,
        }
        for index, (name, camera) in enumerate(cameras.items())
    }
    comments = "".join(f"# {line}\n" for line in note.splitlines())
    write_text(path, comments + tomlkit.dumps(tables))
