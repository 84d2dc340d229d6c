"""What every reader yields, so that nothing downstream knows which dataset it has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.video import Frame, read_frames

SPLITS = ("train", "val", "test")


class VideoFacts(NamedTuple):
    size: tuple[int, int]  # width and height as displayed
    times: Float[Tensor, " N"]  # seconds


def scan_video(path: Path) -> VideoFacts:
    """Decode a whole video, which is the only way to be sure of its timestamps and that it is sound."""
    sizes, times = zip(*((frame.size, frame.time) for frame in read_frames(path)), strict=True)
    return VideoFacts(sizes[0], torch.tensor(times, dtype=torch.float64))


Scanner = Callable[[Sequence[Path]], Sequence[VideoFacts]]


@dataclass(frozen=True)
class Clip:
    """Consecutive frames of one video, with their labels."""

    video: Path
    start: int  # the first frame's number in the video
    times: Float[Tensor, " N"]  # seconds of video time
    joints: Float[Tensor, "N J 3"]  # mm in the camera's frame; NaN where missing
    camera: Camera
    split: str
    subject: str = ""
    action: str = ""

    def __len__(self) -> int:
        return len(self.times)

    def frames(self) -> Iterator[Frame]:
        return islice(read_frames(self.video), self.start, self.start + len(self))

    def part(self, first: int, end: int) -> "Clip":
        return replace(self, start=self.start + first, times=self.times[first:end], joints=self.joints[first:end])

    def in_view(self, joint: int) -> Bool[Tensor, " N"]:
        """Where a joint is labelled, in front of the camera and inside the picture."""
        points = self.joints[:, joint]
        pixels = self.camera.project(points) + 0.5
        return (points[:, 2] > 0) & ((pixels >= 0) & (pixels <= torch.tensor(self.camera.size))).all(-1)


@dataclass(frozen=True)
class Dataset:
    skeleton: Skeleton
    clips: list[Clip]
    calibration_units: str
    up: str  # the calibration's signed up axis

    def split(self, name: str) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == name]
