"""The files that a command writes for the people in one recording."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from rstv_lightning.analysis.angles import supported_angles
from rstv_lightning.analysis.movement import Movement
from rstv_lightning.analysis.summary import Analysis
from rstv_lightning.errors import DamagedVideoWarning, InputError
from rstv_lightning.export.mot import write_mot
from rstv_lightning.export.tables import write_angles, write_csv, write_trc
from rstv_lightning.export.world import World
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.files import write_text
from rstv_lightning.io.frames import Frame
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.reports.overlay import write_overlay
from rstv_lightning.spec import ModelSpec

Files = dict[Path, Callable[[Path], None]]  # each with what writes it
SUFFIXES = {"angles": ".angles.csv", "gait": ".gait.json"}  # the other formats' are their names


def file_name(stem: str, kind: str) -> str:
    return stem + SUFFIXES.get(kind, f".{kind}")


def require_angles(skeleton: Skeleton, kinds: Sequence[str]) -> None:
    if (asked := {"angles", "gait", "mot"}.intersection(kinds)) and not supported_angles(skeleton.names):
        raise InputError(
            f"--format {','.join(sorted(asked))} needs a person's joints, with names such as left_hip, LKnee or "
            f"ankle.r; this model has {', '.join(skeleton.names)}"
        )


@dataclass(frozen=True)
class Outputs:
    """Modules that are slow to import are imported by the format that needs them."""

    people: Sequence[Prediction]
    spec: ModelSpec
    world: World
    frames: Callable[[], Iterator[Frame]]
    rate: float  # frames a second, for a recording of one frame

    def files(self, folder: Path, stem: str, kind: str) -> Files:
        if kind == "mp4":
            return {folder / file_name(stem, kind): self._overlay}
        files: Files = {}
        for analysis in self.analyses:
            person = analysis.prediction.person
            files |= self._of_one(
                analysis, folder / file_name(f"{stem}.person-{person}" if person else stem, kind), kind
            )
        return files

    @cached_property
    def analyses(self) -> list[Analysis]:
        return list(map(Analysis, self.people))

    @cached_property
    def skeleton(self) -> Skeleton:
        return Skeleton(dict(self.spec.joints), self.spec.mirror)

    def _of_one(self, analysis: Analysis, path: Path, kind: str) -> Files:
        prediction = analysis.prediction
        if kind == "bvh":
            return self._bvh_files(prediction, path)
        if kind == "c3d":
            return self._c3d_files(prediction, path)
        writers: dict[str, Callable[[Path], None]] = {
            "npz": prediction.save,
            "csv": partial(write_csv, prediction=prediction, world=self.world),
            "trc": partial(write_trc, prediction=prediction, world=self.world, default_rate=self.rate),
            "angles": lambda path: write_angles(path, prediction.time, analysis.angles),
            "gait": lambda path: write_text(path, json.dumps(analysis.summary(), indent=2, allow_nan=False) + "\n"),
            "mot": partial(self._mot, prediction),
            "html": partial(self._page, analysis),
        }
        return {path: writers[kind]}

    def _bvh_files(self, prediction: Prediction, path: Path) -> Files:
        """BVH cannot hold a gap, so each tracklet is a file, and the longest has the plain name."""
        from rstv_lightning.export.bvh import write_bvh

        files: Files = {}
        for rows in sorted(prediction.tracklets(), key=lambda rows: rows.stop - rows.start, reverse=True):
            part = prediction.at(rows)
            own = path.with_suffix(f".frames-{rows.start}-{rows.stop - 1}.bvh") if files else path
            joints = self.world.joints_y_up(part)
            files[own] = partial(
                write_bvh, joints=joints, times=part.time, skeleton=self.skeleton, default_rate=self.rate
            )
        return files

    def _c3d_files(self, prediction: Prediction, path: Path) -> Files:
        from rstv_lightning.export.c3d import c3d_parts, write_c3d

        files: Files = {}
        for part in c3d_parts(self.world.joints(prediction), prediction.time, self.rate):
            own = path.with_suffix(f".frames-{part.first}-{part.first + len(part.joints) - 1}.c3d") if files else path
            files[own] = partial(write_c3d, part=part, names=self.skeleton.names)
        return files

    def _mot(self, prediction: Prediction, path: Path) -> None:
        write_mot(path, Movement.of(prediction.time, self.world.joints_y_up(prediction), self.skeleton.names))

    def _overlay(self, path: Path) -> None:
        write_overlay(path, self.frames(), self.people, self.skeleton, self.world)

    def _page(self, analysis: Analysis, path: Path) -> None:
        from rstv_lightning.reports.movement_page import write_movement_page

        is_pretrained = self.spec.regressor.name == "filter"
        write_movement_page(path, analysis, self.skeleton, self._page_video, self.world.camera.size, is_pretrained)

    @cached_property
    def _page_video(self) -> bytes:
        from rstv_lightning.reports.movement_page import page_video

        return page_video(self.frames(), self.people[0].time)


@contextmanager
def notices() -> Iterator[None]:
    """Python's warnings, as plain lines."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DamagedVideoWarning)
        yield
    for notice in caught:
        print(f"warning: {notice.message}", file=sys.stderr)


def findings(analysis: Analysis, kinds: Sequence[str]) -> list[str]:
    """What to tell of one person's files."""
    lines = []
    if "bvh" in kinds and (
        len(tracklets := analysis.prediction.tracklets()) > 1 or not analysis.prediction.tracked.all()
    ):
        longest = max(tracklets, key=lambda rows: rows.stop - rows.start)
        lines.append(f"the BVH file holds frames {longest.start} to {longest.stop - 1}, the longest tracked stretch")
    if {"gait", "html"}.intersection(kinds):
        for kind, gait in analysis.gait.summaries().items():
            figures = f"{gait['steps']} steps, {gait['cadence']:.0f} a minute, {gait['speed'] / 1000:.2f} m/s"
            lines.append(f"{kind}{' on a treadmill' * gait['treadmill']}: {figures}")
        for exercise in analysis.exercises[:1]:
            count = len(exercise.repetitions)
            lines.append(f"{count} repetitions of {exercise.angle}, through {exercise.range_of_motion:.0f} degrees")
    return lines
