"""What every reader yields, so that nothing downstream knows which dataset it has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.geometry.timeline import Pauses
from rstv_lightning.io.frames import Frame
from rstv_lightning.io.video import read_frames
from rstv_lightning.spec import PoseFiles

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Clip:
    """Consecutive frames of one video, with their labels."""

    video: Path  # a file, or a folder of pictures
    start: int  # the first frame's number in the video
    times: Float[Tensor, " N"]  # seconds of video time
    joints: Float[Tensor, "N J 3"]  # mm in the camera's frame; NaN where missing
    camera: Camera
    split: str
    subject: str = ""
    action: str = ""
    camera_name: str = ""
    fps: float | None = None  # of a folder of pictures, or in place of a file's clock
    source: str = ""  # the pose file, where the reader names it
    offset: float = 0.0  # seconds added to video time to get that file's
    model_labelled: bool = False  # whether its labels are a model's estimates

    @property
    def take_name(self) -> str:
        return Path(self.source or self.video).name

    @property
    def seconds(self) -> float:
        """From the first frame to the last, without the recording's pauses."""
        return sum(float(part.times[-1] - part.times[0]) for part in self.between_pauses())

    def __len__(self) -> int:
        return len(self.times)

    def frames(self) -> Iterator[Frame]:
        return islice(read_frames(self.video, fps=self.fps), self.start, self.start + len(self))

    def identity(self) -> Any:
        """The data that `frames` depends on, for a cache key."""
        return self.video, self.fps, self.start, len(self)

    def video_bytes(self) -> int:
        return sum(path.stat().st_size for path in (self.video.iterdir() if self.video.is_dir() else [self.video]))

    def part(self, first: int, end: int) -> "Clip":
        return replace(self, start=self.start + first, times=self.times[first:end], joints=self.joints[first:end])

    def between_pauses(self) -> list["Clip"]:
        pauses = [row for row, paused in enumerate(map(Pauses().before, self.times.tolist())) if paused]
        return [self.part(first, end) for first, end in pairwise([0, *pauses, len(self)])]

    def in_view(self, joint: int) -> Bool[Tensor, " N"]:
        """Where a joint is labelled, in front of the camera and inside the picture."""
        points = self.joints[:, joint]
        return (points[:, 2] > 0) & self.camera.shows(self.camera.project(points))


class HoldOut(NamedTuple):
    """How the validation clips were made."""

    method: str  # listed, subjects, takes, stretch or clip_ends
    description: str
    held_out: Sequence[str] = ()  # the subjects or takes
    optimistic: bool = False  # whether they are part of a take that also trains


@dataclass(frozen=True)
class Dataset:
    skeleton: Skeleton
    clips: list[Clip]
    calibration_units: str = "mm"
    up: str = "z"  # the calibration's signed up axis
    metric: bool = True  # False where the labels' unit is unknown, and lengths are only about mm
    pck_joints: tuple[str, ...] | None = None  # where a benchmark scores PCK and AUC on only some
    training_advice: str = "check the splits and the filters"  # for when there is nothing to train on
    own_names: dict[str, str] | None = None  # under a model's skeleton: the data's name for each joint that it has
    hold_out: HoldOut | None = None
    warnings: tuple[str, ...] = ()  # from the checks
    pose_files: PoseFiles | None = None

    def split(self, name: str) -> list[Clip]:
        return [clip for clip in self.clips if name in (clip.split, "all")]

    @property
    def model_labelled_splits(self) -> list[str]:
        return [name for name in SPLITS if any(clip.model_labelled for clip in self.split(name))]

    def with_skeleton(self, skeleton: Skeleton) -> "Dataset":
        """Exactly that skeleton's joints, in its order."""
        if absent := [name for name in skeleton.names if name not in self.skeleton.names]:
            raise InputError(
                f"the data's skeleton lacks the model's joints {', '.join(absent)}; add them to dataset.yaml"
            )
        order = [self.skeleton.names.index(name) for name in skeleton.names]
        if order[skeleton.root] != self.skeleton.root:
            raise InputError(f"the model's root is '{skeleton.names[skeleton.root]}'; make it the root in dataset.yaml")
        return replace(self, skeleton=skeleton, clips=[replace(c, joints=c.joints[:, order]) for c in self.clips])
