"""From the `data` settings to checked clips."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from shutil import rmtree

import torch

from rstv_lightning.cache import Cache, Chunk, fingerprint
from rstv_lightning.config import Filters, FolderData, SyntheticData
from rstv_lightning.datasets.clip import Clip, Dataset, VideoFacts, scan_video
from rstv_lightning.datasets.folder import read_folder
from rstv_lightning.datasets.synthetic import write_synthetic
from rstv_lightning.io.files import written_whole
from rstv_lightning.parallel import parallel_map

VALIDATION_SHARE = 0.1


def load_dataset(data: FolderData | SyntheticData, cache: Cache) -> Dataset:
    def scan(videos: Sequence[Path]) -> list[VideoFacts]:
        return parallel_map(lambda video: _cached_scan(video, cache), videos, "Checking videos")

    root = data.root if isinstance(data, FolderData) else _synthetic_folder(data, cache)
    dataset = read_folder(root, {"subject": data.subjects, "action": data.actions, "camera": data.cameras}, scan)
    if dataset.split("val"):
        return dataset
    return replace(dataset, clips=[part for clip in dataset.clips for part in _hold_out(clip, dataset.skeleton.root)])


def _synthetic_folder(data: SyntheticData, cache: Cache) -> Path:
    settings = data.model_dump(exclude={"name", *Filters.model_fields})
    root = cache.root / "synthetic" / fingerprint(settings)
    with cache.lock(root):
        if not (root / "clips.csv").exists():
            rmtree(root, ignore_errors=True)
            with written_whole(root) as partial:
                write_synthetic(partial, **settings)
    return root


def _cached_scan(video: Path, cache: Cache) -> VideoFacts:
    def build() -> Iterator[Chunk]:
        size, times = scan_video(video)
        yield {"size": torch.tensor(size), "times": times}

    entry = cache.entry("videos", fingerprint(video), build)
    width, height = entry.read("size").tolist()
    return VideoFacts((width, height), entry.read("times"))


def _hold_out(clip: Clip, root: int) -> list[Clip]:
    """Cut validation from the end of a training clip's labelled frames."""
    usable = clip.in_view(root).nonzero()[:, 0]
    count = int(VALIDATION_SHARE * len(usable))
    if clip.split != "train" or not count:
        return [clip]
    cut = int(usable[-count])
    return [clip.part(0, cut), replace(clip.part(cut, len(clip)), split="val")]
