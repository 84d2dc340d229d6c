"""Which camera took each video, and which pose file labels it, judged by their names and folders."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple, TypeVar

from rstv_lightning.datasets.drafting.finding import VIDEO_SUFFIXES, Found
from rstv_lightning.errors import InputError

Words = tuple[str, ...]
Candidate = TypeVar("Candidate")


class View(NamedTuple):
    video: Path
    poses: Path
    calibration: Path | None
    camera: str


class Pairing(NamedTuple):
    views: list[View]
    left_out: list[str]  # a file, and why


class Rank(NamedTuple):
    """How well a pose file suits a video; the first that differs decides."""

    shared_folders: int  # by name, anywhere in the two paths
    agreement: int  # of their own names
    nearness: int  # the depth of the folder that holds both
    shared_words: int


@cache
def words(name: str) -> Words:
    """So that `Camera_01` and `cam1` are alike."""
    found = re.findall(r"\d+|[^\W\d_]+", name.lower())
    return tuple(str(int(word)) if word.isdigit() else word.replace("camera", "cam") for word in found)


def without_camera(name: Words, camera: str) -> Words:
    return next((_without(name, own) for own in _spellings(camera) if _holds(name, own)), name)


def pair(root: Path, found: Found) -> Pairing:
    """A video that could have several cameras or pose files is an error, and one that has none is left out."""
    claims: dict[View, Rank] = {}
    left_out = []
    faults = []
    # OpenCap keeps each phone's recording beside a copy that is cut to the markers' clock.
    by_stem = {video.parent / _stem(video): video for video in found.videos}
    for video in found.videos:
        if copy := by_stem.get(video.parent / f"{_stem(video)}_sync"):
            left_out.append(f"{video}: {copy} is its synchronised copy")
            continue
        try:
            calibration, camera = camera_of(video, root, found.cameras)
            ranks = {poses: rank for poses in found.poses if (rank := _rank(video, camera, poses, root))}
            if not ranks:
                left_out.append(f"{video}: no pose file is named like it")
            elif found.cameras and not calibration:
                cameras = ", ".join(dict.fromkeys(name for names in found.cameras.values() for name in names))
                left_out.append(f"{video}: its path names none of the cameras {cameras}")
            else:
                poses = _only_best(ranks, f"{video} could be labelled by", "choose with --poses PATTERN")
                claims[View(video, poses, calibration, camera)] = ranks[poses]
        except InputError as error:
            faults.append(str(error))
    views = []
    for view, rank in claims.items():
        others = {other: own for other, own in claims.items() if other.poses == view.poses and other != view}
        rivals = [other for other in others if other.camera == view.camera]
        closer = [other for other, own in others.items() if own.shared_folders > rank.shared_folders]
        if better := closer + [other for other in rivals if others[other] > rank]:
            left_out.append(f"{view.video}: {better[0].video} fits {view.poses} better")
        elif equal := [other.video for other in rivals if others[other] == rank]:
            videos = " and ".join(map(str, sorted([view.video, *equal], key=found.videos.index)))
            faults.append(f"{videos} would all show {view.poses} from {view.camera or 'one camera'}; keep one of them")
        else:
            views.append(view)
    if faults := list(dict.fromkeys(faults)):
        more = [f"... and {len(faults) - 10} more"] * (len(faults) > 10)
        raise InputError("\n".join([*faults[:10], *more, "Or write clips.csv yourself, and run rstv init again"]))
    used = {view.poses for view in views}
    left_out += [f"{poses}: it labels no video" for poses in found.poses if poses not in used]
    return Pairing(views, left_out)


def camera_of(video: Path, root: Path, cameras: Mapping[Path, Sequence[str]]) -> tuple[Path | None, str]:
    """The camera that its path names, or a calibration's only one; of several calibrations, the nearest."""
    parts = [words(part) for part in (*video.relative_to(root).parent.parts, _stem(video))]
    ranks = {}
    for calibration, names in cameras.items():
        for name in names:
            spelling = next((own for own in _spellings(name) if any(_holds(part, own) for part in parts)), ())
            if spelling or len(names) == 1:
                shared = len(set(words(calibration.stem)) & set(parts[-1]))
                ranks[calibration, name] = bool(spelling), _nearness(video, calibration), len(spelling), shared
    if not ranks:
        return None, ""
    named = {f"{name} of {calibration}": (calibration, name) for calibration, name in ranks}
    remedy = "choose a file with --calibration, or put the camera's name in the video's"
    return named[_only_best({text: ranks[key] for text, key in named.items()}, f"{video} could be from", remedy)]


def _spellings(camera: str) -> list[Words]:
    """Its whole name, and the `cam 1` in one such as `int_cam01_img`. A bare number is sought after `cam` first."""
    own = words(camera)
    if len(own) == 1 and own[0].isdigit():
        return [("cam", *own), own]
    return [own, *(own[at : at + 2] for at in range(len(own) - 1) if own[at] == "cam")] if own else []


def _rank(video: Path, camera: str, poses: Path, root: Path) -> Rank | None:
    """None if the names rule the pair out."""
    whole, theirs = words(_stem(video)), words(poses.stem)
    ours = without_camera(whole, camera)
    folders, their_folders = _folders(video, root), _folders(poses, root)
    if theirs == whole:
        agreement = 5
    elif ours and theirs == ours:
        agreement = 4
    elif _holds(ours, theirs) or _holds(theirs, ours) or theirs in folders:
        agreement = 3
    elif not ours:  # the video is named after its camera alone
        agreement = 1 + any(_holds(theirs, folder) for folder in folders)
    else:
        return None
    if _apart(folders, their_folders):
        return None
    return Rank(len(folders & their_folders), agreement, _nearness(video, poses), min(len(theirs), len(ours)))


def _apart(ours: set[Words], theirs: set[Words]) -> bool:
    """Whether two paths go through folders that differ only in a number, as S1 and S2 do."""

    def kinds(folders: set[Words]) -> set[Words]:
        return {tuple("#" if word.isdigit() else word for word in folder) for folder in folders}

    return bool(kinds(ours - theirs) & kinds(theirs - ours))


def _only_best(ranks: Mapping[Candidate, tuple[int, ...]], doubt: str, remedy: str) -> Candidate:
    top = max(ranks.values())
    best = [candidate for candidate, rank in ranks.items() if rank == top]
    if len(best) > 1:
        raise InputError(f"{doubt} {' or '.join(map(str, best))}; {remedy}")
    return best[0]


@cache
def _folders(path: Path, root: Path) -> set[Words]:
    return {words(part) for part in path.relative_to(root).parent.parts}


def _stem(video: Path) -> str:
    return video.stem if video.suffix.lower() in VIDEO_SUFFIXES else video.name


def _nearness(first: Path, second: Path) -> int:
    return len(Path(commonpath([first.absolute(), second.absolute()])).parts)


def _holds(whole: Words, part: Words) -> bool:
    return _without(whole, part) != whole


def _without(whole: Words, part: Words) -> Words:
    places = [at for at in range(len(whole)) if part and whole[at : at + len(part)] == part]
    return whole[: places[-1]] + whole[places[-1] + len(part) :] if places else whole
