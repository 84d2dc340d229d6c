"""One call for poses: of one person or several, from a file or from frames as they arrive."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, TypeVar

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.inference.everyone import FIRST, Assemblies, People, checked_count, frame_by_frame, whole_video
from rstv_lightning.inference.site import Site, SitedAssembly
from rstv_lightning.io.frames import Frame, Image
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.video import checked_rate, read_frames
from rstv_lightning.runtime.devices import keep_freed_memory
from rstv_lightning.runtime.parallel import one_torch_thread, read_ahead
from rstv_lightning.runtime.route import Route
from rstv_lightning.tracking.batched_tracks import stretch_frames
from rstv_lightning.tracking.finding.detection import AUTO
from rstv_lightning.tracking.identity.person import Person

if TYPE_CHECKING:
    from rstv_lightning.inference.estimator import PoseEstimator

DECODE_AHEAD = 8  # frames
STREAM = "the stream"

Pictures = Iterable[Image | tuple[float, Image]]
Item = TypeVar("Item")


class Options(TypedDict, total=False):
    height: float | None  # mm, of the one person, or of the one in the box
    units: str | None  # the calibration's; by default what the picture and the person show
    up: str | None  # its up axis, likewise
    detector: str  # auto, people, scan, or a pretrained model's name or folder
    fps: float | None  # in place of a file's own clock; for a folder, or frames without times, by default the model's


@dataclass(frozen=True)
class Request:
    """Its fields are the arguments of `PoseEstimator.predict`."""

    model: "PoseEstimator"
    box: Sequence[float] | None
    calibration: str | Path | Camera | None
    camera: str | None
    height: float | None = None
    units: str | None = None
    up: str | None = None
    detector: str = AUTO
    fps: float | None = None

    def in_file(
        self,
        video: Path,
        people: People | None,
        start: float | None,
        end: float | None,
        route: Route,
        on_damage: Callable[[str], object],
    ) -> list[Prediction]:
        """One person's prediction, unless `people` are asked for."""
        count = None if people is None else checked_people(people, self.box, self.height)
        source = read_frames(
            video, self.model.spec.frame_rate, on_damage, route.workers.cores, start, end, fps=self.fps
        )
        first = next(source)
        with closing(read_ahead(source, 1 + stretch_frames(first) // 2 if route.gathers else DECODE_AHEAD)) as later:
            frames = route.while_wanted(chain([first], later))
            if count is None:
                found = [self._person_in(video, first, frames, route)]
            else:
                found = self._people_in(video, first, frames, route, count)
        return [replace(prediction, video=video.absolute().name) for prediction in found]

    def _person_in(self, video: Path, first: Frame, frames: Iterator[Frame], route: Route) -> Prediction:
        assembly = self._assemblies(first, video)(FIRST)
        tracks = self.model.tracks([self._person(first, video)], self.detector, route)
        prediction = assembly.whole(self.model.pipeline(route).poses(tracks.observe(frames)))
        return replace(prediction, people_seen=tracks.scenes[0].people_seen if self.box is None else None)

    def _people_in(
        self, video: Path, first: Frame, frames: Iterator[Frame], route: Route, count: float
    ) -> list[Prediction]:
        assemblies = self._assemblies(first, video)
        tracks = self.model.tracks(self._boxed(first, video), self.detector, route, others=math.inf)
        pipeline = self.model.pipeline(route)
        return whole_video(tracks.frames(frames), pipeline, assemblies, count, keep_first=self.box is not None)

    def person_live(self, pictures: Pictures) -> Iterator[Prediction]:
        first, frames = self._arriving(pictures)
        if first:
            assembly = self._assemblies(first, STREAM)(FIRST)
            route = self.model.route()._replace(live=True)
            tracks = self.model.tracks([self._person(first, STREAM)], self.detector, route)
            for part in _on_one_core(map(assembly, self.model.pipeline(route).poses(tracks.observe(frames)))):
                yield from part.rows()

    def people_live(self, pictures: Pictures, people: People) -> Iterator[dict[int, Prediction]]:
        count = checked_people(people, self.box, self.height)
        first, frames = self._arriving(pictures)
        if first:
            assemblies = self._assemblies(first, STREAM)
            boxed = self._boxed(first, STREAM)
            route = self.model.route()._replace(live=True)
            tracks = self.model.tracks(boxed, self.detector, route, others=count - len(boxed))
            yield from _on_one_core(frame_by_frame(tracks.frames(frames), self.model.pipeline(route), assemblies))

    def _arriving(self, pictures: Pictures) -> tuple[Frame | None, Iterator[Frame]]:
        keep_freed_memory()
        frames = _timed(pictures, checked_rate(self.model.spec.frame_rate if self.fps is None else self.fps, STREAM))
        first = next(frames, None)
        return first, chain([first] if first else [], frames)

    def _assemblies(self, first: Frame, source: str | Path) -> Assemblies:
        camera = self.model.camera(source, first.size, self.calibration, self.camera)
        site = Site(self.model, camera, self.calibration is not None, self.units, self.up)

        def assembly(number: int) -> SitedAssembly:
            return SitedAssembly(site, self.height if number == FIRST else None)

        assembly(FIRST)  # what is wrong is said before the work
        return assembly

    def _person(self, first: Frame, source: str | Path) -> Person:
        return Person(_checked_box(self.box, first.size, source), number=FIRST)

    def _boxed(self, first: Frame, source: str | Path) -> list[Person]:
        return [] if self.box is None else [self._person(first, source)]


def checked_people(people: People, box: Sequence[float] | None, height: float | None) -> float:
    """How many people are asked for."""
    if height is not None and box is None:
        raise InputError("a height is one person's; with several people, give the box of the one whose it is")
    return checked_count(people)


def _on_one_core(items: Iterator[Item]) -> Iterator[Item]:
    while True:
        with one_torch_thread():  # not across the yield, which would slow the caller's own work
            item = next(items, None)
        if item is None:
            return
        yield item


def _timed(frames: Pictures, fps: float) -> Iterator[Frame]:
    last = None
    for number, item in enumerate(frames):
        time, image = item if isinstance(item, tuple) else (number / fps, item)
        frame = Frame.of(image, float(time))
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
