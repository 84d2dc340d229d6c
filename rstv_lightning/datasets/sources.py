"""From the `data` settings to checked clips."""

import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from shutil import rmtree
from typing import NamedTuple

import torch

from rstv_lightning.config import Data, FolderData, SyntheticData
from rstv_lightning.datasets.checks.clips import check_clip, check_dataset
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.scans import VideoFacts, scan_video
from rstv_lightning.datasets.synthetic import write_synthetic
from rstv_lightning.datasets.takes import Filters, Listing, Problems, Take
from rstv_lightning.errors import InputError
from rstv_lightning.io.cache.entries import Cache, fingerprint
from rstv_lightning.io.files import written_whole
from rstv_lightning.io.units import up_to_y
from rstv_lightning.runtime.ranks import on_first_rank, rank, shared_map

VALIDATION_SHARE = 0.1

# Each layout's module and function. They are imported when used, since some need large libraries.
READERS = {
    "folder": ("folder.reader", "list_folder"),
    "h36m": ("published.h36m", "list_h36m"),
    "humaneva1": ("published.humaneva", "list_humaneva1"),
    "humaneva2": ("published.humaneva", "list_humaneva2"),
    "kth_football": ("published.kth_football", "list_kth_football"),
    "mpi_inf_3dhp": ("published.mpi_inf_3dhp", "list_mpi_inf_3dhp"),
}


class Survey(NamedTuple):
    dataset: Dataset  # with every clip that could be read, sound or not
    problems: Problems


def survey(
    layout: str, root: Path, filters: Filters, cache: Cache | None, ignore: Collection[str] = (), thorough: bool = True
) -> Survey:
    """Read and check a dataset. Unless `thorough`, faults in its small files are raised before videos are decoded."""
    if not root.is_dir():
        raise InputError(f"data.root: {root} is not a folder; name the one that holds the dataset")
    module, function = READERS[layout]
    reader: Callable[[Path, Filters, Problems], Listing] = getattr(import_module(f"{__package__}.{module}"), function)
    problems, listing = Problems(published=layout != "folder"), None
    with problems.noted():
        listing = reader(root, filters, problems)
    if listing is None:
        raise InputError("\n".join(problems.errors))
    for path in dict.fromkeys(take.video for take in listing.takes if not take.video.exists()):
        problems.errors.append(f"the video {path} does not exist. {listing.download}")
    if not thorough:
        problems.require_none()

    def scan(source: tuple[Path, float | None]) -> VideoFacts | InputError:
        try:
            return scan_video(*source, cache)
        except InputError as error:
            return error

    takes = [take for take in listing.takes if take.video.exists()]
    videos = list(dict.fromkeys((take.video, take.fps) for take in takes))
    facts, made = dict(zip(videos, shared_map(scan, videos, "Checking videos"), strict=True)), []
    for take in takes:
        with problems.noted():
            if isinstance(video := facts[take.video, take.fps], InputError):
                raise video
            made.append((take, clip := _clip(take, video), video))
            check_clip(take, clip, video, listing.dataset.skeleton, problems, ignore)
    dataset = replace(listing.dataset, clips=[clip for _, clip, _ in made])
    check_dataset(dataset, made, problems, ignore)
    return Survey(dataset, problems)


def _clip(take: Take, video: VideoFacts) -> Clip:
    start, joints, camera = take.label(video)
    times = video.times[start : start + len(joints)]
    if not len(times):
        raise InputError(f"{take.where}: its labels begin at frame {start}, but {take.video} has {len(video.times)}")
    names = take.split, take.subject, take.action, take.camera
    return Clip(take.video, start, times, joints[: len(times)].float(), camera, *names, take.fps)


def read_dataset(
    root: Path,
    filters: Filters | None = None,
    layout: str = "folder",
    cache: Cache | None = None,
    ignore: Collection[str] = (),
) -> Dataset:
    """Every selected clip, or an `InputError` that lists what is wrong."""
    dataset, problems = survey(layout, root, filters or {}, cache, ignore, thorough=False)
    problems.require_none()
    for warning in problems.warnings[:10] if rank() == 0 else ():
        print(f"warning: {warning}", file=sys.stderr)
    return dataset


def load_dataset(data: FolderData | SyntheticData, cache: Cache) -> Dataset:
    """With validation clips, cut from the training clips if the dataset has none."""
    filters = {"subject": data.subjects, "action": data.actions, "camera": data.cameras}
    if isinstance(data, FolderData):
        dataset = read_dataset(data.root, filters, data.name, cache, data.ignore)
    else:
        dataset = read_dataset(on_first_rank(lambda: _synthetic_folder(data, cache)), filters, cache=cache)
    if dataset.split("val"):
        return dataset
    return replace(dataset, clips=[part for clip in dataset.clips for part in _hold_out(clip, dataset.skeleton.root)])


def load_training_data(
    data: FolderData | SyntheticData, test_data: FolderData | SyntheticData | None, cache: Cache
) -> Dataset:
    """With `test_data`, its test clips replace those of `data`, and only the joints that both have are kept."""
    dataset = load_dataset(data, cache)
    if test_data is not None:
        other, root = load_dataset(test_data, cache), dataset.skeleton.names[dataset.skeleton.root]
        if other.skeleton.names[other.skeleton.root] != root or not other.split("test"):
            raise InputError(f"test_data needs test clips, and the root joint of data, '{root}'")
        skeleton = dataset.skeleton.restricted(set(dataset.skeleton.names) & set(other.skeleton.names))
        dataset, other = dataset.with_skeleton(skeleton), other.with_skeleton(skeleton)
        clips = [*dataset.split("train"), *dataset.split("val"), *_turned_up(other, dataset.up).split("test")]
        dataset = replace(dataset, clips=clips, metric=dataset.metric and other.metric, pck_joints=other.pck_joints)
    if not dataset.split("train") or not (dataset.split("test") or dataset.split("val")):
        advice = "train with experiment=humaneva2" if data.name == "humaneva2" else "check the splits and the filters"
        raise InputError(f"the data needs train clips, and test or val clips; {advice}")
    return dataset


def _turned_up(dataset: Dataset, up: str) -> Dataset:
    """The same clips in a world whose up axis is another."""
    turn = up_to_y(up).T @ up_to_y(dataset.up)
    clips = [
        replace(c, camera=replace(c.camera, rotation=c.camera.rotation @ torch.from_numpy(turn).T))
        for c in dataset.clips
    ]
    return replace(dataset, clips=clips, up=up)


def _synthetic_folder(data: SyntheticData, cache: Cache) -> Path:
    settings = data.model_dump(exclude={"name", *Data.model_fields})
    root = cache.root / "synthetic" / fingerprint(settings)
    with cache.lock("synthetic", root.name):
        if not (root / "clips.csv").exists():
            rmtree(root, ignore_errors=True)
            with written_whole(root) as partial:
                write_synthetic(partial, **settings)
    return root


def _hold_out(clip: Clip, root: int) -> list[Clip]:
    """Cut validation from the end of a training clip's labelled frames."""
    usable = clip.in_view(root).nonzero()[:, 0]
    count = int(VALIDATION_SHARE * len(usable))
    if clip.split != "train" or not count:
        return [clip]
    cut = int(usable[-count])
    return [clip.part(0, cut), replace(clip.part(cut, len(clip)), split="val")]
