"""Telling people apart by the colours of the parts of their bodies that show."""

import math

import numpy as np
from jaxtyping import Float

from rstv_lightning.tracking.identity.sighting import BRIGHTNESS, Sighting

OTHER_COLOUR = 0.4  # the distance beyond which a part is no more different
SHADE = 0.15 * BRIGHTNESS  # by how much a whole body may be lighter or darker
WELL_SEEN = 0.7  # of how well a part was ever seen; poorer views of it are passed over
EVEN = 0.125  # the `difference` that is as likely from a stranger, for someone whose looks never vary
USUAL = 0.04  # ... and what is added at first for their variation, which is then measured
UNFAMILIAR = 0.045  # ... and for the views of them that are yet to come
STEEPNESS = 60.0  # log odds for each unit of difference
ODDS = (-10.0, 5.0)  # the least and greatest: anyone may be dressed alike
ENOUGH_SHOWN = 0.6  # the `sureness` below which colours count for less
FAMILIAR = 0.6  # seconds of learning, after which most of those views have come
VIEWS = 24  # that are remembered
FIRST_VIEWS = 4  # ... of which these are for good
VIEW_INTERVAL = 0.15  # seconds
NEW_VIEW = 0.035  # the difference from which a view adds something
UNCHANGED = 0.11  # the distance within which half of the parts stay from one look to the next


class Appearance:
    """Some views of one person."""

    def __init__(self, first: Sighting) -> None:
        self.colours = first.colours[None]
        self.shown = first.shown[None]
        self.learned_at = first.time
        self.usual = USUAL
        self.unfamiliar = UNFAMILIAR
        self._compared = first, 0.0  # the last answer, which is often asked for again

    def difference(self, seen: Sighting) -> float:
        """The mean distance of each part's colour from its nearest view."""
        if self._compared[0] is not seen:
            self._compared = seen, self._difference(seen)
        return self._compared[1]

    def _difference(self, seen: Sighting) -> float:
        best_shown = self.shown.max(0)
        distances = _distances(self.colours, self.shown, seen)
        nearest = np.where(self.shown >= WELL_SEEN * best_shown, distances, OTHER_COLOUR).min(0)
        weights = best_shown * seen.shown
        return float(np.minimum(nearest, OTHER_COLOUR) @ weights / weights.sum())

    def odds(self, seen: Sighting) -> float:
        """The log odds that it is this person and not a stranger."""
        return self._odds(seen, EVEN + self.usual + self.unfamiliar)

    def odds_of_return(self, seen: Sighting) -> float:
        """The same after a long absence, when nobody gets the benefit of the doubt."""
        return self._odds(seen, EVEN + min(self.usual, USUAL))

    def _odds(self, seen: Sighting, even: float) -> float:
        odds = STEEPNESS * (even - self.difference(seen))
        return min(max(odds, ODDS[0]), ODDS[1]) * min(1, seen.sureness / ENOUGH_SHOWN)

    def learn(self, seen: Sighting) -> None:
        difference = self.difference(seen)
        if seen.time - self.learned_at < VIEW_INTERVAL and difference < EVEN / 2:
            return
        self.unfamiliar *= math.exp(-min(seen.time - self.learned_at, FAMILIAR) / FAMILIAR)
        self.learned_at = seen.time
        self.usual += 0.15 * (min(difference, EVEN) - self.usual)
        if difference > NEW_VIEW or (seen.shown * WELL_SEEN > self.shown.max(0)).any():
            kept = np.arange(len(self.shown)) != (FIRST_VIEWS if len(self.shown) == VIEWS else -1)
            self.colours = np.concatenate([self.colours[kept], seen.colours[None]])
            self.shown = np.concatenate([self.shown[kept], seen.shown[None]])


def is_sudden(before: Sighting, after: Sighting) -> bool:
    """Whether most of the body has changed its colours between two looks. What passes in front changes only a part."""
    [distances] = _distances(before.colours[None], before.shown[None], after)
    weights = before.shown * after.shown
    return bool(weights @ (distances < UNCHANGED) < 0.35 * weights.sum())


def _distances(
    colours: Float[np.ndarray, "views parts 4"], shown: Float[np.ndarray, "views parts"], seen: Sighting
) -> Float[np.ndarray, "views parts"]:
    gaps = colours - seen.colours
    weights = shown * seen.shown
    shade = (gaps[..., 0] * weights).sum(1) / weights.sum(1)
    gaps[..., 0] -= np.minimum(np.maximum(shade, -SHADE), SHADE)[:, None]
    return np.sqrt((gaps * gaps).sum(-1))
