"""Several people, against where they were drawn."""

import numpy as np
import pytest
from crowds import RATE, columns, crossing, figure, filmed, keeps_to, room
from support import STORED, encode

from rstv_lightning import InputError, PoseEstimator
from rstv_lightning.inference import everyone
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.tracking import scene

NOWHERE = np.nan


@pytest.fixture(scope="module")
def fast():
    return PoseEstimator.load("ready-fast", "cpu")


@pytest.fixture(scope="module", params=["ready", "ready-fast", STORED / "model"], ids=["ready", "fast", "trained"])
def any_model(request):
    return PoseEstimator.load(request.param, "cpu")


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    pictures, true = crossing("red", "green")
    return encode(tmp_path_factory.mktemp("crossing") / "a.mp4", pictures, rate=RATE), true


def box_at(column):
    return [column - 35, 55, 70, 165]


def by_start(people):
    return sorted(people, key=lambda person: columns(person)[person.tracked][0])


def one(model, pictures, *box, **options):
    return Prediction.joined(row.at(None) for row in model.stream(pictures, *box, fps=RATE, **options))


def test_people_who_cross_keep_their_numbers(any_model, crossed):
    video, true = crossed
    people = any_model.predict_people(video)
    assert [person.person for person in people] == [1, 2]
    for person, own in zip(by_start(people), true.T, strict=True):
        assert keeps_to(person, own)
        assert person.tracked[[0, -1]].all()
        assert np.isnan(person.joints[~person.tracked]).all()
        np.testing.assert_allclose(person.time, np.arange(60) / RATE)


@pytest.mark.parametrize("who", [0, 1], ids=["behind", "in front"])
def test_a_boxed_person_is_kept_through_a_crossing(any_model, crossed, who):
    video, true = crossed
    assert keeps_to(any_model.predict(video, box_at(true[0, who])), true[:, who])


@pytest.mark.parametrize("who", [0, 1], ids=["behind", "in front"])
def test_the_shift_cnns_alone_are_on_nobody_else_once_two_have_parted(model, crossed, who):
    video, true = crossed
    found = model.predict(video, box_at(true[0, who]), detector="scan")
    apart = np.abs(np.diff(true)[:, 0]) > 60
    assert keeps_to(found.at(apart), true[apart, who], share=0.5)


def test_people_who_are_dressed_alike_are_told_apart_by_their_course(fast, tmp_path):
    pictures, true = crossing("red", "red")
    people = by_start(fast.predict_people(encode(tmp_path / "a.mp4", pictures, rate=RATE)))
    assert [keeps_to(person, own) for person, own in zip(people, true.T, strict=True)] == [True, True]


def test_whoever_returns_has_their_number_and_a_glimpse_makes_no_person(fast, tmp_path):
    frames = np.arange(80)
    leaves = np.where(frames < 20, -1200, np.where(frames < 45, NOWHERE, 0))
    enters = np.where(frames < 10, NOWHERE, 1200)
    flashes = np.where((frames >= 60) & (frames < 66), -1200, NOWHERE)
    pictures, true = filmed(figure("red", leaves), figure("green", enters, 1), figure("white", flashes, 2))
    people = fast.predict_people(encode(tmp_path / "a.mp4", pictures, rate=RATE))
    assert [keeps_to(person, own) for person, own in zip(people, true.T, strict=False)] == [True, True]


@pytest.mark.parametrize("other_room", [0, 3], ids=["in the same room", "in another"])
def test_a_cut_to_a_stranger_in_the_same_place_is_not_followed(any_model, other_room):
    ours, _ = filmed(figure("red", np.zeros(40), action="star_jump"))
    theirs, _ = filmed(figure("green", np.zeros(20), 1, action="star_jump"), seed=other_room)
    tracked = one(any_model, ours[:20] + theirs + ours[20:]).tracked
    assert tracked[:19].all()
    assert not tracked[20:40].any()
    assert tracked[46:].all()


def test_a_cut_to_the_same_person_ends_the_run(any_model):
    before, _ = filmed(figure("red", np.zeros(20), action="squat"))
    after, _ = filmed(figure("red", np.zeros(20), action="star_jump"), seed=3)
    found = one(any_model, before + after)
    first, second = found.tracklets()
    assert first.start == 0 < 19 <= first.stop <= 20 <= second.start <= 22 < second.stop == 40
    alone = one(any_model, before[: first.stop])
    assert np.linalg.norm(found.joints[first] - alone.joints, axis=-1).mean() < 3


def test_a_change_of_light_loses_nobody(fast):
    pictures, true = filmed(figure("red", np.zeros(40)))
    dimmed = pictures[:20] + [picture // 2 for picture in pictures[20:]]
    assert keeps_to(one(fast, dimmed), true[:, 0], share=0.95)


def test_one_of_two_doubles_who_returns_is_not_guessed_at(fast):
    gone = np.full(50, NOWHERE)
    pictures, true = filmed(
        figure("red", np.r_[np.full(20, -550), gone, np.zeros(20)]),
        figure("red", np.r_[np.full(20, 550), gone, gone[:20]]),
    )
    tracked = one(fast, pictures, box_at(true[0, 0])).tracked
    assert tracked[:19].all()
    assert not tracked[20:].any()


@pytest.mark.parametrize("pause", [1, 36000])
def test_a_pause_ends_the_run_and_invents_no_frames(any_model, pause):
    pictures, _ = filmed(figure("red", np.zeros(24), action="squat"))
    timed = [(row / RATE + pause * (row >= 12), picture) for row, picture in enumerate(pictures)]
    found = one(any_model, timed)
    assert found.tracklets() == [slice(0, 12), slice(12, 24)]
    assert np.linalg.norm(found.joints[:12] - one(any_model, timed[:12]).joints, axis=-1).mean() < 3


@pytest.mark.parametrize("detector", ["auto", "scan"])
@pytest.mark.parametrize("who", [0, 1])
def test_a_tight_box_never_picks_the_neighbour(model, detector, who):
    pictures, true = filmed(figure("red", np.full(3, -380), further=600), figure("green", np.full(3, 380), 1))
    assert keeps_to(one(model, pictures, [true[0, who] - 20, 65, 40, 140], detector=detector), true[:, who], share=1)


def test_a_stream_gives_each_frames_people_as_the_file_does(fast, crossed):
    video, _ = crossed
    pictures = [room()] * 5 + crossing("red", "green")[0]
    frames = list(fast.stream_people(pictures, fps=RATE))
    assert frames[:5] == [{}] * 5
    assert len(frames) == 65
    assert {row.time for row in frames[-1].values()} == {64 / RATE}
    live = sorted((columns(frames[15][number]), columns(frames[-1][number])) for number in (1, 2))
    np.testing.assert_allclose(live, [columns(own)[[10, -1]] for own in by_start(fast.predict_people(video))], atol=3)
    assert {number for frame in fast.stream_people(pictures, 1, fps=RATE) for number in frame} == {1}


def test_so_many_people_are_those_seen_most_and_a_box_is_the_first(fast, tmp_path):
    briefly = np.where(np.arange(40) < 15, 0, NOWHERE)
    pictures, true = filmed(
        figure("red", np.full(40, -1200)), figure("white", briefly, 2), figure("green", np.full(40, 1200), 1)
    )
    video = encode(tmp_path / "a.mp4", pictures, rate=RATE)
    two = by_start(fast.predict_people(video, 2))
    assert sorted(person.person for person in two) == [1, 2]
    assert [keeps_to(person, own) for person, own in zip(two, true.T[::2], strict=True)] == [True, True]
    boxed, other = fast.predict_people(video, 2, box=box_at(true[0, 1]), height=1900)
    assert keeps_to(boxed, true[:, 1])
    assert (boxed.size_source, other.size_source) == ("height", "mean body")
    assert fast.predict(video).people_seen == 3


def test_too_many_people_and_a_height_for_all_are_refused(fast, crossed, monkeypatch):
    video, _ = crossed
    for people in (65, 0, "both", True):
        with pytest.raises(InputError, match="from 1 to the limit of 64"):
            fast.predict_people(video, people)
    with pytest.raises(InputError, match="a height is one person's"):
        fast.predict_people(video, height=1800)
    monkeypatch.setattr(everyone, "MAX_PEOPLE", 1)
    with pytest.raises(InputError, match="more than 1 people have been seen"):
        fast.predict_people(video)
    monkeypatch.setattr(scene, "MAX_PEOPLE", 1)
    with pytest.raises(InputError, match="more than 1 people are in view at 0 s"):
        fast.predict_people(video)
