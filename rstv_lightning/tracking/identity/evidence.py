"""What speaks for and against a trail's being one person's. All evidence is in log odds, and times are seconds."""

import math
from statistics import fmean
from typing import NamedTuple

from rstv_lightning.tracking.identity.appearance import is_sudden
from rstv_lightning.tracking.identity.person import Acquaintance, Person
from rstv_lightning.tracking.identity.sighting import WHOLE, Sighting
from rstv_lightning.tracking.identity.trail import Trail

# Continuity tells two people apart, but says less against a stranger: an edit may put one in the very same place.
AT_ONCE = 1.0  # the most that it counts for in the very next look
CONTINUITY = 4.0  # ... and after they were lost from sight
UNBROKEN = 9.0  # what it counts for a body that was followed all along, alone, while its colours changed

CONVINCING = 1.0  # the odds from which a body is taken for someone at once
UNLIKELY = -2.0  # ... and below which they are ruled out
LEAP = 0.3  # box sides from where a body was expected, beyond which it is another
MOST_LOOKS = 8  # that are weighed

CONSECUTIVE = 0.13  # between two looks, in which a body changes little
PATIENCE = 0.8  # for which a body that somewhat resembles a missing person is watched
HIDING = 3.0  # for which someone who is out of sight may be behind someone else


class Evidence(NamedTuple):
    against_others: float  # who are known
    against_stranger: float


def check(trail: Trail, seen: Sighting, jolted: bool) -> bool:
    """Before a trail moves: open a doubt if the body is not clearly the same, and say whether that doubt is new."""
    person = trail.person
    before = trail.latest
    consecutive = seen.time - before.time < CONSECUTIVE
    owner = trail.presumed
    odds = owner.known.appearance.odds(seen) if owner and owner.known else None

    leapt = math.dist(trail.pursuit.expected_box(seen.time)[:2], seen.box[:2]) > LEAP * seen.box[2]
    edited = consecutive and (leapt or (jolted and not seen.has_pose_of(before)))
    if edited or (_may_be_replaced(odds, jolted, consecutive) and is_sudden(before, seen)):
        trail.restart(seen.time)
    elif odds is not None and odds < 0:
        trail.doubt(seen.time)
    return trail.person is not person


def _may_be_replaced(odds: float | None, jolted: bool, consecutive: bool) -> bool:
    if odds is None:
        return jolted
    return (jolted and odds < CONVINCING) or (consecutive and odds < UNLIKELY)


def evidence(trail: Trail, person: Person, touching: bool, time: float) -> Evidence:
    known = person.known
    if known is None or person in trail.strangers:
        return Evidence(-math.inf, -math.inf)
    long_gone = time - known.last.time > HIDING and trail.former is not person
    if long_gone and time - trail.doubted_since < PATIENCE:
        return Evidence(0, 0)
    looks = [claim.seen for claim in trail.open_claims if claim.seen and claim.seen.time > known.last.time]
    looks = looks or [trail.latest]

    # A stranger may look alike for a moment. But what touches another body may have been that one at first.
    telling = looks[-3:] if touching else looks[:: -1 - len(looks) // MOST_LOOKS]
    appearance = fmean(map(known.appearance.odds_of_return if long_gone else known.appearance.odds, telling))
    continuity = fmean(map(known.continuity, looks[:: max(1, len(looks) - 1)]))  # the first and the last

    if trail.former is person and not touching:
        trusted = UNBROKEN
    elif touching and trail.latest.sureness < WHOLE:  # it may be made of parts of two people
        trusted = min(continuity, 0)
    elif trail.former is not person and looks[0].time - known.last.time < CONSECUTIVE:
        trusted = min(continuity, AT_ONCE)
    else:
        trusted = min(continuity, CONTINUITY)
    return Evidence(appearance + continuity, appearance + trusted)


def first_own_claim(trail: Trail, known: Acquaintance, rivals: list[Acquaintance], unbroken: bool) -> int:
    """How far back a trail's doubtful frames are one person's: to a look that was more like someone else."""
    claims = trail.open_claims
    first = len(claims) - 1
    for row in reversed(range(first)):
        seen = claims[row].seen
        if claims[row].observation.frame.time <= known.last.time:
            break
        if seen and any(rival.odds(seen) > known.odds(seen) for rival in rivals):
            break
        if seen or unbroken:
            first = row
    return first
