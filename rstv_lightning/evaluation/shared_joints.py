"""Scoring a model on a dataset with another skeleton, over the joints that they share."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.joint_names import match_joints, sided
from rstv_lightning.geometry.skeleton import Skeleton

ADVICE = "pair them with an override such as 'joints={MODEL_JOINT: DATA_JOINT}'"


def on_skeleton(dataset: Dataset, skeleton: Skeleton, given: Mapping[str, str | None] | None = None) -> Dataset:
    """The same clips with a model's joints, of which those that the data lacks are unlabelled."""
    names = dataset.skeleton.names
    matches = match_joints(skeleton.names, names, given)
    sources = {name: [names.index(other)] for name, other in matches.items()}
    root = skeleton.names[skeleton.root]
    if not matches.keys() - {root}:
        ours = ", ".join(skeleton.names)
        raise InputError(f"the model's joints ({ours}) are not among the data's ({', '.join(names)}); {ADVICE}")
    if root not in matches:
        hips = sided(names, "hip")
        if not hips or not match_joints([root], ["pelvis"]):
            raise InputError(f"the data has no joint for the model's root '{root}'; {ADVICE}")
        sources[root] = list(hips)
        matches = {root: " and ".join(names[hip] for hip in hips)} | matches

    def picked(joints: Float[Tensor, "N theirs 3"]) -> Float[Tensor, "N ours 3"]:
        return torch.stack([joints[:, sources.get(name, [])].mean(1) for name in skeleton.names], dim=1)

    clips = [replace(clip, joints=picked(clip.joints)) for clip in dataset.clips]
    return replace(dataset, skeleton=skeleton, clips=clips, own_names=matches)


def matches_text(dataset: Dataset, original: Skeleton) -> str:
    matches = dataset.own_names or {}
    pairs = [name if name == other else f"{name} = {other}" for name, other in matches.items()]
    lines = [f"Scored on {len(pairs)} of the model's {len(dataset.skeleton.names)} joints: {', '.join(pairs)}."]
    if unmatched := [name for name in original.names if name not in matches.values()]:
        lines.append(f"The data's {', '.join(unmatched)} are not scored; to include them, {ADVICE}.")
    return "\n".join(lines)
