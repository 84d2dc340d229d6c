"""The poses of one video, and their `.npz` file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Shaped

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.timeline import Pauses
from rstv_lightning.io.files import written_whole

TRIANGULATION = "triangulation"  # the source of the size of a body that several cameras saw
ROWS = ("joints", "root", "boxes", "tracked", "time", "confidence", "pixels")  # the fields that have a row a frame


@dataclass(frozen=True)
class Prediction:
    """One row for each decoded frame. A row with nobody in it has `tracked` false and NaN values.

    A stream yields single rows, whose arrays have no axis N.
    """

    joints: Float[np.ndarray, "*N J 3"]  # mm from the root, in the camera's axes
    root: Float[np.ndarray, "*N 3"]  # mm in the camera's frame
    boxes: Float[np.ndarray, "*N 4"]  # left, top, width and height in pixels
    tracked: Bool[np.ndarray, "*N"]
    time: Float[np.ndarray, "*N"]  # seconds from the video's first frame
    joint_names: Shaped[np.ndarray, " J"]
    confidence: Float[np.ndarray, "*N J"] | None = None  # 0 to 1; low for joints that are hidden or outside the picture
    pixels: Float[np.ndarray, "*N J 2"] | None = None  # each joint in the picture, as it is displayed
    video: str = ""  # the source's file name
    size_source: str = ""  # what set the body's size: height, floor, mean body or triangulation
    person: int | None = None  # their number, where several people were asked for
    people_seen: int | None = None  # at least so many, where one was followed without being chosen
    height: float | None = None  # mm: how tall the body is, at the size that it was given
    up: str = ""  # the calibration's signed up axis; empty without a calibration
    calibration_units: str = ""  # the unit of its file; empty likewise
    rotation: Float[np.ndarray, "3 3"] | None = None  # from the calibration's world to the camera's frame
    translation: Float[np.ndarray, "3"] | None = None  # mm, likewise

    @classmethod
    def load(cls, path: str | Path) -> "Prediction":
        with np.load(path) as arrays:
            return cls(**{name: array if array.ndim else array.item() for name, array in arrays.items()})

    @classmethod
    def joined(cls, parts: Iterable["Prediction"]) -> "Prediction":
        """All rows of one or more parts. Only their bytes are kept meanwhile, however small the parts are."""
        rows: dict[str, bytearray] = {}
        for part in parts:
            for name, array in part._columns().items():
                rows.setdefault(name, bytearray()).extend(array.tobytes())
        last = part._columns()
        whole: dict[str, Any] = {name: np.frombuffer(rows[name], last[name].dtype) for name in rows}
        return replace(part, **{name: whole[name].reshape(-1, *last[name].shape[1:]) for name in rows})

    def in_world(self) -> Float[np.ndarray, "*N J 3"]:
        """The joints in mm, in the calibration's world or, without one, in the camera's frame."""
        points = self.root[..., None, :].astype(np.float64) + self.joints
        return points if self.rotation is None else (points - self.translation) @ self.rotation

    def rows(self) -> Iterator["Prediction"]:
        return map(self.at, range(len(self.time)))

    def at(self, rows: int | slice) -> "Prediction":
        return replace(self, **{name: array[rows] for name, array in self._columns().items()})

    def tracklets(self) -> list[slice]:
        """The stretches of tracked rows that nothing breaks, not even a pause of the clock."""
        pauses = np.fromiter(map(Pauses().before, self.time.tolist()), bool)
        edges = np.union1d(np.flatnonzero(np.diff(self.tracked, prepend=False, append=False)), np.flatnonzero(pauses))
        return [slice(first, end) for first, end in pairwise(edges.tolist()) if self.tracked[first]]

    def at_times(self, times: Float[np.ndarray, " M"]) -> "Prediction":
        """With untracked rows at those of the `times` that it lacks."""
        rows = np.searchsorted(times, self.time)
        columns: dict[str, Any] = {}
        for name, array in self._columns().items():
            columns[name] = np.full((len(times), *array.shape[1:]), array.dtype != bool and np.nan, array.dtype)
            columns[name][rows] = array
        columns["time"] = times
        return replace(self, **columns)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        if Path(path).exists() and not overwrite:
            raise InputError(f"{path} already exists; choose another name, or pass overwrite=True")
        with written_whole(Path(path)) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **{name: x for name, x in vars(self).items() if x is not None})

    def _columns(self) -> dict[str, Any]:
        return {name: array for name, array in vars(self).items() if array is not None and name in ROWS}
