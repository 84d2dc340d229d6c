"""The protocol: labels give the score and one seeded rough box for each clip, and nothing else."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torchvision.ops import box_convert, clip_boxes_to_image

from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.estimator import PoseEstimator
from rstv_lightning.evaluation.scores import PoseScores, number, tracker_scores
from rstv_lightning.parallel import parallel_map
from rstv_lightning.seeds import generator_for

PADDING = 0.07  # around the joints, as a share of their longer extent
ROUGHNESS = 0.07  # how far each edge may then be off, in the same unit


def rough_box(clip: Clip, row: int, seed: int) -> list[int]:
    """The box that someone might drag around the person: left, top, width and height in whole pixels."""
    pixels = clip.camera.project(clip.joints[row])
    pixels = pixels[pixels.isfinite().all(1)]
    low, high = pixels.amin(0), pixels.amax(0)
    noise = 2 * torch.rand(4, generator=generator_for(seed, clip.video.name, clip.subject, clip.start)) - 1
    outwards = torch.tensor([-1, -1, 1, 1]) * (2 + (high - low).max() * (PADDING + ROUGHNESS * noise))
    corners = clip_boxes_to_image(torch.cat([low, high]) + outwards, clip.camera.size[::-1])
    return box_convert(corners.round(), "xyxy", "xywh").int().tolist()


@dataclass(frozen=True)
class _Outcome:
    predicted: Float[Tensor, "N J 3"]  # the mean training pose where the person was lost
    truth: Float[Tensor, "N J 3"]
    tracked: Bool[Tensor, " labelled"]
    boxes: Float[Tensor, "2 in_view 3"]  # tracked and true
    record: dict[str, Any]


def evaluate_clips(
    model: PoseEstimator, dataset: Dataset, split: str, seed: int, label_boxes: bool = False, out: Path | None = None
) -> dict[str, Any]:
    """The content of `metrics.json`. Each clip's predictions go into `out`, if it is given."""
    clips, skeleton, mean_pose = dataset.split(split), model.skeleton, model.mean_pose.cpu()
    boxes = LabelBoxes(skeleton, model.spec.bone_lengths, model.spec.span)
    label_boxes = label_boxes or model.tracker is None

    def run(index: int) -> _Outcome:
        clip = clips[index]
        in_view, true = clip.in_view(skeleton.root), boxes.of(clip)
        first = int(in_view.nonzero()[0])
        start, given = rough_box(clip, first, seed), iter(true[first:])
        locate = (lambda frame: next(given)) if label_boxes else model.follow(start)
        prediction = model.predict_frames(clip.part(first, len(clip)).frames(), locate, clip.camera, dataset.up)
        record: dict[str, Any] = {"video": str(clip.video), "start": clip.start + first}
        record["box"] = None if label_boxes else start
        if out:
            record["predictions"] = f"{out.name}/{index:03d}-{clip.video.stem}.npz"
            prediction.save(out.parent / record["predictions"])
        joints, rectangles = (
            torch.cat([torch.full((first, *rows.shape[1:]), torch.nan), torch.from_numpy(rows)])
            for rows in (prediction.joints, prediction.boxes)
        )
        found, truth = box_convert(rectangles, "xywh", "cxcywh")[:, :3], skeleton.relative(clip.joints)
        tracked, labelled = found[:, 0].isfinite(), truth[:, skeleton.root, 0].isfinite()
        predicted = joints.where(tracked[:, None, None], mean_pose)
        return _Outcome(predicted, truth, tracked[labelled], torch.stack([found, true])[:, in_view], record)

    outcomes = parallel_map(run, range(len(clips)), f"Scoring {split} clips")
    by_action: dict[str, list[_Outcome]] = {}
    for clip, outcome in zip(clips, outcomes, strict=True):
        by_action.setdefault(clip.action or "unnamed", []).append(outcome)
    figures, per_joint = _figures(outcomes)
    return figures | {
        "mean_pose_mpjpe": number(torch.cat([(mean_pose - o.truth).norm(dim=-1) for o in outcomes]).nanmean()),
        "tracker": tracker_scores(*torch.cat([outcome.boxes for outcome in outcomes], dim=1)),
        "per_action": {action: _figures(own)[0] for action, own in sorted(by_action.items())},
        "per_joint": dict(zip(skeleton.names, map(number, per_joint), strict=True)),
        "protocol": {
            "split": split,
            "boxes": "labels" if label_boxes else "tracked",
            "seed": seed,
            "window": model.spec.window,
            "frame_rate": model.spec.frame_rate,
            "clips": [outcome.record for outcome in outcomes],
        },
    }


def _figures(outcomes: list[_Outcome]) -> tuple[dict[str, Any], Float[Tensor, " J"]]:
    scores = PoseScores(outcomes[0].truth.shape[1])
    for outcome in outcomes:
        scores.update(outcome.predicted, outcome.truth)
    tracked = torch.cat([outcome.tracked for outcome in outcomes])
    figures = {name: number(value) for name, value in scores.compute().items()}
    return figures | {"frames": len(tracked), "coverage": number(tracked.double().mean())}, scores.per_joint()
