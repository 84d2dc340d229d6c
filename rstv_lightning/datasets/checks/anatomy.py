"""What a skeleton's names and mirror pairs imply, held against its labels."""

import re

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.geometry.joint_names import sided
from rstv_lightning.io.units import axis_vector

SAMPLES = 100  # frames of each clip
BENT = 0.06  # a knee's distance from the line between hip and ankle, over that line's length


def side_faults(dataset: Dataset) -> list[str]:
    """Each subject is judged alone, since a swap may lie in one session's files."""
    faults: dict[str, list[str]] = {}
    for subject in dict.fromkeys(clip.subject for clip in dataset.clips):
        joints = torch.cat([c.joints[:: 1 + len(c) // SAMPLES] for c in dataset.clips if c.subject == subject])
        for fault in _crossed_pairs(dataset, joints) or _backward_knees(dataset.skeleton.names, joints):
            faults.setdefault(fault, []).append(subject)
    return [fault + (f" (subject {', '.join(who)})" if any(who) else "") for fault, who in faults.items()]


def _crossed_pairs(dataset: Dataset, joints: Float[Tensor, "N J 3"]) -> list[str]:
    """Limbs cross now and then, but no pair is nearly always the other way round from the rest."""
    names = dataset.skeleton.names
    pairs = [sorted(pair, key=_is_right) for pair in dataset.skeleton.mirror]
    if len(pairs) < 2:
        return []
    across = normalize(
        torch.stack([joints[:, names.index(a)] - joints[:, names.index(b)] for a, b in pairs], 1), dim=-1
    )
    likeness = cosine_similarity(across, across.nansum(1, keepdim=True) - across, dim=-1)
    reversed_share = (likeness < 0).sum(0) / likeness.isfinite().sum(0).clamp_min(1)
    return [
        f"left and right look swapped: '{left}' is on the other side from the other left joints; check dataset.yaml"
        for (left, _), share in zip(pairs, reversed_share, strict=True)
        if share > 0.8
    ]


def _is_right(name: str) -> bool:
    return bool(re.search(r"right|(^|[^a-z])r($|[^a-z])", re.sub("(?<=[LR])(?=[A-Z])", "_", name).lower()))


def _backward_knees(names: list[str], joints: Float[Tensor, "N J 3"]) -> list[str]:
    fault = "left and right look swapped throughout, or the poses are mirrored: the knees bend backwards"
    return [fault] if knees_bend_backwards(names, joints, BENT) else []


def knees_bend_backwards(names: list[str], joints: Float[Tensor, "N J 3"], least_bend: float) -> bool:
    """Knees bend forwards. If the left hip says that they bend backwards, it is the right one."""
    pairs = [sided(names, part) for part in ("hip", "knee", "ankle")]
    if not all(pairs):
        return False
    hips, knees, ankles = (joints[:, list(pair or ())] for pair in pairs)
    leg = hips - ankles
    left = normalize(hips[:, :1] - hips[:, 1:], dim=-1)
    bend = (torch.linalg.cross(left.expand_as(leg), leg) * (knees - ankles)).sum(-1) / leg.square().sum(-1)
    bend = bend[bend.abs() > least_bend]
    return len(bend) >= 10 and bool((bend < 0).float().mean() >= 0.85)


def anatomy_warnings(dataset: Dataset) -> list[str]:
    """For skeletons that are named like a person's."""
    shoulders, hips = (sided(dataset.skeleton.names, part) for part in ("shoulder", "hip"))
    if not (shoulders and hips and dataset.clips):
        return []
    trunks = torch.stack(
        [
            (c.joints[:, list(shoulders)] - c.joints[:, list(hips)]).nanmean((0, 1)) @ c.camera.rotation.float()
            for c in dataset.clips
        ]
    )
    length = float(trunks.norm(dim=1).nanmedian())
    trunk = normalize(trunks, dim=1).nanmean(0)
    warnings = []
    if length < 100 or length > 1000:
        warnings.append(f"the trunk is {length:.0f} mm long; if this is a person, check the units in dataset.yaml")
    if trunk.norm() > 0.7 and trunk @ torch.tensor(axis_vector(dataset.up, "up")) < 0.5:
        axis = ("-" if trunk[trunk.abs().argmax()] < 0 else "") + "xyz"[trunk.abs().argmax()]
        warnings.append(
            f"the trunk points along {axis}, but up is {dataset.up}; check up and pose_axes in dataset.yaml"
        )
    return warnings
