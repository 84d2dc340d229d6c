"""Error figures, accumulated over clips."""

import math

import torch
from jaxtyping import Float
from torch import Tensor
from torchmetrics import Metric

from rstv_lightning.geometry import metrics
from rstv_lightning.geometry.boxes import shift_between

FIGURES = ("mpjpe", "pa_mpjpe", "n_mpjpe", "mpjve", "pck", "auc")
HELD_WITHIN = 0.25  # box sides between the tracked centre and the root


class PoseScores(Metric):
    """Each of `FIGURES`, pooled over all labelled joints of all frames."""

    totals: Float[Tensor, "figures J"]
    counts: Float[Tensor, "figures J"]
    full_state_update = False

    def __init__(self, joints: int) -> None:
        super().__init__()
        for name in ("totals", "counts"):
            self.add_state(name, torch.zeros(len(FIGURES), joints, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, predicted: metrics.Poses, truth: metrics.Poses) -> None:
        """Add one clip's consecutive frames."""
        predicted, truth = predicted.double(), truth.double()
        position = metrics.position_error(predicted, truth)
        errors = (
            position,
            metrics.procrustes_error(predicted, truth),
            metrics.scaled_error(predicted, truth),
            metrics.velocity_error(predicted, truth),
            metrics.pck(position),
            metrics.auc(position),
        )
        self.totals += torch.stack([error.nansum(0) for error in errors])
        self.counts += torch.stack([error.isfinite().sum(0) for error in errors])

    def compute(self) -> dict[str, Tensor]:
        return dict(zip(FIGURES, self.totals.sum(1) / self.counts.sum(1), strict=True))

    def per_joint(self) -> Float[Tensor, " J"]:
        return self.totals[0] / self.counts[0]


def tracker_scores(tracked: Float[Tensor, "N 3"], true: Float[Tensor, "N 3"]) -> dict[str, float | None]:
    """Median errors as shares of the true box's side, and the share of frames held. A lost frame is NaN."""
    shift = shift_between(true, tracked)
    centre = shift[:, :2].norm(dim=1)
    return {
        "centre_error": number(centre.nanmedian()),
        "scale_error": number(shift[:, 2].expm1().abs().nanmedian()),
        "held": number((centre < HELD_WITHIN).double().mean()),
    }


def number(value: Tensor) -> float | None:
    """For JSON, which has no NaN."""
    return float(value) if math.isfinite(value) else None
