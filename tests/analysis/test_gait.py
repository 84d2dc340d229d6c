import json

import numpy as np
import pytest
from bodies import jointed, predicted, walker

from rstv_lightning.analysis.summary import Analysis


def times_of(analysis, side, name):
    return np.array([event.time for event in analysis.gait.events if (event.side, event.name) == (side, name)])


@pytest.mark.parametrize("setting", [{}, {"heading": 130}, {"rate": 25}, {"belt": 1200 / 1.1}])
def test_a_walk_has_the_events_and_measures_that_it_was_built_with(setting):
    analysis = Analysis(predicted(*walker(**setting)))
    np.testing.assert_allclose(times_of(analysis, "right", "heel_strike"), 1.1 * np.arange(1, 8), atol=0.03)
    np.testing.assert_allclose(times_of(analysis, "left", "heel_strike"), 1.1 * np.arange(0.5, 7), atol=0.03)
    np.testing.assert_allclose(times_of(analysis, "right", "toe_off"), 1.1 * np.arange(0.6, 7), atol=0.03)
    [(kind, gait)] = analysis.gait.summaries().items()
    assert (kind, gait["treadmill"]) == ("walking", "belt" in setting)
    assert gait["cadence"] == pytest.approx(120 / 1.1, rel=0.01)
    assert gait["speed"] == pytest.approx(1200 / 1.1, rel=0.01)
    assert gait["stride_length"]["mean"] == pytest.approx(1200, rel=0.01)
    assert gait["step_length"]["left"] == pytest.approx(600, rel=0.01)
    assert gait["stance_share"]["mean"] == pytest.approx(0.6, abs=0.04)
    assert abs(gait["step_time"]["asymmetry"]) < 0.02
    assert not analysis.exercises


def test_a_limp_shows_as_asymmetry():
    gait = Analysis(predicted(*walker(left_lead=0.55))).gait.summaries()["walking"]
    assert [gait["step_time"][side] for side in ("left", "right")] == pytest.approx([0.605, 0.495], abs=0.01)
    assert gait["step_length"]["asymmetry"] == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("belt", [0, 3000])
def test_a_run_has_a_flight(belt):
    analysis = Analysis(predicted(*walker(stride=2100, period=0.7, stance=0.33, lift=280, belt=belt, rate=100)))
    [(kind, gait)] = analysis.gait.summaries().items()
    assert (kind, gait["treadmill"]) == ("running", bool(belt))
    np.testing.assert_allclose(times_of(analysis, "right", "heel_strike"), 0.7 * np.arange(1, 12), atol=0.02)
    assert gait["speed"] == pytest.approx(3000, rel=0.03)
    assert gait["stance_share"]["mean"] == pytest.approx(0.33, abs=0.04)


def test_walking_backwards_is_named_so():
    times, points = walker()
    summaries = Analysis(predicted(times, {name: point[::-1] for name, point in points.items()})).gait.summaries()
    assert list(summaries) == ["walking backwards"]
    assert summaries["walking backwards"]["stride_length"]["mean"] == pytest.approx(1200, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_noise_adds_and_loses_no_step_and_no_stride_spans_a_gap(seed):
    times, points = walker(seconds=12)
    rng = np.random.default_rng(seed)
    points = {name: point + rng.normal(0, 12, point.shape) for name, point in points.items()}
    for point in points.values():
        point[(times > 5.2) & (times < 6.3)] = np.nan
    analysis = Analysis(predicted(times, points, confidence=np.full((len(times), len(points)), 0.5)))
    expected = 1.1 * np.array([1, 2, 3, 4, 6, 7, 8, 9, 10])
    np.testing.assert_allclose(times_of(analysis, "right", "heel_strike"), expected, atol=0.06)
    assert max(own.stride_time or 0 for own in analysis.gait.footfalls) < 1.2
    json.dumps(analysis.summary(), allow_nan=False)


TIMES = np.arange(500) / 50
WAVE = np.sin(2 * np.pi * TIMES / 2)
DIP = (1 - np.cos(2 * np.pi * np.clip(TIMES - 1, 0, 8) / 2)) / 2  # four times, with a rest before and after
LEFT, RIGHT = np.clip(WAVE, 0, None), np.clip(-WAVE, 0, None)
CRANK = 2 * np.pi * TIMES
NO_GAIT = {
    "standing": {},
    "squats": {"knee_flexion": 100 * DIP, "hip_flexion": 90 * DIP},
    "star jumps": {"hip_abduction": 25 * DIP, "shoulder_abduction": 160 * DIP},
    "swinging one leg": {"left_hip_flexion": 30 * WAVE},
    "kicks": {"left_hip_flexion": 50 * LEFT, "right_hip_flexion": 50 * RIGHT},
    "marching": {
        "left_hip_flexion": 70 * LEFT,
        "left_knee_flexion": 90 * LEFT,
        "right_hip_flexion": 70 * RIGHT,
        "right_knee_flexion": 90 * RIGHT,
    },
    "cycling": {
        "left_hip_flexion": 55 + 22 * np.sin(CRANK),
        "left_knee_flexion": 72 + 38 * np.sin(CRANK + 0.6),
        "right_hip_flexion": 55 - 22 * np.sin(CRANK),
        "right_knee_flexion": 72 - 38 * np.sin(CRANK + 0.6),
    },
}


@pytest.mark.parametrize("name", NO_GAIT)
def test_no_gait_is_invented(name):
    assert Analysis(predicted(TIMES, jointed(500, **NO_GAIT[name]))).gait.events == []


def test_video_too_slow_to_time_a_step_or_with_hidden_legs_has_no_gait():
    assert not Analysis(predicted(*walker(rate=5))).gait.events
    times, points = walker()
    assert not Analysis(predicted(times, points, confidence=np.full((len(times), len(points)), 0.05))).gait.events


def test_repetitions_are_counted_with_their_range_and_times():
    noise = np.random.default_rng(0).normal(0, 1, 500)
    squats = jointed(500, knee_flexion=5 + 100 * DIP + noise, hip_flexion=90 * DIP, shoulder_flexion=120 * DIP)
    first = Analysis(predicted(TIMES, squats)).exercises[0]
    assert first.angle.endswith("knee_flexion")
    assert first.range_of_motion == pytest.approx(100, abs=5)
    np.testing.assert_allclose([own.turn for own in first.repetitions], [2, 4, 6, 8], atol=0.11)
    [rising, _] = Analysis(predicted(TIMES, jointed(500, knee_flexion=90 - 85 * DIP))).exercises
    assert len(rising.repetitions) == 4
    assert not Analysis(predicted(TIMES, jointed(500, knee_flexion=20 * DIP))).exercises


def test_steps_are_no_repetitions_where_the_gait_cannot_be_timed():
    analysis = Analysis(predicted(*walker(rate=8)))
    assert np.ptp(analysis.angles["left_knee_flexion"]) > 30
    assert not analysis.gait.events
    assert not analysis.exercises
