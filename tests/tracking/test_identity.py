from itertools import permutations

import numpy as np
import pytest
from scipy.stats import t as student

from rstv_lightning.geometry.timeline import Pauses
from rstv_lightning.io.frames import Frame
from rstv_lightning.tracking.identity.association import best_matches
from rstv_lightning.tracking.identity.course import _Axis
from rstv_lightning.tracking.identity.ledger import Claim, Ledger
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.observation import Observation


@pytest.mark.parametrize("seed", range(20))
def test_matches_and_margins_are_those_of_trying_every_matching(seed):
    rng = np.random.default_rng(seed)
    odds = rng.normal(1, 3, rng.integers(1, 5, 2))
    bodies, people = odds.shape
    totals = {}
    for choice in permutations([*range(people), *[None] * bodies], bodies):
        pairs = frozenset((body, person) for body, person in enumerate(choice) if person is not None)
        totals[pairs] = sum(odds[pair] for pair in pairs)
    best = max(totals, key=totals.get)
    expected = {pair: totals[best] - max(totals[other] for other in totals if pair not in other) for pair in best}
    assert {(body, person): margin for body, person, margin in best_matches(odds)} == pytest.approx(expected)


def test_an_axis_is_the_textbook_kalman_filter():
    rng = np.random.default_rng(0)
    axis = _Axis(2.0, noise=0.03, agility=0.4)
    state, covariance = np.array([2.0, 0]), np.diag([0.03, 0.4]) ** 2
    for step, place in zip(rng.uniform(0.02, 0.5, 20), 2 + rng.random(20).cumsum() / 10, strict=True):
        move = np.array([[1, step], [0, 1]])
        state = move @ state
        covariance = move @ covariance @ move.T + 0.4**2 * np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
        spread = np.sqrt(covariance[0, 0] + 0.03**2)
        assert axis.log_density(place, step, 1) == pytest.approx(student.logpdf(place, 4, state[0], spread))
        gain = covariance[:, 0] / spread**2
        state = state + gain * (place - state[0])
        covariance = covariance - np.outer(gain, covariance[0])
        axis.update(place, step)
        assert [axis.place, axis.speed] == pytest.approx(state)


@pytest.mark.parametrize(
    ("times", "pauses"),
    [
        ([0, 0.02, 0.04, 0.24, 0.26, 0.7, 0.72], [5]),  # dropped frames are no pause
        ([0, 1, 2, 3, 63, 64], [4]),
        ([0, 60, 60.02, 60.04], [1]),
        ([0, 0.04, 0.54, 1.04, 1.54, 2.04, 2.54], [2, 3]),  # a video that slows down for good
    ],
)
def test_pauses(times, pauses):
    assert np.flatnonzero(list(map(Pauses().before, times))).tolist() == pauses


def test_frames_wait_for_a_doubt_and_are_then_given_or_taken_back():
    person = Person(established=True)
    ledger = Ledger(0, [person], others=False)

    def add(time, run="first"):
        frame = Frame.of(np.zeros((2, 2, 3), np.uint8), time)
        claim = Claim(Observation(0, 0, frame, (1, 1, 1)), None, run)
        ledger.add(frame, [claim], after_pause=False)
        return claim

    def given():
        return [(frame.time, observation.box is not None) for frame, [observation] in ledger.settled()]

    claims = [add(0.0), add(0.1), add(0.2)]
    claims[2].settle(person)
    assert given() == []
    claims[0].settle(None)
    claims[1].settle(person)
    assert given() == [(0.0, False), (0.1, True), (0.2, True)]
    for time in (0.3, 0.4):
        add(time, "second").settle(person)
    assert given() == [(0.3, False), (0.4, True)]  # an untracked frame parts two runs
    add(0.5)
    add(2.1)
    assert given() == [(0.5, False)]  # nothing waits for ever


def test_a_frame_beside_another_body_can_be_taken_back_for_a_moment():
    person = Person(established=True)
    ledger = Ledger(0, [person], others=False)
    claims = []
    for time in (0.0, 0.04):
        frame = Frame.of(np.zeros((2, 2, 3), np.uint8), time)
        claims.append(
            Claim(Observation(0, 0, frame, (1, 1, 1)), None, "one", person, decided=True, firm_at=time + 0.07)
        )
        ledger.add(frame, claims[-1:], after_pause=False)
    assert list(ledger.settled()) == []
    claims[1].settle(None)
    assert [seen.box for _, [seen] in ledger.settled(ended=True)] == [(1, 1, 1), None]
