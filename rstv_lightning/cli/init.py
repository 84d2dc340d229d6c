"""`rstv init`."""

import math
import shlex
from argparse import Namespace
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from rstv_lightning.datasets.drafting.clip_draft import clip_table, draft_clips
from rstv_lightning.datasets.drafting.description_draft import draft_description
from rstv_lightning.datasets.drafting.options import Options
from rstv_lightning.datasets.folder.clip_list import read_clip_list
from rstv_lightning.datasets.folder.description import rotation_of
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.errors import InputError
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.files import write_text
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.tables import write_table
from rstv_lightning.io.units import axis_vector, millimetres_per

SHOWN = 24  # rows that are printed


def main(arguments: Namespace) -> None:
    """A file that exists is kept, and the other is written to suit it. Nothing is written until both are known."""
    root = arguments.dataset
    options = _checked(arguments)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; name the one that holds the videos and pose files")
    clips, description = root / "clips.csv", root / "dataset.yaml"
    kept = [path for path in (clips, description) if path.exists() or path.is_symlink()]
    if len(kept) == 2:
        raise InputError(f"{clips} and {description} exist, and nothing is overwritten; remove the one to write again")

    notes = [f"{path} exists, and is kept." for path in kept]
    if clips in kept:
        rows = read_clip_list(clips, problems := Problems())
        problems.require_none()
    else:
        rows, assumed = draft_clips(root, options, Cache(None))
        print(_listing(clip_table(root, rows)), *assumed, sep="\n", flush=True)
    if description not in kept:
        content, found = draft_description(rows, options, Cache(None), _locate)
        notes += found
        write_text(description, yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True))
    if clips not in kept:
        write_table(clips, clip_table(root, rows))
    written = " and ".join(str(path) for path in (clips, description) if path not in kept)
    print(*notes, f"Wrote {written}. Next, look at the labels: rstv check {shlex.quote(str(root))}", sep="\n")


def _checked(arguments: Namespace) -> Options:
    options = Options(**{name: getattr(arguments, name) for name in Options._fields})
    for name, unit in (("--units", options.units), ("--pose-units", options.pose_units)):
        millimetres_per(unit or "mm", name)
    axis_vector(options.up or "z", "--up")
    if options.pose_axes:
        if len(options.pose_axes) != 3:
            raise InputError("--pose-axes needs three axes, such as z,x,y")
        rotation_of(options.pose_axes)
    if options.focal is not None and not 0 < options.focal < math.inf:
        raise InputError(f"--focal is {options.focal}; give the focal length in pixels")
    return options


@cache
def _ready() -> PoseEstimator:
    return PoseEstimator.load("ready-fast")


def _locate(video: Path, fps: float | None, start: float, end: float) -> Prediction:
    return _ready().predict(video, fps=fps, start=start, end=end)


def _listing(table: Sequence[Sequence[Any]]) -> str:
    cells = [["" if cell is None else str(cell) for cell in row] for row in table[: SHOWN + 1]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join(lines + [f"... and {len(table) - len(cells)} more rows"] * (len(table) > len(cells)))


class _Dumper(yaml.SafeDumper):
    """A list of names goes on one line."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, all(isinstance(item, str) for item in sequence))
