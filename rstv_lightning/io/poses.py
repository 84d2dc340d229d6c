"""Files of labelled 3D points: `.npz` and `.trc`."""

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
from rstv_lightning.io.tables import read_table
from rstv_lightning.io.units import millimetres_per


@dataclass(frozen=True)
class Recording:
    names: list[str]
    points: Float[Tensor, "N P 3"]  # mm in the file's axes; NaN where missing
    times: Float[Tensor, " N"] | None  # seconds; None where row i is decoded frame i


def read_poses(path: Path, default_units: str | None) -> Recording:
    """`default_units` serves a file that states none."""
    readers = {".npz": _read_npz, ".trc": _read_trc}
    require_file(path, "pose file")
    if path.suffix.lower() not in readers:
        raise InputError(f"the pose file {path} is not of a known kind; use {' or '.join(readers)}")
    names, points, times, units = readers[path.suffix.lower()](path)
    if not len(points):
        raise InputError(f"the pose file {path} holds no poses")
    if not (units := units or default_units):
        raise InputError(f"the pose file {path} states no units; set pose_units in dataset.yaml")
    # Capture systems write a point that they lost as zeros, or as nothing.
    missing = ~np.isfinite(points).all(-1) | ((points == 0).all(-1) & (path.suffix.lower() == ".trc"))
    points = np.where(missing[..., None], np.nan, points * millimetres_per(units, str(path)))
    return Recording(names, torch.from_numpy(points), None if times is None else torch.from_numpy(times))


_Contents = tuple[list[str], np.ndarray, np.ndarray | None, str | None]  # names, points, times, units


def _read_npz(path: Path) -> _Contents:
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


def _read_trc(path: Path) -> _Contents:
    table = read_table(path, "pose file", ("frame#", "time"))
    facts = {
        key.lower(): value
        for keys, values in zip(table.preamble, table.preamble[1:], strict=False)
        for key, value in zip(keys, values, strict=False)
    }
    clock = [cell.lower() for cell in table.header].index("time")
    names = [cell for cell in table.header[clock + 1 :] if cell]
    columns = ["Time", *(f"{name} {axis}" for name in names for axis in "xyz")]
    rows: list[list[float]] = []
    for line, row in table.rows.items():
        if not rows and not any(row[: clock + 1]):
            continue  # X1, Y1, Z1 ...
        cells = row[clock:] + [""] * len(columns)
        if any(cells[len(columns) :]):
            raise InputError(f"{path}, line {line}: there are more values than the {len(names)} named markers have")
        values = [table.number(cell, line, column) for cell, column in zip(cells, columns, strict=False)]
        if not values[0] > (rows[-1][0] if rows else -np.inf):
            raise InputError(f"{path}, line {line}: Time is '{cells[0]}', but it must increase from row to row")
        rows.append(values)
    data = np.array(rows).reshape(len(rows), len(columns))
    return names, data[:, 1:].reshape(len(rows), len(names), 3), data[:, 0].copy(), facts.get("units")
