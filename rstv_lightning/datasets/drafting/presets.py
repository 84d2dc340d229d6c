"""Skeletons for the points that common systems write."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.joint_names import match_joints

# A joint's parent. One that the file lacks is passed over, and its children hang from its own parent.
_MIDDLE = {"pelvis": None, "spine": "pelvis", "neck": "spine", "head": "neck", "head_top": "head", "nose": "head"}
_EACH_SIDE = {
    "hip": "pelvis",
    "knee": "hip",
    "ankle": "knee",
    "heel": "ankle",
    "big_toe": "ankle",
    "small_toe": "ankle",
    "shoulder": "neck",
    "elbow": "shoulder",
    "wrist": "elbow",
    "hand": "wrist",
    "fingers": "wrist",
    "eye": "nose",
    "ear": "head",
}
_SIDES = ("left", "right")
_PARENTS = _MIDDLE | {
    f"{side}_{part}": f"{side}_{parent}" if parent in _EACH_SIDE else parent
    for side in _SIDES
    for part, parent in _EACH_SIDE.items()
}
_BETWEEN = {"pelvis": "hip", "neck": "shoulder"}  # where the file has no such point
_NEEDED = ("left_hip", "right_hip", "left_knee", "right_knee")


class Preset(NamedTuple):
    """Points are known under any common spelling, and `?` stands for L or R."""

    title: str
    signature: str  # points by which it is recognised
    recipes: Mapping[str, Sequence[str]] = {}  # for a joint, the points whose mean it is; the first that is complete
    caveat: str = ""


PRESETS = {
    "opencap": Preset(
        "OpenCap",
        "?HJC_study ?_knee_study",
        {
            "pelvis": ["LHJC_study RHJC_study"],
            "neck": ["Neck", "C7_study"],
            "hip": ["?HJC_study"],
            "knee": ["?_knee_study ?_mknee_study", "?_knee_study"],
            "ankle": ["?_ankle_study ?_mankle_study", "?_ankle_study"],
            "heel": ["?_calc_study"],
            "big_toe": ["?_toe_study"],
            "small_toe": ["?_5meta_study"],
            "shoulder": ["?Shoulder", "?_shoulder_study"],
            "elbow": ["?_lelbow_study ?_melbow_study"],
            "wrist": ["?_lwrist_study ?_mwrist_study"],
        },
    ),
    "opencap-markers": Preset(
        "OpenCap's laboratory markers",
        "?_HJC ?.ASIS ?_knee ?_5meta",
        {
            "hip": ["?_HJC"],
            "neck": ["Neck", "C7"],
            "knee": ["?_knee ?_mknee", "?_knee"],
            "ankle": ["?_ankle ?_mankle", "?_ankle"],
            "heel": ["?_calc"],
            "small_toe": ["?_5meta"],
            "elbow": ["?_elbow_lat ?_elbow_med", "?_lelbow ?_melbow"],
            "wrist": ["?_wrist_radius ?_wrist_ulna", "?_lwrist ?_mwrist"],
        },
        "Where the file has no inner marker of a knee or an ankle, the outer one stands in.",
    ),
    "plug-in-gait": Preset(
        "Plug-in Gait",
        "?ASI ?KNE ?ANK",
        {
            "spine": ["T10 STRN"],
            "neck": ["C7 CLAV", "C7"],
            "head": ["LFHD RFHD LBHD RBHD"],
            "hip": ["?HJC", "?FEP", "?ASI ?ASI ?PSI", "?ASI ?ASI SACR", "?ASI"],
            "wrist": ["?WJC", "?WRA ?WRB", "?WRA"],
            "hand": ["?FIN"],
        },
        "Where the file has no joint centres, skin markers stand in, and the hips then lie above the real joints.",
    ),
    "h36m": Preset(
        "Human3.6M",
        "Spine Thorax Head ?Hip ?Knee",
        {
            "pelvis": ["Hip", "Root"],
            "neck": ["Thorax"],
            "head": ["Neck/Nose", "NeckBase", "Neck", "Nose"],
            "head_top": ["HeadTop", "Head"],
            "ankle": ["?Ankle", "?Foot"],
            "nose": [],
        },
    ),
    "pose2sim": Preset("Pose2Sim", "Neck Nose ?BigToe ?SmallToe ?Heel"),
    "coco": Preset("COCO", "Nose ?Eye ?Ear ?Shoulder ?Ankle"),
    "names": Preset("common joint names", "?Hip ?Knee"),
}


class Drafted(NamedTuple):
    preset: Preset
    section: dict[str, Any]  # `skeleton` in dataset.yaml
    unused: list[str]  # of the file's points


def draft_skeleton(points: Sequence[str], chosen: str | None = None) -> Drafted:
    """By the `chosen` preset, or by the first that recognises the points."""
    if chosen is not None and chosen not in PRESETS:
        raise InputError(f"--skeleton: '{chosen}' is not one of {', '.join(PRESETS)}")
    fitting = (own for own in PRESETS.values() if all(_found(own.signature, side, points) for side in _SIDES))
    preset = PRESETS[chosen] if chosen else next(fitting, PRESETS["names"])
    sources = _sources(preset, points)
    if absent := [joint for joint in _NEEDED if joint not in sources]:
        raise InputError(
            f"no {', '.join(absent)} is recognised among the points that all pose files have: {', '.join(points)}. "
            "Write dataset.yaml yourself; rstv init then writes only clips.csv"
        )
    names = {joint: _name(joint, own, points) for joint, own in sources.items()}

    def parent(joint: str) -> str | None:
        above = _PARENTS[joint]
        return above and (names.get(above) or parent(above))

    made = {names[joint]: _recipe(own) for joint, own in sources.items() if own != [names[joint]]}
    section: dict[str, Any] = {"midpoints": made} if made else {}
    section["joints"] = {names[joint]: parent(joint) for joint in sources}
    section["mirror"] = [[names[f"{side}_{part}"] for side in _SIDES] for part in _EACH_SIDE if f"left_{part}" in names]
    used = {point for own in sources.values() for point in own}
    return Drafted(preset, section, [point for point in points if point not in used])


def _sources(preset: Preset, points: Sequence[str]) -> dict[str, list[str]]:
    """Each joint's points. A pair is kept only if both sides have them."""

    def first(part: str, side: str = "") -> list[str]:
        recipes = [*preset.recipes.get(part, ()), *[f"{side}_{part}".strip("_")] * (preset.recipes.get(part) != [])]
        return next(filter(None, (_found(recipe, side, points) for recipe in recipes)), [])

    sources = {joint: first(joint) for joint in _MIDDLE}
    for part in _EACH_SIDE:
        both = {f"{side}_{part}": first(part, side) for side in _SIDES}
        sources |= both if all(both.values()) else {}
    for joint, part in _BETWEEN.items():
        sources[joint] = sources[joint] or [point for side in _SIDES for point in sources.get(f"{side}_{part}", ())]
    return {joint: sources[joint] for joint in _PARENTS if sources.get(joint)}


def _found(recipe: str, side: str, points: Sequence[str]) -> list[str]:
    """The file's own names for all points of a recipe, or nothing."""
    wanted = recipe.replace("?", side[:1].upper()).split()
    names = [_point(name, points) for name in wanted]
    return names if all(names) else []


def _point(name: str, points: Sequence[str]) -> str:
    """The one that is spelt so, or else one that means the same. OpenCap's own have no other spelling."""
    spelt = next((point for point in points if point.rpartition(":")[2].lower() == name.lower()), "")
    return spelt or ("" if name.endswith("_study") else match_joints([name], points).get(name, ""))


def _name(joint: str, own: list[str], points: Sequence[str]) -> str:
    """A point keeps its name if that says which joint it is. A new name is written in the manner of the file's."""
    if len(own) == 1 and match_joints([joint], own):
        return own[0]
    return joint.capitalize() if "_" not in joint and all(point[:1].isupper() for point in points) else joint


def _recipe(own: list[str]) -> list[str] | dict[str, int]:
    return own if len(set(own)) == len(own) else {point: own.count(point) for point in own}
