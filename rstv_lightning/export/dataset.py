"""A triangulated take as a folder dataset, or as a part of one."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from filelock import FileLock

from rstv_lightning.analysis.movement import SURE
from rstv_lightning.datasets.folder.description import read_description
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.calibration import write_cameras
from rstv_lightning.io.files import write_text, written_whole
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.tables import read_table, write_table
from rstv_lightning.multiview.triangulating import Triangulation

CALIBRATION = "calibration.toml"
NOTE = "# These labels are model-labelled: rstv triangulate estimated them from the videos. Nobody measured them.\n"


class Naming(NamedTuple):
    """A take's cells in `clips.csv`."""

    split: str
    subject: str
    action: str


def write_labels(path: Path, prediction: Prediction) -> None:
    """In the calibration's world. An unsure joint is no label."""
    confidence = np.asarray(prediction.confidence)
    joints = np.where(confidence[..., None] >= SURE, prediction.in_world(), np.nan).astype(np.float32)
    arrays: dict[str, Any] = {"joint_names": prediction.joint_names, "time": prediction.time, "confidence": confidence}
    with written_whole(path) as partial, partial.open("wb") as file:
        np.savez(file, joints=joints, units="mm", model_labelled=True, **arrays)


def write_calibration(folder: Path, result: Triangulation) -> None:
    write_cameras(folder / CALIBRATION, {own.view.name: own.view.camera for own in result.views if own.used})


def require_extensible(root: Path, skeleton: Skeleton, up: str | None = None) -> None:
    """That `root` is new, or a dataset to which this take can be added."""
    if not (root / "dataset.yaml").exists():
        if (root / "clips.csv").exists():
            raise InputError(f"{root} has clips.csv but no dataset.yaml; set --out to a new folder")
        return
    own = read_description(root / "dataset.yaml")
    as_written = own.model_labelled and own.calibration_units == "mm" and own.pose_axes == ("x", "y", "z")
    if not as_written or own.in_camera_frame:
        raise InputError(f"{root} is a dataset that rstv triangulate did not write; set --out to another folder")
    if unknown := set(own.skeleton.names) - set(skeleton.names) - own.recipes.keys():
        raise InputError(f"the dataset {root} has joints that this model lacks: {', '.join(sorted(unknown))}")
    if up and up != own.up:
        raise InputError(f"the dataset {root} has {own.up} up, and this take {up}; set --out to another folder")


def add_take(
    root: Path, labels: Sequence[Path], result: Triangulation, skeleton: Skeleton, naming: Naming, fps: float | None
) -> None:
    """List each person's `labels` with every camera that agrees and sees them."""
    up = result.people[0].up
    rows = [
        {
            "video": _relative(own.view.video, root),
            "poses": _relative(path, root),
            "calibration": _relative(path.with_name(CALIBRATION), root),
            "camera": own.view.name,
            "split": naming.split,
            "subject": f"{naming.subject} person {place + 1}".strip() if len(labels) > 1 else naming.subject,
            "action": naming.action,
            "offset": round(own.offset or 0.0, 4),
            "fps": fps,
        }
        for place, path in enumerate(labels)
        for own in result.views
        if own.used and place in own.people
    ]
    with FileLock(root / ".clips.lock"):
        require_extensible(root, skeleton, up)
        if not (root / "dataset.yaml").exists():
            section = {"joints": skeleton.joints, "mirror": [list(pair) for pair in skeleton.mirror]}
            description = {"model_labelled": True, "calibration_units": "mm", "up": up, "skeleton": section}
            write_text(root / "dataset.yaml", NOTE + yaml.safe_dump(description, sort_keys=False, allow_unicode=True))
        _append(root / "clips.csv", rows)


def _append(path: Path, rows: list[dict[str, Any]]) -> None:
    """What a user has added to the list, such as a column of notes, stays."""
    if not path.exists():
        return write_table(path, [list(rows[0]), *(row.values() for row in rows)])
    table = read_table(path, "clip list", ("video", "poses", "split"))
    table.require_no_spare_cells()
    new = [name for name in rows[0] if name not in table.names]
    earlier = [
        [
            table.number(cell, line, name) if name == "offset" else cell
            for name, cell in zip(table.names, cells, strict=False)
        ]
        for line, cells in table.rows.items()
    ]
    added = [list(map(row.get, table.names + new)) for row in rows]
    write_table(path, [*table.preamble, table.header + new, *earlier, *added])


def _relative(path: Path, root: Path) -> str:
    """A name that begins like a formula gets ./ before it, and so needs no apostrophe."""
    text = Path(os.path.relpath(path.resolve(), root.resolve())).as_posix()
    return text if text[0].isalnum() or text[0] == "." else f"./{text}"
