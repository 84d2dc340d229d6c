"""Which of the people in each view are the same person."""

from collections.abc import Collection, Sequence
from functools import reduce
from itertools import combinations, product

import torch
from jaxtyping import Int
from torch import Tensor

from rstv_lightning.multiview.likeness import SAME_PERSON, mismatch
from rstv_lightning.multiview.sightings import Sighting

ROWS = 300  # that are compared
FEWEST_ROWS = 3  # that two sightings must share, unless one has no more
TOGETHER = 3  # rows of one view in which two sightings show that they are two people

Track = tuple[int, int]  # a view, and a place among its sightings
Person = dict[int, Sighting]  # by view


def match_people(views: Sequence[Sequence[Sighting]]) -> list[Person]:
    """Everyone who is seen by two cameras or more, the most prominent first. All sightings have the same times."""
    tracks = {(view, place): own for view, people in enumerate(views) for place, own in enumerate(people)}
    costs = {
        (first, second): cost
        for first, second in combinations(tracks, 2)
        if first[0] != second[0] and (cost := _cost(tracks[first], tracks[second])) is not None
    }

    def may_join(ones: set[Track], others: set[Track]) -> bool:
        pairs = [(min(pair), max(pair)) for pair in product(ones, others)]
        if any(a[0] == b[0] and int((tracks[a].seen & tracks[b].seen).sum()) >= TOGETHER for a, b in pairs):
            return False
        known = [costs[pair] for pair in pairs if pair in costs]
        return sum(known) / len(known) < SAME_PERSON

    groups = {track: {track} for track in tracks}
    for first, second in sorted(costs, key=costs.__getitem__):
        if groups[first] is not groups[second] and may_join(groups[first], groups[second]):
            joined = groups[first] | groups[second]
            groups |= dict.fromkeys(joined, joined)

    people = []
    for group in {min(group): sorted(group) for group in groups.values()}.values():
        by_view = {view: [tracks[track] for track in group if track[0] == view] for view, _ in group}
        if len(by_view) >= 2:
            people.append({view: reduce(Sighting.continued_by, own) for view, own in by_view.items()})
    return sorted(people, key=lambda person: -sum(own.prominence for own in person.values()))


def placed_rows(person: Person, used: Collection[int]) -> Int[Tensor, " rows"]:
    """Those in which two of the `used` views see them."""
    return (torch.stack([own.seen & (view in used) for view, own in person.items()]).sum(0) >= 2).nonzero()[:, 0]


def _cost(first: Sighting, second: Sighting) -> float | None:
    shared = (first.seen & second.seen).nonzero()[:, 0]
    if len(shared) < max(1, min(FEWEST_ROWS, int(first.seen.sum()), int(second.seen.sum()))):
        return None
    rows = shared[:: 1 + len(shared) // ROWS]
    return float(mismatch(first.rows(rows), second.rows(rows)))
