"""From the `data` settings to checked clips."""

import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch

from rstv_lightning.config import Data, FolderData, TrainConfig
from rstv_lightning.datasets.checks.clips import check_clip, check_dataset, check_frames
from rstv_lightning.datasets.checks.exchanges import check_exchanges
from rstv_lightning.datasets.checks.leaks import check_leaks
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.scans import VideoFacts, scan_video
from rstv_lightning.datasets.splits.hold_out import as_configured
from rstv_lightning.datasets.takes import Filters, Listing, Problems, Take, plain
from rstv_lightning.errors import InputError
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.units import up_to_y
from rstv_lightning.registry import DATASETS, resolve
from rstv_lightning.runtime.parallel import one_torch_thread
from rstv_lightning.runtime.ranks import on_first_rank, rank, shared_map

Check = Callable[[Dataset, Problems, Collection[str]], None]  # which is told the checks to pass over


class Survey(NamedTuple):
    dataset: Dataset  # with every clip that could be read, sound or not
    problems: Problems


def survey(
    layout: str,
    root: Path,
    filters: Filters,
    cache: Cache | None,
    ignore: Collection[str] = (),
    thorough: bool = True,
    settings: Mapping[str, Any] | None = None,
) -> Survey:
    """Read and check a dataset. `settings` are the reader's own.

    Unless `thorough`, faults in its small files are raised before videos are decoded, and the checks that stop only a
    new training run are left to the caller.
    """
    listing, problems = _listing(layout, root, filters, settings or {})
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
    facts = dict(zip(videos, shared_map(scan, videos, "Checking videos", fork=True), strict=True))
    made = []
    with one_torch_thread():  # for many small operations, which more threads only slow
        for take in takes:
            with problems.noted():
                if isinstance(video := facts[take.video, take.fps], InputError):
                    raise video
                made.append((take, clip := _clip(take, video), video))
                check_clip(take, clip, video, listing.dataset.skeleton, problems, ignore)
        dataset = replace(listing.dataset, clips=[clip for _, clip, _ in made])
        distinct = check_frames(made, problems)
        check_dataset(dataset, problems, ignore)
        if thorough:
            check_exchanges(dataset, problems, ignore)
            check_leaks(replace(dataset, clips=distinct), problems, ignore)
    return Survey(dataset, problems)


def _listing(layout: str, root: Path, filters: Filters, settings: Mapping[str, Any]) -> tuple[Listing, Problems]:
    part = DATASETS[layout]
    if not root.is_dir():
        raise InputError(f"data.root: {root} is not a folder; name the one that holds the dataset")
    problems = Problems(lenient=part.published)
    with problems.noted():
        return resolve(part.reader)(root, filters, problems, **settings), problems
    raise InputError("\n".join(problems.errors))


def _clip(take: Take, video: VideoFacts) -> Clip:
    start, joints, camera = take.label(video)
    times = video.times[start : start + len(joints)]
    if not len(times):
        raise InputError(f"{take.where}: its labels begin at frame {start}, but {take.video} has {len(video.times)}")
    names = take.split, take.subject, take.action, take.camera
    source = take.source and os.path.realpath(take.source)
    labels = source, take.offset, take.model_labelled
    return Clip(take.video, start, times, joints[: len(times)].float(), camera, *names, take.fps, *labels)


def read_dataset(
    root: Path,
    filters: Filters | None = None,
    layout: str = "folder",
    cache: Cache | None = None,
    ignore: Collection[str] = (),
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Dataset:
    """Every selected clip, or an `InputError` that lists what is wrong."""
    dataset, problems = survey(layout, root, filters or {}, cache, ignore, thorough=False, settings=settings)
    return _passed(dataset, problems, quiet)


def _passed(dataset: Dataset, problems: Problems, quiet: bool = False) -> Dataset:
    """With the warnings added to its own, unless there are errors."""
    problems.require_none()
    for warning in problems.warnings[:10] if rank() == 0 and not quiet else ():
        print(f"warning: {warning}", file=sys.stderr)
    return replace(dataset, warnings=(*dataset.warnings, *problems.warnings))


def load_dataset(data: Data, cache: Cache, quiet: bool = False) -> Dataset:
    """With the splits that it lists. What would stop a new training run is a warning here."""
    return _load(data, cache, [check_exchanges, check_leaks], strict=False, quiet=quiet)


def _load(data: Data, cache: Cache, checks: Sequence[Check], strict: bool, quiet: bool = False) -> Dataset:
    root, settings = _place(data, cache)
    dataset = read_dataset(root, data.by_column(), data.name, cache, _ignored(data), settings, quiet)
    problems = Problems(lenient=not strict)
    for check in checks if _is_users_own(data) else ():
        check(dataset, problems, _ignored(data))
    return _passed(dataset, problems, quiet)


def _ignored(data: Data) -> Sequence[str]:
    return data.ignore if isinstance(data, FolderData) else ()


def _is_users_own(data: Data) -> bool:
    """Generated labels are exact, and a benchmark's labels and splits are what they are."""
    return not (DATASETS[data.name].generator or DATASETS[data.name].published)


def list_subjects(data: Data, cache: Cache) -> list[str]:
    """Without decoding any video. An unnamed one is the empty string."""
    root, settings = _place(data, cache)
    listing, problems = _listing(data.name, root, data.by_column(), settings)
    problems.require_none()
    return list({plain(take.subject): take.subject for take in listing.takes}.values())


def _place(data: Data, cache: Cache) -> tuple[Path, dict[str, Any]]:
    """The dataset's folder, and its reader's own settings."""
    if generator := DATASETS[data.name].generator:
        return on_first_rank(lambda: resolve(generator)(data, cache)), {}
    return cast(FolderData, data).root, data.model_dump(exclude=set(FolderData.model_fields))


def with_splits_of(run: TrainConfig, dataset: Dataset) -> Dataset:
    return as_configured(dataset, run.validation, run.window, run.frame_rate, run.leave_out)


def load_training_data(
    config: TrainConfig, cache: Cache, strict: bool = False, checks: Sequence[Check] = ()
) -> Dataset:
    """With `test_data`, its test clips replace those of `data`, and only the joints that both have are kept.

    Exchanged sides, leaks between the final splits and what further `checks` find are errors if `strict`, and else
    warnings: a run that has begun must be able to finish.
    """
    checks = [check_exchanges, *checks]
    dataset = with_splits_of(config, _load(config.data, cache, checks, strict))
    if config.test_data is not None:
        other = _load(config.test_data, cache, checks, strict)
        root = dataset.skeleton.names[dataset.skeleton.root]
        if other.skeleton.names[other.skeleton.root] != root or not other.split("test"):
            raise InputError(f"test_data needs test clips, and the root joint of data, '{root}'")
        skeleton = dataset.skeleton.restricted(set(dataset.skeleton.names) & set(other.skeleton.names))
        dataset = dataset.with_skeleton(skeleton)
        other = other.with_skeleton(skeleton)
        clips = [*dataset.split("train"), *dataset.split("val"), *_turned_up(other, dataset.up).split("test")]
        dataset = replace(dataset, clips=clips, metric=dataset.metric and other.metric, pck_joints=other.pck_joints)
        dataset = replace(dataset, warnings=dataset.warnings + other.warnings)
    if not dataset.split("train") or not (dataset.split("test") or dataset.split("val")):
        advice = dataset.training_advice
        raise InputError(f"the data needs train clips, and test or val clips; {advice}")
    problems = Problems(lenient=not strict)
    sources = [data for data in (config.data, config.test_data) if data]
    if any(map(_is_users_own, sources)):
        check_leaks(dataset, problems, [name for data in sources for name in _ignored(data)])
    return _passed(dataset, problems)


def _turned_up(dataset: Dataset, up: str) -> Dataset:
    """The same clips in a world whose up axis is another."""
    turn = up_to_y(up).T @ up_to_y(dataset.up)
    clips = [
        replace(c, camera=replace(c.camera, rotation=c.camera.rotation @ torch.from_numpy(turn).T))
        for c in dataset.clips
    ]
    return replace(dataset, clips=clips, up=up)
