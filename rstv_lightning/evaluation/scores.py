"""Error figures, accumulated over clips."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torchmetrics import Metric

from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.evaluation.angle_errors import angle_errors
from rstv_lightning.geometry import metrics
from rstv_lightning.geometry.boxes import shift_between

FIGURES = ("mpjpe", "pa_mpjpe", "n_mpjpe", "mpjve", "pck", "auc")
HELD_WITHIN = 0.25  # box sides between the tracked centre and the root

LIMBS = {
    "upper_arms": ("shoulder", "elbow"),
    "lower_arms": ("elbow", "wrist"),
    "upper_legs": ("hip", "knee"),
    "lower_legs": ("knee", "ankle"),
}
PCP_PARTS = {"pelvis": [("left_hip", "right_hip")], "torso": [("pelvis", "neck")]} | {
    part: [(f"{side}_{start}", f"{side}_{end}") for side in ("left", "right")] for part, (start, end) in LIMBS.items()
}


class Outcome(NamedTuple):
    """Of one clip."""

    predicted: Float[Tensor, "N J 3"]  # the mean training pose where the person was lost
    truth: Float[Tensor, "N J 3"]  # NaN where nothing is scored
    tracked: Bool[Tensor, " N"]
    boxes: Float[Tensor, "2 in_view 3"]  # tracked and true
    record: dict[str, Any]

    def errors(self) -> Float[Tensor, " N"]:
        """Each frame's MPJPE."""
        return metrics.position_error(self.predicted, self.truth).nanmean(1)


class PoseScores(Metric):
    """Each of `FIGURES`, pooled over all labelled joints of all frames. PCK and AUC may count only `pck_joints`."""

    totals: Float[Tensor, "figures J"]
    counts: Float[Tensor, "figures J"]
    full_state_update = False

    def __init__(self, joints: int, pck_joints: list[int] | None = None) -> None:
        super().__init__(sync_on_compute=False)  # every rank is given every clip's poses
        self.uncounted = [joint for joint in range(joints) if pck_joints is not None and joint not in pck_joints]
        for name in ("totals", "counts"):
            self.add_state(name, torch.zeros(len(FIGURES), joints, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, predicted: metrics.Poses, truth: metrics.Poses) -> None:
        """Add one clip's consecutive frames."""
        predicted = predicted.double()
        truth = truth.double()
        position = metrics.position_error(predicted, truth)
        counted = position.index_fill(1, torch.tensor(self.uncounted, dtype=torch.long), torch.nan)
        errors = (
            position,
            metrics.procrustes_error(predicted, truth),
            metrics.scaled_error(predicted, truth),
            metrics.velocity_error(predicted, truth),
            metrics.pck(counted),
            metrics.auc(counted),
        )
        self.totals += torch.stack([error.nansum(0) for error in errors])
        self.counts += torch.stack([error.isfinite().sum(0) for error in errors])

    def compute(self) -> dict[str, Tensor]:
        return dict(zip(FIGURES, self.totals.sum(1) / self.counts.sum(1), strict=True))

    def per_joint(self) -> Float[Tensor, " J"]:
        return self.totals[0] / self.counts[0]


def breakdown(
    clips: list[Clip], outcomes: list[Outcome], dataset: Dataset, mean_pose: Float[Tensor, "J 3"]
) -> dict[str, Any]:
    """All figures of a split, and the same by action, by subject and action, by camera, by joint and by angle."""
    names = dataset.skeleton.names
    own_names = dataset.own_names or {name: name for name in names}
    pck_joints = dataset.pck_joints and [
        index for index, name in enumerate(names) if own_names.get(name) in dataset.pck_joints
    ]
    each = [PoseScores(len(names), pck_joints or None) for _ in outcomes]
    for scores, outcome in zip(each, outcomes, strict=True):
        scores.update(outcome.predicted, outcome.truth)

    def pooled(own: list[int]) -> tuple[dict[str, Any], PoseScores]:
        scores = deepcopy(each[own[0]])
        for index in own[1:]:
            scores.merge_state(each[index])
        tracked = torch.cat([outcomes[i].tracked[outcomes[i].errors().isfinite()] for i in own])
        figures = {name: number(value) for name, value in scores.compute().items()}
        return figures | {"frames": len(tracked), "coverage": number(tracked.double().mean())}, scores

    def by(name: Callable[[Clip], str]) -> dict[str, Any]:
        groups = sorted({name(clip) for clip in clips})
        return {group or "unnamed": pooled([i for i, c in enumerate(clips) if name(c) == group])[0] for group in groups}

    figures, scores = pooled(list(range(len(clips))))
    return figures | {
        "mean_pose_mpjpe": number(torch.cat([(mean_pose - o.truth).norm(dim=-1) for o in outcomes]).nanmean()),
        "tracker": tracker_scores(*torch.cat([outcome.boxes for outcome in outcomes], dim=1)),
        "pcp": pcp_scores(outcomes, names),
        "per_action": by(lambda clip: clip.action),
        "per_subject_action": by(lambda clip: f"{clip.subject} {clip.action}".strip()),
        "per_camera": by(lambda clip: clip.camera_name),
        "per_joint": {
            own_names[name]: number(error)
            for name, error in zip(names, scores.per_joint(), strict=True)
            if name in own_names
        },
        "per_angle": angle_errors(clips, (outcome[:2] for outcome in outcomes), names, dataset.up),
    }


def pcp_scores(outcomes: list[Outcome], names: list[str]) -> dict[str, float | None] | None:
    """The share of correct parts of each kind, and of all ten, for a skeleton that has them."""
    if not {name for parts in PCP_PARTS.values() for ends in parts for name in ends} <= set(names):
        return None
    correct = {
        kind: torch.cat([metrics.pcp(o.predicted[:, ends], o.truth[:, ends]) for o in outcomes for ends in indices])
        for kind, parts in PCP_PARTS.items()
        if (indices := [[names.index(name) for name in ends] for ends in parts])
    }
    correct["all"] = torch.cat(list(correct.values()))
    return {kind: number(values.nanmean()) for kind, values in correct.items()}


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
