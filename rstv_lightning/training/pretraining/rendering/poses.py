"""Random poses: recorded ones with limbs exchanged among them, or made up, and then put on the body's rig."""

import math

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from rstv_lightning.runtime.transfer import sent
from rstv_lightning.training.data.augmentation import either
from rstv_lightning.training.pretraining.assets.people_file import Body, Recordings
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.turns import about, rotation

Turns = dict[str, Float[Tensor, "N 3 3"]]  # by segment or bone

SIDES = {"Left": 1, "Right": -1}  # the sign of x
# The recorded segment that turns each of the rig's bones.
_LIMB_DRIVERS = {
    "UpLeg": "femur",
    "Leg": "tibia",
    "Foot": "foot",
    "ToeBase": "foot",
    "Shoulder": "clavicle",
    "Arm": "humerus",
    "ForeArm": "radius",
    "Hand": "wrist",
    "FingerBase": "wrist",
    "HandFinger1": "wrist",
}
DRIVERS = {
    "Hips": "root",
    "LHipJoint": "root",
    "RHipJoint": "root",
    "LowerBack": "lowerback",
    "Spine": "upperback",
    "Spine1": "thorax",
    "Neck": "lowerneck",
    "Neck1": "upperneck",
    "Head": "head",
    "LThumb": "lwrist",
    "RThumb": "rwrist",
} | {side + bone: side[0].lower() + segment for side in SIDES for bone, segment in _LIMB_DRIVERS.items()}

# Segments that are taken from another recorded pose together, and how often.
EXCHANGES = {
    ("lhumerus", "lradius", "lwrist", "rhumerus", "rradius", "rwrist"): 0.4,
    ("lhumerus", "lradius", "lwrist"): 0.15,
    ("lfemur", "ltibia", "lfoot", "rfemur", "rtibia", "rfoot"): 0.15,
    ("lowerneck", "upperneck", "head"): 0.3,
    ("lowerback", "upperback", "thorax"): 0.15,
}
NOISE = {"tibia": 2.0, "radius": 2.0, "humerus": 7.0, "foot": 7.0, "head": 7.0}  # degrees
OTHER_NOISE = 4.0
# The range of each angle of a made-up left leg and arm, in degrees.
LIMB_RANGES = {
    "hip flexion": (-20, 125),
    "hip abduction": (-5, 35),
    "hip rotation": (-25, 25),
    "knee flexion": (0, 145),
    "arm swing": (-125, 30),
    "arm drop": (-80, 85),
    "arm roll": (-70, 70),
}
STRADDLE = math.radians(20)  # how far apart from the vertical CMU's legs rest


class Poser:
    def __init__(self, body: Body, recordings: Recordings, device: torch.device) -> None:
        self.bones = body.bones
        self.parents = dict(zip(recordings.segments, recordings.segment_parents, strict=True))
        self.recorded = sent(recordings.poses, device)
        spreads = [NOISE.get(name, NOISE.get(name[1:], OTHER_NOISE)) for name in self.parents]
        self.noise = sent(torch.tensor(spreads).deg2rad(), device)
        groups = [[name in group for name in self.parents] for group in EXCHANGES]
        self.groups = sent(torch.tensor(groups), device)
        self.alignments = sent(_alignments(body, recordings), device)

    def draw(self, count: int, wildness: float, dice: Dice) -> Float[Tensor, "N B 3 3"]:
        """How each bone is turned from its rest, in the world. `wildness` scales the odds of made-up poses."""
        turns = _with_made_up_limbs(self._recorded(count, dice), wildness, dice)
        turns["root"] = dice.mostly(turns["root"], 0.1 * wildness, _tumble(count, dice) @ turns["root"])
        return self.on_rig(turns, dice)

    def _recorded(self, count: int, dice: Dice) -> Turns:
        poses, *donors = self.recorded[dice.below(len(self.recorded), 1 + len(EXCHANGES), count)]
        for donor, group, odds in zip(donors, self.groups, EXCHANGES.values(), strict=True):
            poses = torch.where(dice.chance(odds, count, 1, 1) & group[:, None], donor, poses)
        noise = self.noise[:, None] * dice.normal(1, *poses.shape)
        return dict(zip(self.parents, (rotation(poses) @ rotation(noise)).unbind(1), strict=True))

    def on_rig(self, turns: Turns, dice: Dice) -> Float[Tensor, "N B 3 3"]:
        """`turns` are each segment's from its parent."""
        segments: Turns = {}
        for name, parent in self.parents.items():
            segments[name] = segments[parent] @ turns[name] if parent else turns[name]
        bones = {bone: segments[DRIVERS[bone]] for bone in self.bones}
        for side in SIDES:
            bones |= _collar_bone(bones, side, dice) | _hand(bones, side, dice)
        return torch.stack([bones[bone] for bone in self.bones], dim=1) @ self.alignments


def _with_made_up_limbs(turns: Turns, wildness: float, dice: Dice) -> Turns:
    """Recordings seldom squat, sit or reach. Half of these poses have both sides nearly alike."""
    count = len(turns["root"])
    low, high = dice.constant(*LIMB_RANGES.values()).deg2rad().T
    left, unlike = torch.lerp(low, high, dice.uniform(0, 1, 2, count, len(LIMB_RANGES)))
    right = dice.mostly(left + dice.normal(0.06, *left.shape), 0.45, unlike)
    flexion, abduction, twist, knee, swing, drop, roll = torch.stack([left, right]).unbind(-1)
    legs = dice.chance(0.2 * wildness, count)
    arms = dice.chance(0.15, count)
    knee_axis = dice.constant(math.cos(STRADDLE), 0, math.sin(STRADDLE))
    limbs = {
        "femur": (legs, about("xyzy", -flexion, -abduction, twist, torch.full_like(twist, STRADDLE))),
        "tibia": (legs, rotation(knee[..., None] * knee_axis)),
        "humerus": (arms, about("zyx", swing, drop, roll)),
    }
    mirror = dice.constant(-1, 1, 1).diag()
    changed = {"root": either(legs, about("x", flexion[0] * dice.uniform(-0.15, 0.6, count)), turns["root"])}
    for name, (chosen, (as_left, as_right)) in limbs.items():
        changed[f"l{name}"] = either(chosen, as_left, turns[f"l{name}"])
        changed[f"r{name}"] = either(chosen, mirror @ as_right @ mirror, turns[f"r{name}"])
    return turns | changed


def _tumble(count: int, dice: Dice) -> Float[Tensor, "N 3 3"]:
    """Most end up leaning or lying, and some upside down."""
    lean = dice.uniform(0.3, 1, count) * torch.where(dice.chance(0.7, count), 1.7, 3.2)
    return about("zxz", dice.uniform(0, math.tau, count), lean, dice.uniform(0, math.tau, count))


def _collar_bone(bones: Turns, side: str, dice: Dice) -> Turns:
    """Those of the recordings never move. This one rises with its arm."""
    chest = bones["Spine1"]
    sign = SIDES[side]
    raised = sign * (chest.mT @ bones[side + "Arm"])[:, 2, 0]
    shrug = 0.45 * (raised + 0.2).clamp_min(0) + dice.normal(0.07, len(chest))
    return {side + "Shoulder": chest @ about("yz", -sign * shrug, dice.normal(0.1, len(chest)))}


def _hand(bones: Turns, side: str, dice: Dice) -> Turns:
    count = len(bones["Hips"])
    hand = bones[side + "Hand"] @ rotation(dice.normal(0.25, count, 3))
    fingers = hand @ about("y", SIDES[side] * dice.uniform(0, 1.2, count))
    return {side + "Hand": hand, side[0] + "Thumb": hand, side + "FingerBase": hand, side + "HandFinger1": fingers}


def _alignments(body: Body, recordings: Recordings) -> Float[Tensor, "B 3 3"]:
    """The turns that bring the body's resting limbs to where the recordings' rest."""
    alignments = torch.eye(3).repeat(len(body.bones), 1, 1)
    for side in SIDES:
        foot = [side + "Foot", side + "ToeBase"]
        hand = [side + "Hand", side + "FingerBase", side + "HandFinger1", side[0] + "Thumb"]
        limbs = [("UpLeg", "Leg", []), ("Leg", "Foot", foot), ("Arm", "ForeArm", []), ("ForeArm", "Hand", hand)]
        for bone, child, carried in limbs:
            rest = normalize(body.head(side + child)[0] - body.head(side + bone)[0], dim=0)
            wanted = normalize(recordings.directions[recordings.segments.index(DRIVERS[side + bone])], dim=0)
            axis = normalize(torch.linalg.cross(rest, wanted), dim=0)
            turned = [body.bones.index(name) for name in (side + bone, *carried)]
            alignments[turned] = rotation(axis * (rest @ wanted).clamp(-1, 1).acos())
    return alignments
