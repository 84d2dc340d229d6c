"""Whether a dataset is of people, as the ready networks know them."""

import math
from itertools import islice
from statistics import mean

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.tracking.finding.confirmation import Confirmation

SAMPLED_CLIPS = 16
SAMPLED_FRAMES = 100  # from the start of each
SAMPLING_STRIDE = 20
MOSTLY = 0.75  # of those frames
WHOLE_BODY = 800.0  # mm: the least side of the box around a person's skeleton


def mean_pose(dataset: Dataset) -> Float[Tensor, "J 3"]:
    """Of the training clips, in mm from the root."""
    poses = (dataset.skeleton.relative(clip.joints) for clip in dataset.split("train"))
    total, count = torch.stack([torch.stack([own.nansum(0), own.isfinite().sum(0)]) for own in poses]).double().sum(0)
    return (total / count).float()


@torch.inference_mode()
def share_of_people(dataset: Dataset, boxes: LabelBoxes) -> float:
    """Of a sample of the training frames, those whose subject the small network takes for a person."""
    confirmation = Confirmation(dataset.skeleton, mean_pose(dataset), boxes.span)
    clips = dataset.split("train")
    verdicts = []
    for clip in clips[:: math.ceil(len(clips) / SAMPLED_CLIPS)]:
        rows = clip.in_view(dataset.skeleton.root).nonzero()[:SAMPLED_FRAMES, 0][::SAMPLING_STRIDE].tolist()
        true = boxes.of(clip).tolist()
        frames = enumerate(islice(clip.frames(), rows[-1] + 1))
        verdicts += [confirmation.is_person(frame, true[row]) for row, frame in frames if row in rows]
    return mean(verdicts)


def suits_ready_model(dataset: Dataset) -> bool:
    if not (dataset.metric and dataset.split("train")):
        return False
    boxes = LabelBoxes.fit(dataset.skeleton, dataset.split("train"))
    return boxes.span > WHOLE_BODY and share_of_people(dataset, boxes) >= MOSTLY
