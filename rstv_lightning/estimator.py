"""Frames in, poses out: decode, track, crop, describe each frame, gather windows, regress."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.assembly import assemble, size_for
from rstv_lightning.devices import pick_device
from rstv_lightning.errors import InputError
from rstv_lightning.features.cnn import Encoder
from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.features.windows import overlapping, reach, windows, with_edges
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.calibration import read_camera
from rstv_lightning.io.model_folder import damaged, read_model, write_model
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector
from rstv_lightning.io.video import Frame, read_frames
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.motion.rectify import VIEW, rectified
from rstv_lightning.motion.tracker import Box, Locator, Tracker
from rstv_lightning.regressors.dn import DN
from rstv_lightning.regressors.temporal import TemporalNetwork
from rstv_lightning.spec import ModelSpec


class PoseEstimator(nn.Module):
    """A whole model. `PoseEstimator.load(folder).predict(video, box)` is all that most programs need."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.skeleton = Skeleton(dict(spec.joints), spec.mirror)
        joints = len(spec.joints)
        self.tracker = Tracker(joints, **spec.motion.arguments()) if spec.motion else None
        self.crop_span = VIEW * spec.span  # mm
        self.features: HOG3D | Encoder
        self.regressor: DN | TemporalNetwork
        if spec.features.name == "hog3d":
            self.features = HOG3D(**spec.features.arguments())
            self.regressor = DN(self.features.grids(spec.window), joints, **spec.regressor.arguments())
        else:
            self.features = Encoder(self.skeleton, **spec.features.arguments())
            self.regressor = TemporalNetwork(spec.window, joints, self.crop_span, **spec.regressor.arguments())
        self.mean_pose = nn.Buffer(torch.zeros(joints, 3))  # mm from the root, in the camera's axes
        self.chunk_size = 24  # frames handled at once; it sets speed and memory, and never the result

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device | None = None) -> "PoseEstimator":
        """Open a saved model on the named device, or on a GPU when there is one."""
        folder = Path(folder)
        spec, weights = read_model(folder)
        try:
            estimator = cls(spec)
            estimator.load_state_dict(weights)
        except InputError as error:
            raise damaged(folder, str(error)) from None
        except RuntimeError:
            raise damaged(folder, "its weights do not fit the networks that config.json describes") from None
        return estimator.to(pick_device(device)).eval()

    def save(self, folder: str | Path) -> None:
        write_model(Path(folder), self.spec, self.state_dict())

    def predict(
        self,
        video: str | Path,
        box: Sequence[float] | None = None,
        calibration: str | Path | None = None,
        camera: str | None = None,
        *,
        height: float | None = None,
        units: str | None = None,
        up: str | None = None,
    ) -> Prediction:
        """The pose in every frame of a video.

        `box` is a rough box around the person in the first frame: left, top, width and height in pixels.
        `calibration` is a TOML file and `camera` a name in it; without them, the training cameras' lens is assumed.
        Its `units` and `up` axis default to the training data's. `height` is the person's, in mm.
        """
        size = size_for(self.spec, height)
        frames = read_frames(Path(video))
        first = next(frames)
        locate = self.follow(_checked_box(box, first.size, video))
        lens = self.camera(video, first.size, calibration, camera, units)
        return self.predict_frames(chain([first], frames), locate, lens, up, size)

    def camera(
        self,
        video: str | Path,
        size: tuple[int, int],
        calibration: str | Path | None,
        name: str | None,
        units: str | None,
    ) -> Camera:
        """The camera that `predict` takes a video of this width and height to have."""
        if calibration is not None:
            calibrated = read_camera(Path(calibration), name, units or self.spec.calibration_units)
            return calibrated.fitted_to(size, str(video))
        if name is not None:
            raise InputError(f"the camera '{name}' is named without a calibration; give the file that holds it")
        return Camera.assumed(size, self.spec.relative_focal)

    def follow(self, box: Sequence[float]) -> Locator:
        if self.tracker is None:
            raise InputError("this model was trained with motion=labels and has no tracker; train with motion=cnn")
        return self.tracker.follow(box)

    @torch.inference_mode()
    def predict_frames(
        self, frames: Iterable[Frame], locate: Locator, camera: Camera, up: str | None = None, size: float | None = None
    ) -> Prediction:
        """Poses for consecutive frames, whose boxes come from `locate`. No window spans a frame without one.

        `size` is the body's over the mean training body's, if it is known.
        """
        vertical = axis_vector(up or self.spec.up, "up")
        times: list[float] = []
        found: list[list[float]] = []

        def tracked() -> Iterator[tuple[Frame, Box | None]]:
            for frame in frames:
                box = locate(frame)
                times.append(frame.time)
                found.append([math.nan] * 3 if box is None else box.tolist())
                yield frame, box

        runs = [
            self.poses_of_run(rectified(run, self.features.crop_size, self.spec.frame_rate))  # type: ignore[arg-type]
            for present, run in groupby(tracked(), key=lambda pair: pair[1] is not None)
            if present
        ]
        clock = torch.tensor(times, dtype=torch.float64)
        return assemble(self.spec, runs, clock, torch.tensor(found), camera, vertical, size)

    def poses_of_run(self, regions: Iterable[Regions]) -> Float[Tensor, "N J values"]:
        """Root-relative poses, mm, for consecutive regions at the model's rate. Each frame is described once.

        A fourth value, from the temporal network, is each joint's expected error.
        """
        window, halo = self.spec.window, self.features.halo
        before, after = reach(window)
        chunks = overlapping(with_edges(regions, before + halo, after + halo), self.chunk_size, 2 * halo)
        crops = (sample_crops(Regions.stack(c).to(self.mean_pose.device), self.features.crop_size) for c in chunks)
        cells = (frame for run in crops for frame in self.features.per_frame(run[None])[0])
        runs = (torch.stack(run)[None] for run in overlapping(cells, self.chunk_size, window - 1))
        poses = torch.cat([self._regress(run) for run in runs]).cpu()
        poses[..., :3] = self.skeleton.relative(poses[..., :3])
        return poses

    def _regress(self, run: Float[Tensor, "1 N+T-1 ..."]) -> Float[Tensor, "N J values"]:
        def poses(cells: Tensor) -> Tensor:
            return self.regressor(self.features.per_window(windows(cells, self.spec.window)))

        if not self.spec.flip_averaging:
            return poses(run)
        return (poses(run) + self.skeleton.mirrored(poses(self.features.mirrored(run)))) / 2


def _checked_box(box: Sequence[float] | None, size: tuple[int, int], video: str | Path) -> list[float]:
    advice = "give a rough box around the person in the first frame: left, top, width, height in pixels"
    if box is None:
        raise InputError(f"{video} needs a box; {advice}")
    values = [float(value) for value in box]
    if len(values) != 4 or not all(map(math.isfinite, values)) or min(values[2:]) < 2:
        raise InputError(f"the box {values} is not four numbers with a width and height of 2 or more; {advice}")
    left, top, width, height = values
    if not (0 <= left + width / 2 <= size[0] and 0 <= top + height / 2 <= size[1]):
        raise InputError(f"the box {values} lies outside the {size[0]}x{size[1]} picture of {video}; {advice}")
    return values
