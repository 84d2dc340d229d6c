"""The ready model on the clips that another was scored on, so that a report can say what training gained."""

from contextlib import ExitStack
from dataclasses import astuple, replace
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.config import Protocol
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.evaluation.protocol import Evaluation, Scoring
from rstv_lightning.evaluation.scores import PoseScores, number
from rstv_lightning.evaluation.shared_joints import on_skeleton
from rstv_lightning.geometry.joint_names import sided
from rstv_lightning.inference.ready_estimator import ReadyEstimator
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.ready.skeleton import SKELETON
from rstv_lightning.ready.stored import WEIGHTS
from rstv_lightning.runtime.ranks import on_first_rank
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.tracking.finding.confirmation import looks_human
from rstv_lightning.tracking.finding.detection import AUTO, SCAN

MODEL = "ready"
KIND = "baseline"  # of its cache entries
FEWEST_CLIPS = 8  # that a sample is spread over, however long each is


def ready_baseline(scoring: Scoring, evaluation: Evaluation, cache: Cache, most_frames: int) -> dict[str, Any] | None:
    """Both models' figures on the same frames and joints, from the ready model's root. None unless it is of people.

    Of a split with more than `most_frames`, both are scored on a fixed sample.
    """
    dataset = scoring.dataset
    if not most_frames or not evaluation.metrics["frames"] or not _is_human(scoring):
        return None
    protocol = evaluation.metrics["protocol"]
    clips = dataset.split(protocol["split"])
    outcomes = evaluation.outcomes
    rows = _sample([outcome.errors().isfinite() for outcome in outcomes], most_frames)
    shared = on_skeleton(replace(dataset, clips=[clips[index].part(0, end) for index, end in rows.items()]), SKELETON)
    ready = _ready_poses(shared, scoring, cache, protocol["boxes"] == "labels")

    def as_ready(poses: list[Float[Tensor, "N ours 3"]]) -> list[Float[Tensor, "N ready 3"]]:
        posed = replace(
            dataset, clips=[replace(clip, joints=own) for clip, own in zip(shared.clips, poses, strict=True)]
        )
        return [SKELETON.relative(clip.joints) for clip in on_skeleton(posed, SKELETON).clips]

    truth = as_ready([outcomes[index].truth[:end] for index, end in rows.items()])
    own = as_ready([outcomes[index].predicted[:end] for index, end in rows.items()])
    labelled = torch.cat(truth)[..., 0].isfinite()
    return {
        "name": MODEL,
        "joints": [name for name, has in zip(SKELETON.names, labelled.any(0), strict=True) if has],
        "clips": len(rows),
        "frames": int(labelled.any(1).sum()),
        "ready": _figures(ready, truth),
        "model": _figures(own, truth),
    }


def _is_human(scoring: Scoring) -> bool:
    """With hips, between which the ready model's root lies, and in mm."""
    model = scoring.model
    names = list(scoring.dataset.own_names or model.skeleton.names)
    human = model.is_of_people or looks_human(model.skeleton, model.mean_pose.cpu(), model.spec.height)
    return bool(human and scoring.dataset.metric and sided(names, "hip"))


def _sample(scored: list[Bool[Tensor, " N"]], most_frames: int) -> dict[int, int]:
    """Clips by index, and the row that each ends at. Neither the model nor the seed enters the choice."""
    spans = {index: own.nonzero()[[0, -1], 0].tolist() for index, own in enumerate(scored) if own.any()}
    if sum(last + 1 - first for first, last in spans.values()) <= most_frames:
        return {index: len(scored[index]) for index in spans}
    longest = max(1, most_frames // min(FEWEST_CLIPS, len(spans)))
    ends = {}
    left = most_frames
    for index in torch.randperm(len(scored), generator=generator_for(0, KIND)).tolist():
        if index in spans:
            first, last = spans[index]
            if (count := min(last + 1 - first, longest)) <= left:
                ends[index] = first + count
                left -= count
    return dict(sorted(ends.items()))


def _ready_poses(dataset: Dataset, like: Scoring, cache: Cache, label_boxes: bool) -> list[Float[Tensor, "N J 3"]]:
    """For each clip, from the cache or else into it. Jobs that ask for the same clips wait for the first."""
    detector = AUTO if like.protocol.detector == SCAN else like.protocol.detector  # it has no shift CNNs
    protocol = Protocol(seed=like.protocol.seed, detector=detector, trim=0)
    device = like.model.device_name
    kind = device and device.partition(":")[0]
    settings = code_of(Scoring, ReadyEstimator), WEIGHTS, protocol.model_dump(), label_boxes, dataset.up, kind
    keys = on_first_rank(lambda: [fingerprint(settings, _identity(clip)) for clip in dataset.clips])
    with ExitStack() as held:

        def find_missing() -> list[int]:
            held.enter_context(cache.lock(KIND, fingerprint(keys)))
            return [index for index, key in enumerate(keys) if not cache.find(KIND, key)]

        made = {}
        if missing := on_first_rank(find_missing):
            unknown = replace(dataset, clips=[replace(dataset.clips[index], split=KIND) for index in missing])
            scoring = Scoring(ReadyEstimator.load(MODEL, device), unknown, protocol, label_boxes=label_boxes)
            for index, outcome in zip(missing, scoring.evaluate(KIND).outcomes, strict=True):
                made[keys[index]] = outcome.predicted

        def stored(key: str) -> Tensor:
            return cache.entry(KIND, key, lambda: [{"poses": made[key]}]).read("poses")

        return on_first_rank(lambda: list(map(stored, keys)))


def _identity(clip: Clip) -> Any:
    """The labels and the subject count, since they give the rough box."""
    return clip.identity(), clip.joints, clip.subject, astuple(clip.camera)


def _figures(poses: list[Float[Tensor, "N J 3"]], truth: list[Float[Tensor, "N J 3"]]) -> dict[str, float | None]:
    scores = PoseScores(len(SKELETON.names))
    for predicted, true in zip(poses, truth, strict=True):
        scores.update(predicted, true)
    return {name: number(value) for name, value in scores.compute().items()}
