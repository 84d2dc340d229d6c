"""Frames in, poses out: what programs call."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

import torch

from rstv_lightning.errors import DamagedVideoWarning, InputError
from rstv_lightning.features.cnn import ExportedEncoder
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.inference.assembly import Assembly, Timeline, size_for
from rstv_lightning.inference.pipeline import Mapper, Pipeline
from rstv_lightning.io.calibration import read_camera
from rstv_lightning.io.frames import Converters, Frame, Image
from rstv_lightning.io.model_folder import damaged, read_model, write_model
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector
from rstv_lightning.io.video import checked_rate, read_frames
from rstv_lightning.model import ENCODER, PoseModel
from rstv_lightning.nn.graphs import Graph
from rstv_lightning.runtime.devices import keep_freed_memory, pick_device
from rstv_lightning.runtime.parallel import map_ahead, one_torch_thread, read_ahead, workers
from rstv_lightning.spec import ModelSpec
from rstv_lightning.tracking.detection import SCAN, Detector, detector_named
from rstv_lightning.tracking.tracks import Locator, Track

DECODE_AHEAD = 8  # frames


class PoseEstimator(PoseModel):
    """A whole model. `PoseEstimator.load(folder).predict(video)` is all that most programs need."""

    def __init__(self, spec: ModelSpec, encoder: Graph | None = None) -> None:
        super().__init__(spec, encoder)
        self.chunk_size = 16  # frames handled at once; it sets speed and memory, and never the result
        self._detectors: dict[str, Detector] = {}

    @classmethod
    def load(
        cls, folder: str | Path, device: str | torch.device | None = None, *, lean: bool = False
    ) -> "PoseEstimator":
        """Open a saved model on the named device, or on a GPU when there is one.

        A `lean` model opens seconds sooner if it has a pretrained backbone, but cannot be moved, trained or saved.
        """
        folder, device = Path(folder), pick_device(device)
        spec, weights, stored = read_model(folder)
        graphs = {name: Graph(data) for name, data in stored.items() if device.type == "cpu"}
        if encoder := graphs.get(ENCODER) if lean else None:
            weights = {name: weight for name, weight in weights.items() if not name.startswith("features.")}
        try:
            estimator = cls(spec, encoder)
            estimator.load_state_dict(weights)
        except InputError as error:
            raise damaged(folder, str(error)) from None
        except RuntimeError:
            raise damaged(folder, "its weights do not fit the networks that config.json describes") from None
        estimator.to(device).eval().predict_with(graphs)
        return estimator

    def save(self, folder: str | Path) -> None:
        if isinstance(self.features, ExportedEncoder):
            raise InputError("a lean model lacks its encoder's weights; load it without lean to save it")
        graphs = {name: graph.data for name, graph in self.graphs().items()}
        write_model(Path(folder), self.spec, self.state_dict(), graphs)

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
        detector: str = SCAN,
        fps: float | None = None,
    ) -> Prediction:
        """The pose in every frame of a video file, or of a folder of pictures.

        `box` is a rough box around the person in the first frame: left, top, width and height in pixels. Without it,
        the `detector` finds them: `scan`, or a pretrained model's name or folder.
        `calibration` is a TOML file and `camera` a name in it; without them, the training cameras' lens is assumed.
        Its `units` and `up` axis default to the training data's. `height` is the person's, in mm. `fps` is a folder's
        rate, by default the model's. A damaged file gives the frames that it has, and a `DamagedVideoWarning`.
        """
        damage: list[str] = []
        keep_freed_memory()
        with workers() as (pool, cores):
            source = read_frames(Path(video), self.spec.frame_rate if fps is None else fps, damage.append, cores)
            with closing(read_ahead(source, DECODE_AHEAD)) as frames:
                first = next(frames)
                locate = self.follow(_checked_box(box, first.size, video), detector)
                lens = self.camera(video, first.size, calibration, camera, units)
                pipeline = self.pipeline(partial(map_ahead, pool, cores))
                rows = self._rows(pipeline, chain([first], frames), locate, self.assembly(lens, up, height))
                prediction = Prediction.joined(rows)
        for message in damage:
            warnings.warn(message, DamagedVideoWarning, stacklevel=2)
        return prediction

    def stream(
        self,
        frames: Iterable[Image | tuple[float, Image]],
        box: Sequence[float] | None = None,
        calibration: str | Path | None = None,
        camera: str | None = None,
        *,
        height: float | None = None,
        units: str | None = None,
        up: str | None = None,
        detector: str = SCAN,
        fps: float | None = None,
    ) -> Iterator[Prediction]:
        """One row for each frame, as soon as half a window and the halo have followed it.

        A frame is RGB bytes (height, width, 3), or a pair of its time in seconds and those. Frames without times are
        at `fps`, by default the model's rate. The other arguments are those of `predict`.
        """
        keep_freed_memory()
        timed = _timed(frames, checked_rate(self.spec.frame_rate if fps is None else fps, "the stream"))
        if (first := next(timed, None)) is None:
            return
        locate = self.follow(_checked_box(box, first.size, "the stream"), detector)
        assembly = self.assembly(self.camera("the stream", first.size, calibration, camera, units), up, height)
        parts = self._rows(Pipeline(self, 1, 1), chain([first], timed), locate, assembly)
        while True:
            with one_torch_thread():  # not across the yield, which would slow the caller's own work
                part = next(parts, None)
            if part is None:
                return
            yield from part.rows()

    def predict_frames(self, frames: Iterable[Frame], locate: Locator, assembly: Assembly) -> Prediction:
        """Poses on one core for consecutive frames, whose boxes come from `locate`."""
        with one_torch_thread():
            return Prediction.joined(self._rows(self.pipeline(), frames, locate, assembly))

    def camera(
        self,
        video: str | Path,
        size: tuple[int, int],
        calibration: str | Path | None = None,
        name: str | None = None,
        units: str | None = None,
    ) -> Camera:
        """The camera that `predict` takes a video of this width and height to have."""
        if calibration is not None:
            calibrated = read_camera(Path(calibration), name, units or self.spec.calibration_units)
            return calibrated.fitted_to(size, str(video))
        if name is not None:
            raise InputError(f"the camera '{name}' is named without a calibration; give the file that holds it")
        return Camera.assumed(size, self.spec.relative_focal)

    def follow(self, box: Sequence[float] | None, detector: str = SCAN) -> Locator:
        tracker = self.quick_tracker()
        if detector not in self._detectors:
            self._detectors[detector] = detector_named(detector, self.device)
        return Track(tracker, self._detectors[detector], box)

    def assembly(self, camera: Camera, up: str | None = None, height: float | None = None) -> Assembly:
        return Assembly(self.spec, camera, axis_vector(up or self.spec.up, "up"), size_for(self.spec, height))

    def pipeline(self, mapper: Mapper = map) -> Pipeline:
        # A stabilised window is T pictures; any other is small, and regressors like large batches.
        return Pipeline(self, self.chunk_size, 1 if self.spec.stabilised else 2 * self.chunk_size, mapper)

    @staticmethod
    def _rows(pipeline: Pipeline, frames: Iterable[Frame], locate: Locator, assembly: Assembly) -> Iterator[Prediction]:
        timeline = Timeline()
        return assembly.rows(pipeline.regress(pipeline.observe(frames, locate, timeline)), timeline)


def _timed(frames: Iterable[Image | tuple[float, Image]], fps: float) -> Iterator[Frame]:
    converters, last = Converters(), None
    for number, item in enumerate(frames):
        time, image = item if isinstance(item, tuple) else (number / fps, item)
        frame = Frame.of(image, float(time), converters)
        if not math.isfinite(frame.time) or (last and not (frame.time > last.time and frame.size == last.size)):
            raise InputError(f"frame {number} of the stream must be later than the one before it, and of the same size")
        yield (last := frame)


def _checked_box(box: Sequence[float] | None, size: tuple[int, int], video: str | Path) -> list[float] | None:
    if box is None:
        return None
    advice = "give a rough box around the person in the first frame: left, top, width, height in pixels"
    values = [float(value) for value in box]
    if len(values) != 4 or not all(map(math.isfinite, values)) or min(values[2:]) < 2:
        raise InputError(f"the box {values} is not four numbers with a width and height of 2 or more; {advice}")
    left, top, width, height = values
    if not (0 <= left + width / 2 <= size[0] and 0 <= top + height / 2 <= size[1]):
        raise InputError(f"the box {values} lies outside the {size[0]}x{size[1]} picture of {video}; {advice}")
    return values
