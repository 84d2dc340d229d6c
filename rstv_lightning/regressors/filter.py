"""From a ready model's single looks to steady keypoints. It has no weights, and works on the video's own clock."""

from typing import NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.features.extractor import Extractor
from rstv_lightning.geometry.smoothing import local_polynomial
from rstv_lightning.ready.skeleton import LIMBS, SKELETON, joints_named, span_of
from rstv_lightning.ready.steps import Keypoints
from rstv_lightning.regressors.regressor import Regressor
from rstv_lightning.spec import ModelSpec

# Times are seconds.
FLIP_REACH = 0.13  # to the neighbours that a frame's sides are compared with
FLIP_MARGIN = 0.5  # sides are exchanged if that brings the joints to this share of their distance from the neighbours'
SURE_WIDTH = 0.05  # of the Gaussian that smooths a sure joint; it keeps quick movement
UNSURE_WIDTH = 0.13
SMOOTHING_REACH = 0.3
UNSURE = 0.04  # the expected error, in spans, at which a joint is halfway between those two
CORRECTION_WIDTH = 0.6  # in intervals between the large network's looks
CORRECTION_REACH = 1.5
SIZE_WIDTH = 1.0  # the body's apparent size changes only with its distance
SIZE_BEHIND = 2.0

LEGS = joints_named("hip", "knee", "ankle", "heel", "big_toe")
ARMS = joints_named("shoulder", "elbow", "wrist", "hand")


class Looks(NamedTuple):
    """Consecutive answers for one person."""

    times: Float[Tensor, " N"]
    small: Keypoints
    large: Keypoints  # NaN where the large network did not look


class PoseFilter(Regressor):
    """A pose depends on the looks from `behind` seconds before it to `ahead` seconds after, and on no others."""

    estimates_errors = True

    def __init__(self, large_rate: float) -> None:
        super().__init__()
        self.correction_interval = 1 / large_rate if large_rate else 0.0
        self.ahead = FLIP_REACH + SMOOTHING_REACH + CORRECTION_REACH * self.correction_interval
        self.behind = SIZE_BEHIND + self.ahead

    @classmethod
    def build(cls, spec: ModelSpec, features: Extractor) -> Self:
        return cls(spec.features.arguments()["large_rate"])

    def forward(self, looks: Looks) -> tuple[Keypoints, Float[Tensor, " N"]]:
        """The keypoints at each look, and the body's span there in pixels."""
        keypoints = smoothed(looks.times, sides_repaired(looks.times, looks.small))
        if looks.large.isnan().all():
            return keypoints, steady_span(looks.times, looks.small, self.ahead)
        keypoints = with_correction(looks.times, keypoints, looks.large, self.correction_interval)
        return keypoints, steady_span(looks.times, looks.large, self.ahead)


def sides_repaired(times: Float[Tensor, " N"], keypoints: Keypoints) -> Keypoints:
    """Exchange the left and right legs, or arms, in a frame where they fit its neighbours far better that way."""
    lags = (times[:, None] - times).abs()
    near = ((lags > 0) & (lags <= FLIP_REACH)).float()
    pose = SKELETON.relative(keypoints[..., :3])
    weights = (keypoints[..., 3:] / span_of(pose)[:, None, None]) ** -2
    total = near @ weights.flatten(1)
    expected = (near @ (weights * pose).flatten(1)).view_as(pose) / total[..., None]
    # Movement does not look like a flip to a frame with neighbours on both sides.
    between = (near.tril().sum(1) > 0) & (near.triu().sum(1) > 0)
    as_seen = (pose - expected).norm(dim=-1)
    exchanged = (pose[:, SKELETON.opposite] - expected).norm(dim=-1)
    flipped = torch.zeros_like(as_seen, dtype=torch.bool)
    for limbs in (LEGS, ARMS):
        flipped[:, limbs] = (between & (exchanged[:, limbs].sum(1) < FLIP_MARGIN * as_seen[:, limbs].sum(1)))[:, None]
    return torch.where(flipped[..., None], keypoints[:, SKELETON.opposite], keypoints)


def smoothed(times: Float[Tensor, " N"], keypoints: Keypoints) -> Keypoints:
    """Parabolas through each joint's path from the root, which trust sure frames, and are wider where it is unsure."""
    points, errors = keypoints.split([3, 1], dim=-1)
    doubt = errors / span_of(points)[:, None, None]
    paths = SKELETON.relative(points)
    narrow, wide = (
        local_polynomial(times, paths, doubt**-3, 2, width, SMOOTHING_REACH, SMOOTHING_REACH)
        for width in (SURE_WIDTH, UNSURE_WIDTH)
    )
    root = points[:, SKELETON.root, None]
    root = local_polynomial(times, root, torch.ones(len(times), 1, 1), 2, SURE_WIDTH, SMOOTHING_REACH, SMOOTHING_REACH)
    return torch.cat([root + narrow.lerp(wide, 1 / (1 + (UNSURE / doubt) ** 3)), errors], dim=-1)


def with_correction(times: Float[Tensor, " N"], small: Keypoints, large: Keypoints, interval: float) -> Keypoints:
    """Add the large network's difference from the small one, along a line through its surer looks nearby.

    It looks every `interval` seconds. Expected errors take on its ratio to the small one's.
    """
    differences = torch.cat([large[..., :3] - small[..., :3], (large[..., 3:] / small[..., 3:]).log()], dim=-1)
    weights = (large[..., 3:] ** -2).nan_to_num()
    reach = CORRECTION_REACH * interval
    fit = local_polynomial(times, differences.nan_to_num(), weights, 1, CORRECTION_WIDTH * interval, reach, reach)
    return torch.cat([small[..., :3] + fit[..., :3], small[..., 3:] * fit[..., 3:].exp()], dim=-1)


def steady_span(times: Float[Tensor, " N"], keypoints: Keypoints, ahead: float) -> Float[Tensor, " N"]:
    """A line through the logarithm of the span in the sure frames nearby. Rows of NaN are passed over."""
    spans = span_of(keypoints[..., :3])
    weights = ((keypoints[:, LIMBS, 3].mean(1) / spans) ** -2).nan_to_num()
    log_spans = spans.log().nan_to_num()
    fit = local_polynomial(times, log_spans[:, None, None], weights[:, None, None], 1, SIZE_WIDTH, SIZE_BEHIND, ahead)
    return fit.flatten().exp()
