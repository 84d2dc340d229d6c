"""Where the networks' joints lie in the body, and where a pose takes them. Lengths are in metres."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from rstv_lightning.ready.skeleton import OUTPUT_SKELETON
from rstv_lightning.runtime.transfer import sent
from rstv_lightning.training.pretraining.assets.people_file import Body, Mesh

# Joints that are the head of a bone, and those that are a landmark on the skin which a bone carries.
BONE_HEADS = {
    "hip": "UpLeg",
    "knee": "Leg",
    "ankle": "Foot",
    "shoulder": "Arm",
    "elbow": "ForeArm",
    "wrist": "Hand",
    "hand": "HandFinger1",
}
LANDMARKS = {"heel": "{side}Foot", "big_toe": "{side}Foot", "eye": "Head", "ear": "Head"}
HEAD_FROM_SKULL = (0.0, -0.07, -0.01)  # the joint `head`, from the head of the bone
UNDER_CROWN = (0.0, 0.0, -0.02)  # `head_top`


class Rig:
    def __init__(self, body: Body, mesh: Mesh, device: torch.device) -> None:
        joints = _joints(body, mesh)
        carriers, places = zip(*(joints[name] for name in OUTPUT_SKELETON.names), strict=True)
        self.carriers = sent(torch.tensor([body.bones.index(bone) for bone in carriers]), device)
        self.rests = sent(torch.cat([body.heads, torch.stack(places, dim=1)], dim=1), device)  # linear; heads first
        parents = body.parents.clamp_min(0)
        ancestry = torch.eye(len(parents))  # each bone's row marks it and all that it hangs from
        for bone in range(1, len(parents)):
            ancestry[bone] += ancestry[parents[bone]]
        self.parents = sent(parents, device)
        self.ancestry = sent(ancestry, device)

    def posed(
        self, rests: Float[Tensor, "N B+30 3"], turns: Float[Tensor, "N B 3 3"]
    ) -> tuple[Float[Tensor, "N B 3 4"], Float[Tensor, "N 30 3"]]:
        """Forward kinematics: the map of each bone from rest to pose, and the joints. The pelvis ends at the origin."""
        heads, joints = rests[..., None].tensor_split([len(self.parents)], dim=1)
        steps = turns[:, self.parents] @ (heads - heads[:, self.parents])
        moves = (self.ancestry @ steps[..., 0])[..., None] - turns @ heads
        joints = turns[:, self.carriers] @ joints + moves[:, self.carriers]
        pelvis = joints[:, OUTPUT_SKELETON.root, None]
        return torch.cat([turns, moves - pelvis], dim=-1), (joints - pelvis)[..., 0]


def _joints(body: Body, mesh: Mesh) -> dict[str, tuple[str, Float[Tensor, "1+K 3"]]]:
    """The bone that carries each joint, and the joint's place at rest."""
    vertices = body.vertices
    marks = dict(zip(body.landmark_names, (body.landmarks @ vertices).unbind(1), strict=True))
    skin = vertices[:, mesh.faces.unique()]
    skull = body.head("Head")
    crown = torch.cat([skull[:, :2], skin[:, skin[0, :, 2].argmax(), 2:]], dim=1)

    def in_every_shape(offset: tuple[float, ...]) -> Tensor:
        return pad(torch.tensor([offset]), (0, 0, 0, len(skull) - 1))

    joints = {
        "pelvis": ("Hips", (body.head("LeftUpLeg") + body.head("RightUpLeg")) / 2),
        "spine": ("Spine", body.head("Spine")),
        "neck": ("Neck", body.head("Neck")),
        "head": ("Head", skull + in_every_shape(HEAD_FROM_SKULL)),
        "head_top": ("Head", crown + in_every_shape(UNDER_CROWN)),
        "nose": ("Head", marks["nose"]),
    }
    for side in ("left", "right"):
        for joint, bone in BONE_HEADS.items():
            joints[f"{side}_{joint}"] = side.title() + bone, body.head(side.title() + bone)
        for joint, bone in LANDMARKS.items():
            joints[f"{side}_{joint}"] = bone.format(side=side.title()), marks[f"{side}_{joint}"]
        joints[f"{side}_labelled_hip"] = "Hips", marks[f"{side}_hip"]
    return joints
