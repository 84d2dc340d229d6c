"""What passes between the steps from observations to poses. Each record is of one person in one video."""

from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.boxes import Box


class Described(NamedTuple):
    """The next frames of a tracklet and its next features, or a frame in which the person was not found.

    The two lists do not pair up: frames are at the video's own times, and features at the model's frame rate.
    """

    video: int
    person: int
    frames: list[tuple[float, Box | None]]  # seconds, and the box
    features: list[Tensor]
    last: bool  # whether the tracklet ends here


class Posed(NamedTuple):
    """Consecutive frames of a video. Boxes and poses are NaN where the person was not found."""

    video: int
    person: int
    times: Float[Tensor, " N"]  # seconds
    boxes: Float[Tensor, "N 3"]
    poses: Float[Tensor, "N J values"]  # see `PoseModel.poses`
