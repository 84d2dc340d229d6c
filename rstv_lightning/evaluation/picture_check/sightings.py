"""Where the ready model sees people, in stretches of a clip. It is told nothing of the labels."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.io.cache.entries import Cache, Chunk
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.ready.skeleton import LIMBS, SPAN
from rstv_lightning.ready.stored import WEIGHTS

GUESSED = 0.3  # the confidence below which a joint is hidden or outside the picture


class Sighting(NamedTuple):
    """Of everyone in the picture. The joints are the ready skeleton's `LIMBS`: left, right, left, right and so on."""

    times: Float[Tensor, " N"]  # seconds of video time
    points: Float[Tensor, "people N J 3"]  # u, v and the distance from the camera, all in pixels; NaN where unseen
    sizes: Float[Tensor, "people N"]  # pixels: the side of their box


def sighting(model: str, stretch: Clip, cache: Cache) -> Sighting | None:
    """None if nobody is seen."""

    def build() -> Iterator[Chunk]:
        start = float(stretch.times[0])
        end = float(stretch.times[-1] + stretch.times.diff().min() / 2)
        people = _loaded(model).predict_people(stretch.video, start=start, end=end, fps=stretch.fps)
        if people:
            yield {"times": torch.from_numpy(people[0].time)}
        for person in people:
            yield {"points": _points(person)[None], "sizes": torch.from_numpy(person.boxes[None, :, 2])}

    entry = cache.entry("sightings", fingerprint(code_of(build), WEIGHTS, model, stretch.identity()), build)
    return Sighting(**entry.read_all()) if "times" in entry else None


@cache
def _loaded(model: str) -> PoseEstimator:
    return PoseEstimator.load(model, "cpu")


def _points(person: Prediction) -> Float[Tensor, "N J 3"]:
    assert person.pixels is not None
    assert person.confidence is not None
    depths = np.linalg.norm(person.joints + person.root[:, None], axis=-1) * person.boxes[:, 2:3] / SPAN
    points = np.where(person.confidence[..., None] > GUESSED, np.dstack([person.pixels, depths]), np.nan)
    return torch.from_numpy(points[:, LIMBS]).float()
