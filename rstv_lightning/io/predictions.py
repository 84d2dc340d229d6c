"""The poses of one video, and their `.npz` file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Shaped

from rstv_lightning.io.files import written_whole


@dataclass(frozen=True)
class Prediction:
    """One row for each decoded frame. A row with nobody in it has `tracked` false and NaN values."""

    joints: Float[np.ndarray, "N J 3"]  # mm from the root, in the camera's axes
    root: Float[np.ndarray, "N 3"]  # mm in the camera's frame
    boxes: Float[np.ndarray, "N 4"]  # left, top, width and height in pixels
    tracked: Bool[np.ndarray, " N"]
    time: Float[np.ndarray, " N"]  # seconds from the video's first frame
    joint_names: Shaped[np.ndarray, " J"]
    confidence: Float[np.ndarray, "N J"] | None = None  # 0 to 1, from models that estimate it

    def save(self, path: str | Path) -> None:
        with written_whole(Path(path)) as partial, partial.open("wb") as file:
            np.savez(file, **{name: array for name, array in vars(self).items() if array is not None})
