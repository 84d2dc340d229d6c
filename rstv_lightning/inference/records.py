"""What passes between the steps from observations to poses. Each record is of one person in one video."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.geometry.boxes import Box

Who = tuple[int, int]  # a video and a person


class TrackedFrame(NamedTuple):
    """An observation without its picture."""

    time: float  # seconds
    box: Box | None
    visibility: Sequence[float] = ()


class Described(NamedTuple):
    """The next frames of a tracklet and its next features, or a frame in which the person was not found.

    The two lists do not pair up: frames are at the video's own times, and features at the model's frame rate.
    """

    video: int
    person: int
    frames: list[TrackedFrame]
    features: list[Tensor]
    last: bool  # whether the tracklet ends here

    @classmethod
    def nobody(cls, who: Who, time: float) -> "Described":
        return cls(*who, frames=[TrackedFrame(time, None)], features=[], last=True)


class Posed(NamedTuple):
    """Consecutive frames of a video. Boxes and poses are NaN where the person was not found."""

    video: int
    person: int
    times: Float[Tensor, " N"]  # seconds
    boxes: Float[Tensor, "N 3"]
    poses: Float[Tensor, "N J values"]  # see `PoseModel.poses`, or `ReadyPipeline`
    visibility: Float[Tensor, "N J"] | None = None

    @classmethod
    def nobody(cls, who: Who, times: list[float], joints: int, values: int) -> "Posed":
        boxes = torch.full((len(times), 3), torch.nan)
        poses = torch.full((len(times), joints, values), torch.nan)
        return cls(*who, torch.tensor(times, dtype=torch.float64), boxes, poses)

    def at(self, rows: slice) -> "Posed":
        return Posed(self.video, self.person, self.times[rows], self.boxes[rows], self.poses[rows])

    @classmethod
    def joined(cls, records: Iterable["Posed"]) -> "Posed":
        """One person's times, boxes and poses. Only their bytes are kept meanwhile, however small the records are."""
        columns = [bytearray(), bytearray(), bytearray()]
        for record in records:
            arrays = record.times, record.boxes, record.poses
            for column, array in zip(columns, arrays, strict=True):
                column.extend(array.numpy().tobytes())
        pairs = zip(columns, arrays, strict=True)
        times, boxes, poses = (torch.frombuffer(own, dtype=x.dtype).view(-1, *x.shape[1:]) for own, x in pairs)
        return cls(record.video, record.person, times, boxes, poses)
