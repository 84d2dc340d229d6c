"""From a fine-tuned ready model's keypoints to a lab's own skeleton."""

from collections.abc import Sequence
from copy import deepcopy

import torch

from rstv_lightning.geometry.bones import with_bone_lengths
from rstv_lightning.geometry.camera import Camera, virtual_camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.inference.ready_assembly import Body, ReadyAssembly
from rstv_lightning.regressors.joint_map import JointMap
from rstv_lightning.spec import ModelSpec


class MappedAssembly(ReadyAssembly):
    def __init__(
        self, joint_map: JointMap, spec: ModelSpec, camera: Camera, up: Sequence[float] | None, size: float | None
    ) -> None:
        super().__init__(spec, camera, up, size)
        self.joint_map = joint_map if joint_map.mix.is_cpu else deepcopy(joint_map).cpu()
        if not self.joint_map.floor_gain:
            self.floor = None
        elif self.floor:
            self.floor.usual = float(self.joint_map.usual_size / self.joint_map.floor_gain)
        self.skeleton = Skeleton(dict(spec.joints), spec.mirror)
        self.frames = 0
        self.own_length_sums = torch.zeros(len(self.skeleton.bones))

    @property
    def scale(self) -> float:
        return self.size if self.size_is_given else self.joint_map.size(self.floor_size)

    def in_own_joints(self, bodies: list[Body]) -> list[Body]:
        mapped = list(map(self._mapped, bodies))
        if not self.joint_map.rigid.any():
            return mapped
        for body in mapped:
            self.frames += int(body.tracked.sum())
            self.own_length_sums = self.own_length_sums + self.skeleton.bone_lengths(body.joints[body.tracked]).sum(0)
        for body in mapped:
            joints = body.joints[body.tracked]
            lengths = (self.own_length_sums / self.frames).where(
                self.joint_map.rigid, self.skeleton.bone_lengths(joints)
            )
            body.joints[body.tracked] = with_bone_lengths(joints, lengths, torch.ones(joints.shape[:2]), self.skeleton)
        return mapped

    def _mapped(self, body: Body) -> Body:
        axes = virtual_camera(body.root)
        offset, joints = self.joint_map(body.joints @ axes)
        return body._replace(
            root=body.root + (offset[:, None] @ axes.mT)[:, 0],
            joints=joints @ axes.mT,
            errors=body.errors[:, self.joint_map.nearest],
            confidence=body.confidence[:, self.joint_map.nearest],
        )
