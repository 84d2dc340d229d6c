"""What a ready model says of labelled clips, before any mapping onto their skeleton."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from jaxtyping import Bool
from torch import Tensor

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.evaluation.protocol import rough_box
from rstv_lightning.inference.ready_assembly import Body, ReadyAssembly
from rstv_lightning.inference.ready_estimator import ReadyEstimator
from rstv_lightning.inference.records import Posed
from rstv_lightning.io.cache.entries import Cache, Chunk
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.io.units import axis_vector
from rstv_lightning.runtime.ranks import shared_map
from rstv_lightning.tracking.identity.person import Person

ON_TARGET = 0.25  # spans between the labels' middle and the keypoints', beyond which the model is on something else
SHORTEST_PART = 2.0  # seconds


@dataclass(frozen=True)
class Answer:
    clip: Clip
    record: Posed
    body: Body  # the whole clip's, at the mean size
    floor_size: float | None  # what the floor tells of the size
    usable: Bool[Tensor, " N"]  # where it is on the labelled person, and their root is labelled
    true_size: float  # at which its body is as far away as the labelled one


def answers(model: ReadyEstimator, clips: list[Clip], up: str, seed: int, cache: Cache, title: str) -> list[Answer]:
    """Each clip is tracked as in evaluation. Those in which the model never finds the person are left out."""
    root = model.skeleton.root
    networks = {name: network.weights for name, network in model.features.networks.items()}
    observer = fingerprint(code_of(model), networks, model.spec.features.model_dump(), model.device.type)

    def answer(clip: Clip) -> Answer | None:
        first = int(clip.in_view(root).nonzero()[0])
        box = rough_box(clip, first, seed)
        clip = clip.part(first, len(clip))

        def build() -> Iterator[Chunk]:
            record = Posed.joined(model.pipeline().poses(model.tracks([Person(box)]).observe(clip.frames())))
            yield {"times": record.times, "boxes": record.boxes, "poses": record.poses}

        stored = cache.entry("answers", fingerprint(observer, clip.identity(), box), build).read_all()
        assembly = ReadyAssembly(model.spec, clip.camera, axis_vector(up, "up"))
        return _compared(clip, Posed(0, 0, **stored), assembly, root)

    labelled = [clip for clip in clips if clip.in_view(root).any()]
    return list(filter(None, shared_map(answer, labelled, title)))


def _compared(clip: Clip, record: Posed, assembly: ReadyAssembly, root: int) -> Answer | None:
    parts = assembly.bodies([record])
    body = Body(record, *map(torch.cat, list(zip(*parts, strict=True))[1:]))
    pixels = clip.camera.project(clip.joints)
    gap = (pixels.nanmean(1) - record.poses[..., :2].mean(1)).norm(dim=1) / record.boxes[:, 2]
    usable = (gap < ON_TARGET) & clip.in_view(root)
    if not usable.any():
        return None
    sizes = clip.camera.magnification(body.root[usable]) / clip.camera.magnification(clip.joints[usable, root])
    return Answer(clip, record, body, assembly.floor_size, usable, float(sizes.median()))


def seconds_of(clips: list[Clip]) -> float:
    return sum(clip.seconds for clip in clips)


def thinned(clips: list[Clip], seconds: float, root: int) -> list[Clip]:
    """About so many seconds in all, from as many clips as can each give a few."""
    if seconds_of(clips) <= seconds:
        return clips
    generator = torch.Generator().manual_seed(0)
    order = torch.randperm(len(clips), generator=generator)[: math.ceil(seconds / SHORTEST_PART)]
    chosen = [clips[index] for index in sorted(order.tolist())]
    share = min(1, seconds / seconds_of(chosen))
    return [_part(clip, share, root, generator) for clip in chosen]


def _part(clip: Clip, share: float, root: int, generator: torch.Generator) -> Clip:
    rows = clip.in_view(root).nonzero()[:, 0]
    if not len(rows):
        return clip
    count = math.ceil(share * len(rows))
    first = int(torch.randint(len(rows) - count + 1, (), generator=generator))
    return clip.part(int(rows[first]), int(rows[first + count - 1]) + 1)
