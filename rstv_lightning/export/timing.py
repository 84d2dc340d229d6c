"""For formats that have one frame time."""

import numpy as np
import torch
from jaxtyping import Float

from rstv_lightning.geometry.timeline import Pauses, interpolate
from rstv_lightning.io.video import frame_rate


def evenly_timed(
    joints: Float[np.ndarray, "N J 3"], times: Float[np.ndarray, " N"], default_rate: float
) -> tuple[Float[np.ndarray, "M J 3"], float]:
    """The joints, resampled if their frames are uneven, and the seconds between them. A pause becomes NaN."""
    step = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else 1 / default_rate
    if len(times) == 1 or np.abs(np.diff(times) - step).max() <= step / 4:
        return joints, step
    step = 1 / (frame_rate(times) or default_rate)
    even_times = np.arange(times[0], times[-1] + 1e-6, step)
    even = interpolate(torch.tensor(joints), torch.tensor(times), torch.tensor(even_times), snap=0).numpy()
    for row in np.flatnonzero(list(map(Pauses().before, times.tolist()))):
        even[(even_times > times[row - 1] + 1e-6) & (even_times < times[row] - 1e-6)] = np.nan
    return even, step
