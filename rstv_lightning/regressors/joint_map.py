"""From a ready model's 28 joints to a lab's own."""

from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.features.extractor import Extractor
from rstv_lightning.ready.skeleton import SKELETON
from rstv_lightning.regressors.filter import PoseFilter
from rstv_lightning.spec import ModelSpec

READY_JOINTS = len(SKELETON.names)


class JointMap(nn.Module):
    """Poses are in mm at the mean body's size, in the axes of a camera that looks at the person.

    Each joint is a weighted sum of the ready ones, which holds for any view in any room. A kernel regression adds what
    that leaves, and fades away for poses unlike its `centres`.
    """

    def __init__(self, joints: int, centres: int) -> None:
        super().__init__()
        self.mix = nn.Buffer(torch.zeros(joints, READY_JOINTS))
        self.root_mix = nn.Buffer(torch.zeros(READY_JOINTS))  # the same for the way from the pelvis to the root
        self.centres = nn.Buffer(torch.zeros(centres, READY_JOINTS, 3))
        self.width = nn.Buffer(torch.ones(()))  # mm
        self.corrections = nn.Buffer(torch.zeros(centres, 3 * joints))

        self.nearest = nn.Buffer(torch.zeros(joints, dtype=torch.long))  # the ready joint whose confidence each takes
        self.rigid = nn.Buffer(torch.zeros(joints - 1, dtype=torch.bool))  # the bones that keep their length
        self.usual_size = nn.Buffer(torch.ones(()))  # of the lab's people, over the mean body's
        self.floor_gain = nn.Buffer(torch.ones(()))  # their true size, over what the floor tells; 0 if it misleads

    def forward(self, poses: Float[Tensor, "N 28 3"]) -> tuple[Float[Tensor, "N 3"], Float[Tensor, "N J 3"]]:
        """The root from the pelvis, and the joints from the root."""
        corrections = likeness(poses, self.centres, self.width) @ self.corrections
        return self.root_mix @ poses, self.mix @ poses + corrections.unflatten(1, (-1, 3))

    def size(self, floor_size: float | None) -> float:
        """Of someone whose height is not given, over the mean body's."""
        return floor_size * float(self.floor_gain) if floor_size and self.floor_gain else float(self.usual_size)


def likeness(
    poses: Float[Tensor, "N 28 3"], centres: Float[Tensor, "C 28 3"], width: Tensor | float
) -> Float[Tensor, "N C"]:
    """A Gaussian of the root mean square of the joints' distances."""
    a, b = poses.flatten(1) / width, centres.flatten(1) / width
    squares = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T
    return (-squares / (2 * READY_JOINTS)).exp()


class MappedFilter(PoseFilter):
    """The regressor of a fine-tuned ready model."""

    def __init__(self, large_rate: float, joints: int, centres: int) -> None:
        super().__init__(large_rate)
        self.joint_map = JointMap(joints, centres)

    @classmethod
    def build(cls, spec: ModelSpec, features: Extractor) -> Self:
        return cls(spec.features.arguments()["large_rate"], len(spec.joints), **spec.regressor.arguments())
