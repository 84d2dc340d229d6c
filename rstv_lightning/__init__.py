"""3D pose from single-camera video, after Tekin, Rozantsev, Lepetit and Fua (CVPR 2016)."""

from typing import TYPE_CHECKING, Any

from rstv_lightning.errors import DamagedVideoWarning, InputError

if TYPE_CHECKING:
    from rstv_lightning.inference.estimator import PoseEstimator

__all__ = ["DamagedVideoWarning", "InputError", "PoseEstimator"]


def __getattr__(name: str) -> Any:
    """Import torch only on first use, so that `rstv --help` and config errors answer at once."""
    if name == "PoseEstimator":
        from rstv_lightning.inference.estimator import PoseEstimator

        return PoseEstimator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
