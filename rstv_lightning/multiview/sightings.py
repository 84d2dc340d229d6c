"""What one camera saw of one person, in the world's axes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.timeline import interpolate_within
from rstv_lightning.inference.assembly import expected_errors
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.spec import ModelSpec

SIZES = (0.5, 1.35)  # of a person, over the model's mean body


class Sighting(NamedTuple):
    """Rows in which the person was not seen are NaN."""

    times: Float[Tensor, " N"]  # seconds of this camera's clock
    centre: Float[Tensor, "3"]  # the camera's, mm
    rays: Float[Tensor, "*lags N J 3"]  # from there to each joint, as long as if the person had the mean body
    errors: Float[Tensor, "*lags N J"]  # to expect, mm

    @classmethod
    def of(cls, prediction: Prediction, camera: Camera, spec: ModelSpec) -> Self:
        points = torch.from_numpy(prediction.root[:, None] + prediction.joints).double()
        size = prediction.height / spec.height if prediction.height and spec.height else 1.0
        errors = expected_errors(torch.as_tensor(prediction.confidence).double(), spec.span)
        return cls(torch.from_numpy(prediction.time), camera.centre, points @ camera.rotation / size, errors)

    @property
    def seen(self) -> Bool[Tensor, "*lags N"]:
        return self.errors[..., 0].isfinite()

    @property
    def prominence(self) -> float:
        """Apparent size, summed over time."""
        return float((1 / self.rays.mean(-2).norm(dim=-1)).nansum() * self.times.diff().nanmedian().nan_to_num(1))

    def at(self, times: Float[Tensor, "*lags M"]) -> Self:
        rays, errors = (
            interpolate_within(rows, self.times, times.flatten(), snap=0.01, margin=0.5).unflatten(0, times.shape)
            for rows in (self.rays, self.errors)
        )
        return self._replace(times=times, rays=rays, errors=errors)

    def sampled(self, count: int) -> Self:
        """At most so many of the rows that show the person, evenly spread."""
        rows = self.seen.nonzero()[:, 0]
        return self.rows(rows[:: 1 + len(rows) // (count + 1)])

    def rows(self, rows: Int[Tensor, " M"]) -> Self:
        return self._replace(times=self.times[rows], rays=self.rays[rows], errors=self.errors[rows])

    def continued_by(self, other: "Sighting") -> Self:
        """One camera may give a person several numbers."""
        rays = self.rays.where(self.seen[:, None, None], other.rays)
        return self._replace(rays=rays, errors=self.errors.where(self.seen[:, None], other.errors))


def shared_size(sightings: Sequence[Sighting]) -> Float[Tensor, "*lags N"]:
    """For each row, the body's size over the mean one at which the cameras put it nearest to one place."""
    middles = torch.stack(torch.broadcast_tensors(*(own.rays.mean(-2) for own in sightings)))
    centres = torch.stack([own.centre.expand_as(middles[0]) for own in sightings]) + 0 * middles
    middles, centres = middles - middles.nanmean(0), centres - centres.nanmean(0)
    return -(middles * centres).nansum((0, -1)) / middles.square().nansum((0, -1))
