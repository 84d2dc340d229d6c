"""A skeleton is data: joint names, their parents and the left-right pairs."""

from collections.abc import Collection, Mapping, Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.errors import MAX_JOINTS, InputError
from rstv_lightning.runtime.transfer import sent


class Skeleton:
    """A tree of joints, given as name: parent, with `None` as the root's parent."""

    def __init__(self, joints: Mapping[str, str | None], mirror: Sequence[Sequence[str]] = ()) -> None:
        _check_tree(joints)
        self.joints = dict(joints)
        self.mirror = [(left, right) for left, right in mirror]
        self.names = list(joints)
        index = self.names.index
        self.root = list(joints.values()).index(None)
        self.bones = [(index(parent), index(name)) for name, parent in joints.items() if parent is not None]
        opposite = _opposites(joints, self.mirror)
        self.opposite = [index(opposite[name]) for name in joints]

    def bone_lengths(self, joints: Float[Tensor, "*N J 3"]) -> Float[Tensor, "*N bones"]:
        """Lengths in the joints' unit; NaN where an end is missing."""
        parents, children = zip(*self.bones, strict=True)
        return (picked(joints, children) - picked(joints, parents)).norm(dim=-1)

    def relative(self, joints: Float[Tensor, "*N J 3"]) -> Float[Tensor, "*N J 3"]:
        """The joints, measured from the root."""
        return joints - joints[..., self.root, None, :]

    def restricted(self, names: Collection[str]) -> "Skeleton":
        """Only these joints, which include the root. Each hangs from its nearest ancestor among them."""

        def ancestor(name: str) -> str | None:
            parent = self.joints[name]
            return parent if parent is None or parent in names else ancestor(parent)

        pairs = [pair for pair in self.mirror if set(pair) <= set(names)]
        return Skeleton({name: ancestor(name) for name in self.names if name in names}, pairs)

    def mirrored(self, joints: Float[Tensor, "*N J D"]) -> Float[Tensor, "*N J D"]:
        """The pose that a left-right flipped picture shows: x negated, and each pair exchanged."""
        swapped = picked(joints, self.opposite)
        return torch.cat([-swapped[..., :1], swapped[..., 1:]], dim=-1)


def picked(joints: Float[Tensor, "*N J D"], indices: Sequence[int]) -> Float[Tensor, "*N indices D"]:
    """Indexing by a list would make a GPU wait for the copy."""
    return joints.index_select(-2, sent(torch.tensor(indices), joints.device))


def _check_tree(joints: Mapping[str, str | None]) -> None:
    if len(joints) > MAX_JOINTS:
        raise InputError(f"skeleton.joints has {len(joints)} joints; the limit is {MAX_JOINTS}")
    roots = [name for name, parent in joints.items() if parent is None]
    if len(roots) != 1 or len(joints) < 2:
        raise InputError(
            f"skeleton.joints needs two or more joints, exactly one with parent null; the roots are {roots}"
        )
    for name, parent in joints.items():
        if parent is not None and parent not in joints:
            raise InputError(f"skeleton.joints: the parent of '{name}', '{parent}', is not one of the joints")
    for name in joints:
        ancestor: str | None = name
        for _ in joints:
            ancestor = ancestor and joints[ancestor]
        if ancestor is not None:
            raise InputError(f"skeleton.joints: the parents of '{name}' form a loop that never reaches the root")


def _opposites(joints: Mapping[str, str | None], mirror: Sequence[tuple[str, str]]) -> dict[str, str]:
    paired = [name for pair in mirror for name in pair]
    for name in paired:
        if name not in joints or paired.count(name) > 1:
            raise InputError(f"skeleton.mirror: '{name}' must be one of the joints, and be listed once")
    opposite = {name: name for name in joints} | dict(mirror) | {right: left for left, right in mirror}
    for name, parent in joints.items():
        if joints[opposite[name]] != (parent and opposite[parent]):
            raise InputError(f"skeleton.mirror: '{name}' needs a partner that hangs from the mirror of its parent")
    return opposite
