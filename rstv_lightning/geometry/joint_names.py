"""Knowing a joint under the spellings that labs and their software use."""

import re
from collections.abc import Mapping, Sequence

from rstv_lightning.errors import InputError

# Without separators or capitals. The three-letter names are Plug-in Gait's, and the last ones OpenCap's.
SIDED = {
    "hip": ("hip", "hjc", "hjcstudy"),
    "knee": ("knee", "kjc", "kne", "kneestudy"),
    "ankle": ("ankle", "ajc", "ank", "anklestudy"),
    "heel": ("heel", "hee", "calc", "calcstudy"),
    "big_toe": ("bigtoe", "toe", "toes", "footindex", "toestudy"),
    "small_toe": ("smalltoe", "5meta", "5metastudy"),
    "foot": ("foot",),
    "shoulder": ("shoulder", "sjc", "sho", "shoulderstudy"),
    "elbow": ("elbow", "ejc", "elb", "elbowlat", "lelbowstudy"),
    "wrist": ("wrist", "wjc", "wristradius", "lwriststudy"),
    "hand": ("hand",),
    "fingers": ("fingers",),
    "eye": ("eye",),
    "ear": ("ear",),
}
MIDDLE = {
    "pelvis": ("pelvis", "hip", "hips", "midhip", "chip", "hipcenter", "hipcentre", "centerhip"),
    "head_top": ("headtop", "tophead", "topofhead"),
}


def _spellings() -> dict[str, tuple[str, int]]:
    """Each spelling's joint, and its place among that joint's spellings: a joint's centre comes before its marker."""
    known = {spelling: (joint, rank) for joint, own in MIDDLE.items() for rank, spelling in enumerate(own)}
    for part, own in SIDED.items():
        for rank, spelling in enumerate(own):
            for side in ("left", "right"):
                for mark in (side, side[0]):
                    known[mark + spelling] = known[spelling + mark] = f"{side}_{part}", rank
    return known


_SPELLINGS = _spellings()


def _meaning(name: str) -> tuple[str, int]:
    plain = re.sub(r"[\W_]", "", name.rpartition(":")[2].lower())
    return _SPELLINGS.get(plain, (plain, 0))


def _by_meaning(names: Sequence[str]) -> dict[str, str]:
    """Of several names that mean the same, the one with the best spelling, and then the first."""
    ranked = sorted(names, key=lambda name: _meaning(name)[1])
    return {_meaning(name)[0]: name for name in reversed(ranked)}


def places_by_meaning(names: Sequence[str]) -> dict[str, int]:
    """Each joint's place, under a name such as left_knee where its own is a known spelling of that."""
    return {meaning: list(names).index(name) for meaning, name in _by_meaning(names).items()}


def sided(names: Sequence[str], part: str) -> tuple[int, int] | None:
    """The left and right joints that are named like left_knee, LKnee or knee.l."""
    places = places_by_meaning(names)
    left, right = (places.get(f"{side}_{part}") for side in ("left", "right"))
    return None if left is None or right is None else (left, right)


def match_joints(
    ours: Sequence[str], theirs: Sequence[str], given: Mapping[str, str | None] | None = None
) -> dict[str, str]:
    """Their name for each of ours that they have. `given` pairs come first, and None there leaves a joint out."""
    given = given or {}
    for own, other in given.items():
        if own not in ours:
            raise InputError(f"joints: the model has no joint '{own}'; its joints are {', '.join(ours)}")
        if other is not None and other not in theirs:
            raise InputError(f"joints.{own}: the data has no joint '{other}'; its joints are {', '.join(theirs)}")
    matches = {name: name for name in ours if name in theirs and name not in given.values()} | dict(given)
    free = _by_meaning([name for name in theirs if name not in matches.values()])
    unmatched = _by_meaning([name for name in ours if name not in matches])
    matches |= {name: free[meaning] for meaning, name in unmatched.items() if meaning in free}
    return {name: other for name in ours if (other := matches.get(name)) is not None}
