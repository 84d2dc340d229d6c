"""One job of one or more video files."""

import warnings
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rstv_lightning.errors import DamagedVideoWarning, InputError
from rstv_lightning.inference.everyone import People
from rstv_lightning.inference.request import Request
from rstv_lightning.inference.sharing import as_finished
from rstv_lightning.inference.site import floor_notice
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.video_length import rough_frame_count
from rstv_lightning.runtime.route import Route
from rstv_lightning.tracking.finding.detection import AUTO

if TYPE_CHECKING:
    from rstv_lightning.inference.estimator import PoseEstimator

Video = str | Path | Mapping[str, Any]  # a path, or arguments of `predict` by name


class VideoResult(NamedTuple):
    place: int  # among the videos that were given, from 0
    video: Path
    people: list[Prediction]  # one, unless several were asked for
    damage: list[str]  # what could not be read of a video that still gave poses
    error: InputError | OSError | None = None  # why it gave none
    notices: tuple[str, ...] = ()  # of a size that the floor could not give


class _Task(NamedTuple):
    video: Path
    start: float | None
    end: float | None
    request: dict[str, Any]  # its other arguments


def results_of(
    model: "PoseEstimator", videos: Iterable[Video], people: People | None, arguments: Mapping[str, Any]
) -> Generator[VideoResult, None, None]:
    """As the videos are finished. `arguments` are those of `predict`."""
    if isinstance(videos, str | Path | Mapping):
        raise InputError(f"videos is {videos}; give a list of them, or call predict for one")
    tasks = [_task(video, arguments) for video in videos]
    detectors = {task.request.get("detector", AUTO) for task in tasks}
    frames = (rough_frame_count(task.video, task.start, task.end) for task in tasks)

    def work(own: "PoseEstimator", route: Route, task: _Task) -> tuple[list[Prediction], list[str]]:
        damage: list[str] = []
        found = Request(own, **task.request).in_file(task.video, people, task.start, task.end, route, damage.append)
        return found, damage

    device = model.batch_device(lambda: sum(frames), len(tasks)) if tasks else None
    with closing(as_finished(model, device, work, tasks, detectors)) as outcomes:
        for place, outcome in outcomes:
            if isinstance(error := outcome.exception(), InputError | OSError):
                yield VideoResult(place, tasks[place].video, [], [], error)
            else:
                found, damage = outcome.result()
                notices = dict.fromkeys(filter(None, (floor_notice(model.spec, own) for own in found)))
                yield VideoResult(place, tasks[place].video, found, damage, notices=tuple(notices))


def in_order(results: Generator[VideoResult, None, None]) -> list[list[Prediction]]:
    """Each video's people. The first error is raised, and damage is warned of."""
    finished = {}
    with closing(results):
        for result in results:
            if result.error:
                raise result.error
            finished[result.place] = result
    ordered = [finished[place] for place in sorted(finished)]
    for message in (message for result in ordered for message in result.damage):
        warnings.warn(message, DamagedVideoWarning, stacklevel=3)
    for message in (message for result in ordered for message in result.notices):
        warnings.warn(message, stacklevel=3)
    return [result.people for result in ordered]


def _task(video: Video, common: Mapping[str, Any]) -> _Task:
    own = {**common, **(video if isinstance(video, Mapping) else {"video": video})}
    if "video" not in own:
        raise InputError(f"{video} names no video; give its path under the key 'video'")
    return _Task(Path(own.pop("video")), own.pop("start"), own.pop("end"), own)
