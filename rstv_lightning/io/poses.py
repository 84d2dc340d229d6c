"""Files of labelled 3D points: `.npz`, `.trc`, `.c3d` and `.csv`."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import require_file
from rstv_lightning.io.pose_c3d import read_c3d
from rstv_lightning.io.pose_tables import Contents, increases, read_csv, read_trc
from rstv_lightning.io.units import millimetres_per

SPELT_OUT = {"millimeter": "mm", "centimeter": "cm", "meter": "m"}
NINES = (999, 9999, 99999, 999999)  # the first is a likely place in mm, so it counts only in all three coordinates
FARTHEST = 9999999  # in the file's unit


@dataclass(frozen=True)
class Recording:
    names: list[str]
    points: Float[Tensor, "N P 3"]  # mm in the file's axes; NaN where missing
    times: Float[Tensor, " N"] | None  # seconds; None where row i is decoded frame i
    states_units: bool = True
    model_labelled: bool = False  # whether the file says that its points are a model's estimates

    def named(self, name: str) -> list[int]:
        """The points with exactly this name or, failing that, with it in another letter case."""
        exact = [index for index, known in enumerate(self.names) if known == name]
        return exact or [index for index, known in enumerate(self.names) if known.lower() == name.lower()]


def read_poses(path: Path, default_units: str | None) -> Recording:
    """`default_units` serves a file that states none."""
    require_file(path, "pose file")
    if path.suffix.lower() not in READERS:
        raise InputError(f"the pose file {path} is not of a known kind; use {', '.join(READERS)}")
    names, points, times, stated, model_labelled = READERS[path.suffix.lower()](path)
    if not len(points):
        raise InputError(f"the pose file {path} holds no poses")
    if not (units := stated or default_units):
        raise InputError(f"the pose file {path} states no units; set pose_units in dataset.yaml")
    units = SPELT_OUT.get(units.lower().replace("metre", "meter").removesuffix("s"), units)
    points = np.where(_is_lost(points)[..., None], np.nan, points) * millimetres_per(units, str(path))
    clock = None if times is None else torch.from_numpy(times)
    return Recording(names, torch.from_numpy(points), clock, bool(stated), model_labelled)


def _is_lost(points: Float[np.ndarray, "N P 3"]) -> Bool[np.ndarray, "N P"]:
    """Programs write a point that they lost as nothing, as nines, or as one number thrice: 0, -1, -999.99 and so on."""
    x = points[..., 0]
    is_filler = (points == x[..., None]).all(-1) & ((x <= 0) | (x >= NINES[0]))
    sizes = np.abs(points)
    return is_filler | (np.isin(sizes, NINES[1:]) | ~(sizes < FARTHEST)).any(-1)


def _read_npz(path: Path) -> Contents:
    try:
        with np.load(path) as file:
            points = file["joints"].astype(np.float64)
            names = file["joint_names"].astype(str).tolist()
            rate = float(file["fps"].item()) if "fps" in file else None
            times = file["time"].astype(np.float64) if "time" in file and rate is None else None
            model_labelled = "model_labelled" in file and bool(file["model_labelled"].item())
            units = file["units"].astype(str).item() if "units" in file else None
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"the pose file {path} cannot be read ({error}); it needs plain arrays named joints and joint_names"
        ) from None
    if points.shape[1:] != (len(names), 3):
        raise InputError(f"{path}: joints has shape {points.shape}; {len(names)} names need (N, {len(names)}, 3)")
    if rate is not None and not 0 < rate < np.inf:
        raise InputError(f"{path}: fps is {rate}; it must be positive")
    if times is not None and not (times.shape == (len(points),) and increases(times).all()):
        raise InputError(f"{path}: time must give the seconds of each of the {len(points)} rows, and increase")
    return Contents(names, points, times if rate is None else np.arange(len(points)) / rate, units, model_labelled)


READERS = {".npz": _read_npz, ".trc": read_trc, ".c3d": read_c3d, ".csv": read_csv}
