"""Several videos in one call, against each video alone."""

import multiprocessing
import os
import threading

import numpy as np
import pytest
import torch
from routes import DEVICES, WITHIN_A_ROUTE, assert_agree
from support import STORED, encode

from rstv_lightning import DamagedVideoWarning, InputError, PoseEstimator
from rstv_lightning.inference import sharing
from rstv_lightning.io.video import read_frames
from rstv_lightning.io.video_length import rough_frame_count

CLIP = STORED / "clip.mp4"


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Of other lengths, sizes and rates."""
    folder = tmp_path_factory.mktemp("videos")
    pictures = [frame.image for frame in read_frames(CLIP)]
    wide = [np.hstack([picture[:, :40], picture[:, ::-1]]) for picture in pictures[::2]]
    return [CLIP, encode(folder / "short.mp4", pictures[20:32]), encode(folder / "wide.mp4", wide, rate=25)]


@pytest.fixture
def spoilt(tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    encode(tmp_path / "cut.mkv", [frame.image for frame in read_frames(CLIP)], "ffv1")
    os.truncate(tmp_path / "cut.mkv", (tmp_path / "cut.mkv").stat().st_size // 2)
    return tmp_path / "bad.mp4", tmp_path / "gone.mp4", tmp_path / "cut.mkv"


@pytest.mark.parametrize("name", [STORED / "model", "ready-fast"])
def test_on_the_cpu_each_video_gets_exactly_its_own_poses_in_order(videos, name):
    model = PoseEstimator.load(name, "cpu")
    for video, found in zip(videos, model.predict_many(videos), strict=True):
        assert found.video == video.name
        np.testing.assert_array_equal(found.joints, model.predict(video).joints)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "fork"), [(STORED / "model", True), (STORED / "model", False), ("ready-fast", True)])
def test_in_shared_batches_each_video_gets_its_own_poses_in_order(videos, device, name, fork, monkeypatch):
    if not fork:
        monkeypatch.setattr(sharing, "can_fork", lambda: False)
    model = PoseEstimator.load(name, device)
    model.videos_at_once = 2
    for video, found in zip(videos, model.predict_many(videos), strict=True):
        assert found.tracked.all()
        assert_agree(found, model.predict(video), WITHIN_A_ROUTE)


@pytest.mark.parametrize("device", ["cpu", *DEVICES])
@pytest.mark.parametrize("people", [None, "all"])
def test_bad_videos_neither_stop_nor_spoil_the_others(videos, spoilt, device, people):
    model = PoseEstimator.load(STORED / "model", device)
    given = [videos[1], *spoilt, {"video": CLIP, "box": [900, 0, 50, 50]}, CLIP]
    short, bad, gone, cut, outside, whole = sorted(model.predict_each(given, people))
    for result, words in ((bad, "bad.mp4"), (gone, "gone.mp4"), (outside, "lies outside")):
        assert isinstance(result.error, InputError)
        assert words in str(result.error)
    assert "truncated" in cut.damage[0]
    assert 20 < len(cut.people[0].time) < 30
    assert [result.error or result.damage for result in (short, whole)] == [[], []]
    [alone] = model.predict_people(CLIP) if people else [model.predict(CLIP)]
    assert_agree(*whole.people, alone, WITHIN_A_ROUTE)


def test_predict_many_raises_and_warns_as_predict_does(model, spoilt):
    bad, _, cut = spoilt
    with pytest.raises(InputError, match=r"bad\.mp4"):
        model.predict_many([CLIP, bad])
    with pytest.warns(DamagedVideoWarning, match=r"cut\.mkv"):
        model.predict_many([cut, CLIP])
    with pytest.raises(InputError, match="give a list"):
        model.predict_many(str(CLIP))
    assert model.predict_many([]) == []


def test_a_video_may_have_arguments_of_its_own(model):
    own, common = model.predict_many([{"video": CLIP, "end": 0.2}, CLIP], end=0.4)
    assert (len(own.time), len(common.time)) == (10, 20)


@pytest.mark.parametrize("device", ["cpu", *DEVICES])
def test_results_come_as_they_finish_and_closing_ends_the_work(videos, device, tmp_path):
    pictures = [frame.image for frame in read_frames(CLIP)]
    long = encode(tmp_path / "long.mp4", (pictures + pictures[::-1]) * 15)
    model = PoseEstimator.load(STORED / "model", device)
    model.videos_at_once = 2
    before = threading.active_count(), torch.get_num_threads()
    results = model.predict_each([long, videos[1]])
    assert next(results).place == 1
    results.close()
    assert (threading.active_count(), torch.get_num_threads()) == before
    assert not multiprocessing.active_children()


def test_the_users_rate_replaces_a_files_clock(model):
    np.testing.assert_allclose(model.predict(CLIP, fps=100, end=0.1).time, np.arange(10) / 100)


def test_a_job_is_sized_from_headers(spoilt, tmp_path):
    whole = encode(tmp_path / "whole.mkv", [frame.image for frame in read_frames(CLIP)], "ffv1")
    assert [rough_frame_count(video) for video in (CLIP, whole, *spoilt[:2], tmp_path)] == [50, 50, 0, 0, 0]
    assert rough_frame_count(CLIP, 0.2, 0.6) == 20
