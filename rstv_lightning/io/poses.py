"""Files of labelled 3D points: `.npz`, `.trc`, `.c3d` and `.csv`."""

import struct
import warnings
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.io.files import require_file
from rstv_lightning.io.pose_tables import Contents, read_csv, read_trc
from rstv_lightning.io.units import millimetres_per


@dataclass(frozen=True)
class Recording:
    names: list[str]
    points: Float[Tensor, "N P 3"]  # mm in the file's axes; NaN where missing
    times: Float[Tensor, " N"] | None  # seconds; None where row i is decoded frame i
    states_units: bool = True

    def named(self, name: str) -> list[int]:
        """The points with exactly this name or, failing that, with it in another letter case."""
        exact = [index for index, known in enumerate(self.names) if known == name]
        return exact or [index for index, known in enumerate(self.names) if known.lower() == name.lower()]


def read_poses(path: Path, default_units: str | None) -> Recording:
    """`default_units` serves a file that states none."""
    require_file(path, "pose file")
    if path.suffix.lower() not in READERS:
        raise InputError(f"the pose file {path} is not of a known kind; use {', '.join(READERS)}")
    names, points, times, stated = READERS[path.suffix.lower()](path)
    if not len(points):
        raise InputError(f"the pose file {path} holds no poses")
    if not (units := stated or default_units):
        raise InputError(f"the pose file {path} states no units; set pose_units in dataset.yaml")
    # Capture systems write a point that they lost as zeros, or as nothing.
    missing = ~np.isfinite(points).all(-1) | ((points == 0).all(-1) & (path.suffix.lower() in (".trc", ".c3d")))
    points = np.where(missing[..., None], np.nan, points * millimetres_per(units, str(path)))
    return Recording(names, torch.from_numpy(points), None if times is None else torch.from_numpy(times), bool(stated))


def _read_npz(path: Path) -> Contents:
    try:
        with np.load(path) as file:
            points = file["joints"].astype(np.float64)
            names = file["joint_names"].astype(str).tolist()
            rate = float(file["fps"].item()) if "fps" in file else None
            units = file["units"].astype(str).item() if "units" in file else None
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"the pose file {path} cannot be read ({error}); it needs plain arrays named joints and joint_names"
        ) from None
    if points.shape[1:] != (len(names), 3):
        raise InputError(f"{path}: joints has shape {points.shape}; {len(names)} names need (N, {len(names)}, 3)")
    if rate is not None and not 0 < rate < np.inf:
        raise InputError(f"{path}: fps is {rate}; it must be positive")
    return names, points, None if rate is None else np.arange(len(points)) / rate, units


def _read_c3d(path: Path) -> Contents:
    import c3d

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of analog data, which is not used
            reader = c3d.Reader(file)
            more = (reader.get(f"POINT:LABELS{number}") for number in range(2, 6))  # beyond 255 points
            labels = [*reader.point_labels, *(label for part in more if part for label in part.string_array)]
            numbers, points = zip(
                *((n, frame[:, :4].copy()) for n, frame, _ in reader.read_frames(copy=False)), strict=True
            )
            stated = reader.get("POINT:UNITS")
            expected = reader.frame_count
            rate = float(reader.point_rate)
            units = stated.string_value.strip() if stated else None
    except (AssertionError, AttributeError, ValueError, IndexError, TypeError, struct.error) as error:
        raise InputError(f"the pose file {path} cannot be read as C3D ({error}); export it again") from None
    if len(numbers) < expected or not rate > 0:
        raise InputError(
            f"the pose file {path} has {len(numbers)} of its {expected} frames, at {rate} a second; copy it again"
        )
    values = np.array(points, np.float64)[:, : len(labels)]
    names = [label.strip().rpartition(":")[2] for label in labels[: values.shape[1]]]
    return names, np.where(values[..., 3:] < 0, np.nan, values[..., :3]), (np.array(numbers) - 1) / rate, units


READERS = {".npz": _read_npz, ".trc": read_trc, ".c3d": _read_c3d, ".csv": read_csv}
