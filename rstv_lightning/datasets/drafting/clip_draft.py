"""A first `clips.csv`: the pairs, their subjects and actions, and which of them test."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os.path import relpath
from pathlib import Path
from typing import Any

from rstv_lightning.datasets.drafting.finding import find_files
from rstv_lightning.datasets.drafting.naming import names_of
from rstv_lightning.datasets.drafting.options import Options
from rstv_lightning.datasets.drafting.pairing import View, pair, without_camera, words
from rstv_lightning.datasets.folder.clip_list import ClipRow
from rstv_lightning.datasets.folder.reader import at_times
from rstv_lightning.datasets.scans import scan_video
from rstv_lightning.datasets.splits.hold_out import choose
from rstv_lightning.errors import InputError
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.calibration import camera_names
from rstv_lightning.io.poses import read_poses
from rstv_lightning.io.video import ROUNDING, checked_rate

TEST_SHARE = 0.2  # of the subjects, or else of the takes
END_SHARE = 0.3  # of a lone take


def draft_clips(root: Path, options: Options, cache: Cache) -> tuple[list[ClipRow], list[str]]:
    """The rows, and what was assumed or left out."""
    views, notes = _views(root, options)
    names = names_of([poses.relative_to(root) for poses in dict.fromkeys(view.poses for view in views)], options.names)
    rows = []
    # Beside folders of pictures, which need --fps, files keep their own clocks.
    replaces_clocks = options.fps is not None and not any(view.video.is_dir() for view in views)
    for video, poses, calibration, camera in views:
        source = f"the {'folder of pictures' if video.is_dir() else 'video'} {video}, through --fps,"
        fps = checked_rate(options.fps, source) if video.is_dir() or replaces_clocks else None
        subject, action = names[poses.relative_to(root)]
        focal = None if calibration else options.focal
        rows.append(
            ClipRow(str(video), video, poses, calibration, focal, camera, "train", subject, action, 0, None, 0.0, fps)
        )
    if not any(row.subject for row in rows) and len(names) > 1:
        notes.append(
            "No subjects are evident from the paths. A pattern such as --names '{action}_{subject}' gives them."
        )
    elif not options.names and len(names) > 1:
        notes.append("Subjects and actions are read from the paths; --names reads them in another way.")
    rows, note = _with_test(rows, cache)
    return rows, [*notes, note, "Videos and pose files are taken to share a clock; if not, add the column offset."]


def _views(root: Path, options: Options) -> tuple[list[View], list[str]]:
    found = find_files(root)
    if options.calibration:
        found = found._replace(cameras={options.calibration: camera_names(options.calibration)})
    elif options.focal:
        found = found._replace(cameras={})
    if options.poses:
        found = found._replace(poses=[path for path in found.poses if path.match(options.poses)])
    unreadable = "".join(f"\n{fault}" for fault in found.unreadable[:10])
    if not found.videos or not found.poses:
        wanted = "video" if not found.videos else "readable pose file (.trc, .c3d, .npz or .csv)"
        like = f" like {options.poses}" * bool(found.videos and options.poses)
        raise InputError(f"{root} holds no {wanted}{like}{unreadable}")
    if not any(found.cameras.values()) and not options.focal:
        raise InputError(
            f"{options.calibration or root} holds no calibration in TOML. Name one with --calibration, or "
            f"use rstv calibrate; for labels in the camera's own axes, --focal PIXELS is enough{unreadable}"
        )
    views, left_out = pair(root, found)
    if not views:
        reasons = "\n".join(left_out[:10])
        raise InputError(
            f"no video could be paired; rename the files, or write clips.csv yourself:\n{reasons}{unreadable}"
        )
    return views, [f"Left out: {reason}" for reason in left_out + found.unreadable]


def _with_test(rows: list[ClipRow], cache: Cache) -> tuple[list[ClipRow], str]:
    """Whole subjects test, or else whole takes, or else the end of the only one."""
    lengths = {poses: len(read_poses(poses, "mm").points) for poses in dict.fromkeys(row.poses for row in rows)}
    takes = list(map(_take_of, rows))
    for kind, groups in (("subjects", [row.subject for row in rows]), ("takes", takes)):
        sizes = Counter[str]()
        for row, group in zip(rows, groups, strict=True):
            sizes[group] += lengths[row.poses]
        if "" not in sizes and (tested := [list(sizes)[index] for index in choose(list(sizes.values()), TEST_SHARE)]):
            split = [replace(r, split="test") if own in tested else r for r, own in zip(rows, groups, strict=True)]
            return split, f"{len(tested)} of the {len(sizes)} {kind} test, and the others train."

    return _ends_test(
        rows, takes, cache
    ), f"No whole take can be spared, so the last {END_SHARE:.0%} tests, which flatters."


def _ends_test(rows: list[ClipRow], takes: list[str], cache: Cache) -> list[ClipRow]:
    """All views of a take are cut at the same moment."""
    moments: dict[str, float] = {}
    split = []
    for row, take in zip(rows, takes, strict=True):
        video = scan_video(row.video, row.fps, cache)
        recording = read_poses(row.poses, "mm")
        points = at_times((recording.points, recording.times), video, video.times)
        labelled = video.times[points.isfinite().flatten(1).any(1)]
        if len(labelled) < 2:
            raise InputError(f"{row.poses} labels no frames of {row.video}; write clips.csv yourself, with an offset")
        moment = moments.setdefault(take, float(labelled[int((1 - END_SHARE) * len(labelled))]))
        cut = int((video.times < moment - ROUNDING).sum())
        split += [replace(row, end=cut), replace(row, split="test", start=cut)] if cut < len(video.times) else [row]
    return split


def _take_of(row: ClipRow) -> str:
    """Where each camera has a pose file of its own, those of one take differ only in the camera's name."""
    if words(row.poses.stem) == words(row.camera) and "cam" not in words(row.camera):  # it is named after the take
        return str(row.poses)
    return str([without_camera(words(part), row.camera) for part in row.poses.with_suffix("").parts])


def clip_table(root: Path, rows: Sequence[ClipRow]) -> list[list[Any]]:
    """A header and the rows, without the columns that none of them needs."""

    def place(path: Path | None) -> str:
        text = Path(relpath(path, root)).as_posix() if path else ""
        return f"./{text}" if text.lstrip().startswith(tuple("=+-@")) else text  # which would pass for a formula

    columns: dict[str, list[Any]] = {
        name: [place(getattr(r, name)) for r in rows] for name in ("video", "poses", "calibration")
    }
    for name in ("camera", "focal", "split", "subject", "action", "start", "end", "fps"):
        columns[name] = [getattr(row, name) for row in rows]
    kept = {name: cells for name, cells in columns.items() if any(cells)}
    return [list(kept), *map(list, zip(*kept.values(), strict=True))]
