"""What the benchmarks' readers share: one set of joint names, and checks that make a wrong assumption fail loudly."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.skeleton import Skeleton

_LEG = ("hip", "knee", "ankle")
_ARM = ("shoulder", "elbow", "wrist")


def _chain(parent: str, names: Sequence[str], side: str = "") -> dict[str, str | None]:
    joints = [side + name for name in names]
    return dict(zip(joints, [parent, *joints], strict=False))


# Matching names do not mean matching anatomy: each dataset places its joints in its own way.
HUMAN = Skeleton(
    {"pelvis": None}
    | _chain("pelvis", _LEG, "right_")
    | _chain("pelvis", _LEG, "left_")
    | _chain("pelvis", ("spine", "neck", "head", "head_top"))
    | _chain("neck", _ARM, "left_")
    | _chain("neck", _ARM, "right_"),
    [(f"left_{name}", f"right_{name}") for name in _LEG + _ARM],
)
HUMAN_15 = HUMAN.restricted(set(HUMAN.names) - {"spine", "head"})


@contextmanager
def reading(path: Path, download: str) -> Iterator[Path]:
    """Turn a missing or unreadable file into a message that says where to get it."""
    if not path.exists():
        raise InputError(f"{path} does not exist. {download}")
    try:
        yield path
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        KeyError,
        IndexError,
        TypeError,
        SyntaxError,
        NotImplementedError,
        zlib.error,
    ) as error:
        raise InputError(f"{path} is not as expected ({type(error).__name__}: {error}). {download}") from None


def shaped(array: np.ndarray, path: Path, *shape: int) -> Tensor:
    """The array in float64, if it has this shape, where -1 is any length."""
    if array.ndim != len(shape) or any(
        wanted not in (-1, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        raise InputError(f"{path} holds an array of shape {array.shape}, where {shape} is expected")
    return torch.from_numpy(np.array(array, np.float64))


def numbers_in(path: Path, download: str, *shape: int) -> Tensor:
    """A text file of numbers, in this shape."""
    with reading(path, download):
        return torch.from_numpy(np.array(path.read_text().split(), float).reshape(shape))


def require_reprojection(
    projected: Float[Tensor, "N J 2"], labels: Float[Tensor, "N J 2"], limit: float, path: Path
) -> None:
    """`limit` is for the median distance, in pixels."""
    if projected.shape != labels.shape:
        raise InputError(
            f"{path} has 2D labels of shape {tuple(labels.shape)}, but the 3D ones give {tuple(projected.shape)}"
        )
    if not (error := float((projected - labels).norm(dim=-1).nanmedian())) <= limit:
        raise InputError(
            f"the 3D labels reproject {error:.1f} pixels from the 2D labels in {path}, and {limit:g} are allowed; "
            "the files do not belong together, or are of a release that this reader does not know"
        )


def lens_matrix(fx: float, fy: float, cx: float, cy: float) -> Float[Tensor, "3 3"]:
    return torch.tensor([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], dtype=torch.float64)
