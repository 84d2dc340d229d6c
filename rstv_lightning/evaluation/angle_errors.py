"""Errors in degrees, with the same convention applied to the poses and to their labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.analysis.angles import joint_angles
from rstv_lightning.analysis.movement import SIDES, Movement
from rstv_lightning.datasets.clip import Clip
from rstv_lightning.io.units import up_to_y

Poses = Float[Tensor, "N J 3"]


def upright(joints: Poses, clip: Clip, up: str) -> Float[np.ndarray, "N J 3"]:
    """From a camera's axes to a world's with y up."""
    return joints.double().numpy() @ clip.camera.rotation.numpy() @ up_to_y(up).T


def angle_errors(
    clips: Sequence[Clip], poses: Iterable[tuple[Poses, Poses]], names: Sequence[str], up: str
) -> dict[str, float]:
    """Each angle's mean absolute error over both sides, from each clip's predicted and true poses.

    Unsure joints count too, and a joint without a label is used for neither.
    """
    errors = defaultdict(list)
    for clip, (predicted, truth) in zip(clips, poses, strict=True):
        labelled = truth.isfinite().all(-1).any(0)
        own_names = [name for name, known in zip(names, labelled, strict=True) if known]
        found, true = (
            joint_angles(Movement.of(clip.times.numpy(), upright(own[:, labelled], clip, up), own_names))
            for own in (predicted + 0 * truth, truth)
        )
        for name in true:
            side, _, unsided = name.partition("_")
            errors[unsided if side in SIDES else name].append(np.abs((found[name] - true[name] + 180) % 360 - 180))
    pooled = {name: np.concatenate(own) for name, own in errors.items()}
    return {name: float(np.nanmean(own)) for name, own in pooled.items() if np.isfinite(own).any()}
