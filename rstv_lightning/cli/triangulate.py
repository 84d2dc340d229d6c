"""`rstv triangulate`."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rstv_lightning.cli.outputs import Outputs, findings, notices, require_angles
from rstv_lightning.errors import InputError
from rstv_lightning.export.dataset import Naming, add_take, require_extensible, write_calibration, write_labels
from rstv_lightning.export.world import World, pose_files_for
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.inference.everyone import checked_count
from rstv_lightning.io.files import filled_whole, refuse_inside_dataset, require_unused, write_text
from rstv_lightning.io.video import read_frames
from rstv_lightning.multiview.agreement import DOUBTFUL
from rstv_lightning.multiview.triangulating import ADVICE, Triangulation, ViewResult, triangulate_videos
from rstv_lightning.reports.tables import Rows, aligned

STEM = "poses"
REPORT = "triangulation.json"


def main(arguments: Namespace) -> None:
    root = arguments.out
    folder = _take_folder(root, arguments.take)
    model = PoseEstimator.load(arguments.model, arguments.device, lean=True)
    require_angles(model.skeleton, arguments.format)
    require_extensible(root, model.skeleton)
    count = checked_count(arguments.people or 1)
    pose_files = pose_files_for(arguments.calibration, arguments.pose_axes)
    has_folders = any(video.is_dir() for video in arguments.inputs)
    if has_folders and not arguments.fps:
        raise InputError("a folder of pictures has no clock; give --fps")

    options = {name: getattr(arguments, name) for name in ("units", "up", "fps", "largest_offset")}
    with notices():
        result = triangulate_videos(model, arguments.inputs, arguments.calibration, **options)
    people = result.people[: int(min(count, len(result.people)))]
    if arguments.people:
        people = [replace(own, person=number) for number, own in enumerate(people, 1)]
    require_extensible(root, model.skeleton, people[0].up)

    first = result.views[0].view
    frames = partial(read_frames, first.video, None, lambda said_above: None, fps=arguments.fps)
    world = World(first.camera, people[0].up, True, pose_files)
    outputs = Outputs(people, model.spec, world, frames, model.spec.frame_rate)
    labels = [f"{STEM}.person-{own.person}.npz" if own.person else f"{STEM}.npz" for own in people]
    with filled_whole(folder) as partial_folder:
        for name, person in zip(labels, people, strict=True):
            write_labels(partial_folder / name, person)
        write_calibration(partial_folder, result)
        write_text(partial_folder / REPORT, json.dumps(_report(result), indent=2) + "\n")
        for kind in (kind for kind in arguments.format if kind != "npz"):
            for path, write in outputs.files(partial_folder, STEM, kind).items():
                write(path)
    naming = Naming(arguments.split, arguments.subject, arguments.action)
    add_take(root, [folder / name for name in labels], result, model.skeleton, naming, arguments.fps)
    _describe(result, outputs, arguments.format, folder, root)


def _take_folder(root: Path, take: str | None) -> Path:
    if take is None:
        if (root / "clips.csv").exists():
            raise InputError(f"{root} is already a dataset; add to it with --take NAME, or set --out to a new folder")
        require_unused(root, "--out")
        return root
    if not take.strip(". ") or Path(take).name != take or "\\" in take:
        raise InputError(f"--take '{take}' must be a plain name for a folder, such as walk_1")
    refuse_inside_dataset(root.resolve().parent, "--out")
    if (root / take).exists():
        raise InputError(f"{root / take} already exists, and nothing is overwritten; choose another --take")
    return root / take


def _report(result: Triangulation) -> dict[str, Any]:
    cameras = {
        own.view.name: {
            "video": own.view.video.absolute().name,
            "offset": own.offset,
            "reprojection_pixels": own.reprojection and own.reprojection.pixels,
            "reprojection_mm": own.reprojection and own.reprojection.mm,
            "used": own.used,
        }
        for own in result.views
    }
    return {"model_labelled": True, "calibration_units": result.units, "up": result.people[0].up, "cameras": cameras}


def _describe(result: Triangulation, outputs: Outputs, kinds: list[str], folder: Path, root: Path) -> None:
    rows: Rows = [["Camera", "Video", "Offset, ms", "Reprojection, pixels", "mm"]]
    for own in result.views:
        offset = None if own.offset is None else 1000 * own.offset
        rows.append([own.view.name, own.view.video.absolute().name, offset, *(own.reprojection or (None, None))])
    print(aligned(rows))
    for warning in filter(None, map(_fault, result.views)):
        print(f"warning: {warning}", file=sys.stderr)
    print(f"The calibration is in {result.units}, with {result.people[0].up} up.")
    if len(result.people) > len(outputs.people):
        print(f"{len(result.people)} people were seen, and the most prominent kept; --people all keeps everyone.")
    for analysis in outputs.analyses:
        person = analysis.prediction
        who = f"Person {person.person}" if person.person else "The person"
        tall = f", and is {person.height:.0f} mm tall" if person.height else ""
        print(f"{who} is seen by two cameras or more in {person.tracked.sum()} of {len(person.time)} frames{tall}.")
        print("".join(f"{who}: {line}\n" for line in findings(analysis, kinds)), end="")
    print(f"Wrote {folder}. {root} is a model-labelled dataset: its labels are estimates, not measurements.")


def _fault(own: ViewResult) -> str | None:
    name = f"the camera {own.view.name} ({own.view.video})"
    if not own.used:
        how = f"by {own.reprojection.mm:.0f} mm" if own.reprojection else "about who is there, or sees nobody"
        return f"{name} disagrees with the others {how}, so it is left out. {ADVICE}"
    if own.reprojection and own.reprojection.mm > DOUBTFUL:
        return (
            f"{name} disagrees with the others by {own.reprojection.mm:.0f} mm, and counts for little; calibrate again"
        )
    if own.offset is None:
        return f"too little movement shows the clock offset of {name}, so it is taken to have none"
    return None
