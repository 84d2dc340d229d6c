"""One person's movement as a page to show a client."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from jaxtyping import Float

from rstv_lightning.analysis.gait import Footfall
from rstv_lightning.analysis.movement import SIDES
from rstv_lightning.analysis.summary import Analysis
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.files import write_text
from rstv_lightning.io.frames import Frame
from rstv_lightning.io.video import frame_rate, write_video
from rstv_lightning.reports.charts import Chart, chart
from rstv_lightning.reports.drawing import joint_colours, resized
from rstv_lightning.reports.rendering import data_address, plain, render
from rstv_lightning.reports.trust import cautions
from rstv_lightning.runtime.parallel import read_ahead

MOST_FRAMES = 9000  # of a longer video, the page plays every second or third; its figures still use all
LONGER_SIDE = 720  # pixels
CYCLE = np.linspace(0, 100, 51)  # per cent of a stride
IN_CYCLES = ("hip_flexion", "knee_flexion", "ankle_flexion")
SHOWN_FIRST = ("knee_flexion", "hip_flexion", "ankle_flexion", "trunk_flexion", "shoulder_elevation", "elbow_flexion")
MEASURES = {  # a title, and the factor to its unit
    "step_length": ("Step length, cm", 0.1),
    "stride_length": ("Stride length, cm", 0.1),
    "step_time": ("Step time, ms", 1000),
    "stride_time": ("Stride time, ms", 1000),
    "stance_share": ("Stance, % of the stride", 100),
}


def page_video(frames: Iterable[Frame], times: Float[np.ndarray, " N"]) -> bytes:
    """The frames at these times, reduced, as an MP4 file that browsers play."""

    def pictures() -> Iterator[tuple[float, np.ndarray]]:
        for time, frame in islice(zip(times, frames, strict=False), 0, None, _stride(times)):
            zoom = min(1, LONGER_SIDE / max(frame.size))
            width, height = (2 * math.ceil(zoom * side / 2) for side in frame.size)
            yield time - times[0], np.asarray(resized(frame, (width, height)))

    with TemporaryDirectory() as folder:
        path = Path(folder, "video.mp4")
        write_video(path, read_ahead(pictures(), 4), (frame_rate(times) or 25) / _stride(times), "superfast")
        return path.read_bytes()


def _stride(times: Float[np.ndarray, " N"]) -> int:
    return math.ceil(len(times) / MOST_FRAMES)


def write_movement_page(
    path: Path, analysis: Analysis, skeleton: Skeleton, video: bytes, size: tuple[int, int], is_pretrained: bool
) -> None:
    """`video` is from `page_video`, and `size` is the original's width and height."""
    prediction = analysis.prediction
    shown = slice(None, None, _stride(prediction.time))
    joints = analysis.movement.joints
    angles = _by_joint(analysis.angles)
    data = {
        "times": plain(prediction.time[shown], 4),
        "joints": plain(joints[shown], 0),
        "pixels": plain(np.asarray(prediction.pixels)[shown], 1),
        "angles": [[plain(values[shown], 0) for values in sides.values()] for sides in angles.values()],
        "size": size,
        "root": skeleton.root,
        "reach": float(np.nanquantile(np.linalg.norm(prediction.joints, axis=-1).max(1), 0.95)),
        "bones": skeleton.bones,
        "colours": joint_colours(skeleton),
    }
    strikes = [(own.time, own.side) for own in analysis.gait.footfalls]
    marks = strikes if len(strikes) <= 100 else []
    summaries = analysis.gait.summaries()
    ranges = analysis.ranges()
    page = render(
        "movement.html",
        prediction=prediction,
        video=data_address(video, "video/mp4"),
        curves=[chart(_title(name), prediction.time, sides, marks=marks) for name, sides in angles.items()],
        shown_first=len(angles.keys() & set(SHOWN_FIRST)),
        gaits=summaries,
        measures=MEASURES,
        cycles={kind: _cycles(analysis, kind) for kind in summaries},
        exercises=analysis.exercises,
        ranges={_title(name): sides for name, sides in _by_joint(ranges).items()},
        cautions=cautions(analysis, is_pretrained),
        data=data,
    )
    write_text(path, page)


def _title(angle: str) -> str:
    return angle.replace("_", " ").capitalize()


def _by_joint(by_angle: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Left and right together, under a name such as knee_flexion. An angle that was never seen is left out."""
    grouped: dict[str, dict[str, Any]] = {name: {} for name in SHOWN_FIRST}
    for name, value in by_angle.items():
        side, _, rest = name.partition("_")
        if not isinstance(value, np.ndarray) or np.isfinite(value).any():
            grouped.setdefault(rest if side in SIDES else name, {})[side if side in SIDES else "middle"] = value
    return {name: sides for name, sides in grouped.items() if sides}


def _cycles(analysis: Analysis, kind: str) -> list[Chart]:
    """The mean and standard deviation over each side's whole strides."""
    strides = [own for own in analysis.gait.footfalls if own.kind == kind and own.stride_time]
    stance = analysis.gait.summaries()[kind]["stance_share"]
    toe_offs = [(100 * stance[side], side) for side in SIDES if stance[side]]

    def over(stride: Footfall, angle: str) -> Float[np.ndarray, " 51"]:
        times = stride.time + CYCLE / 100 * (stride.stride_time or 0)
        return np.interp(times, analysis.prediction.time, analysis.angles[f"{stride.side}_{angle}"])

    charts = []
    for angle in IN_CYCLES:
        means, spreads = {}, {}
        for side in (side for side in SIDES if f"{side}_{angle}" in analysis.angles):
            curves = (over(stride, angle) for stride in strides if stride.side == side)
            if whole := [curve for curve in curves if np.isfinite(curve).all()]:
                means[side], spreads[side] = np.mean(whole, axis=0), np.std(whole, axis=0)
        if means:
            charts.append(chart(_title(angle), CYCLE, means, spreads, toe_offs))
    return charts
