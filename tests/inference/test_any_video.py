"""One walk, saved in the ways that cameras and editors save video."""

import os

import av
import numpy as np
import pytest
import torch
from PIL import Image
from support import STORED, encode

from rstv_lightning import DamagedVideoWarning, InputError, PoseEstimator
from rstv_lightning.io.video import read_frames


@pytest.fixture(scope="module")
def pictures():
    return [frame.image for frame in read_frames(STORED / "clip.mp4")]


@pytest.fixture(scope="module")
def plain():
    return PoseEstimator.load(STORED / "model", "cpu").predict(STORED / "clip.mp4")


def gap(prediction, plain):
    """Mean distance in mm from the plain clip's pose at the same time."""
    assert prediction.tracked.all()
    expected = np.apply_along_axis(lambda values: np.interp(prediction.time, plain.time, values), 0, plain.joints)
    return np.linalg.norm(prediction.joints - expected, axis=-1).mean()


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_rotation_tags(model, pictures, plain, tmp_path, turn):
    stored = [np.rot90(picture, -turn // 90) for picture in pictures]
    assert gap(model.predict(encode(tmp_path / "a.mp4", stored, "libx264rgb", "rgb24", turn=turn)), plain) < 0.01


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "limit"),
    [
        ("séance [1] (b).MOV", "libx264", "yuv420p", 8),
        ("a.avi", "mpeg4", "yuv420p", 8),
        ("a.mkv", "ffv1", "yuv444p", 8),
        ("a.webm", "libvpx-vp9", "yuv420p", 8),
        ("deep.mkv", "ffv1", "yuv420p10le", 8),
        ("grey.mkv", "ffv1", "gray", 60),
    ],
)
@pytest.mark.filterwarnings("error::rstv_lightning.DamagedVideoWarning")
def test_containers_and_pixel_formats(model, pictures, plain, box, tmp_path, name, codec, pixels, limit):
    prediction = model.predict(encode(tmp_path / name, pictures, codec, pixels), box)
    np.testing.assert_allclose(prediction.time, plain.time, atol=1e-3)
    assert gap(prediction, plain) < limit


@pytest.mark.parametrize("size", [(481, 385), (1600, 1280)])
def test_other_and_odd_resolutions(model, pictures, plain, tmp_path, size):
    scaled = [np.asarray(Image.fromarray(picture).resize(size)) for picture in pictures]
    prediction = model.predict(encode(tmp_path / "a.mp4", scaled, pixels="yuv444p"))
    assert gap(prediction, plain) < 12
    assert np.median(np.linalg.norm(prediction.root - plain.root, axis=1) / plain.root[:, 2]) < 0.02


@pytest.mark.parametrize(("rate", "limit"), [(10, 60), (30000 / 1001, 25), (120, 15), (None, 25)])
def test_other_and_variable_frame_rates(model, pictures, plain, tmp_path, rate, limit):
    times = np.arange(0, 0.98, 1 / rate) if rate else np.delete(np.arange(50), [3, 4, 9, 20, 22, 23, 40]) / 50
    blends = [
        (pictures[int(t)] * (1 - t % 1) + pictures[min(int(t) + 1, 49)] * (t % 1)).round().astype(np.uint8)
        for t in 50 * times + 1e-6
    ]
    prediction = model.predict(encode(tmp_path / "a.mp4", blends, times=None if rate else times, rate=rate or 50))
    np.testing.assert_allclose(prediction.time, times, atol=1e-3)
    assert gap(prediction, plain) < limit


def test_a_folder_of_frames_is_read_in_the_order_of_its_numbers(model, pictures, plain, tmp_path):
    for number, picture in enumerate(pictures, 1):
        Image.fromarray(picture).save(tmp_path / f"frame {number}.PNG")
    (tmp_path / "._frame 1.PNG").write_text("left by a Mac")
    (tmp_path / "notes.txt").write_text("not a frame")
    assert gap(model.predict(tmp_path), plain) < 0.01
    assert model.predict(tmp_path, fps=25).time[-1] == pytest.approx(49 / 25)


def test_a_single_frame(model, pictures, tmp_path):
    prediction = model.predict(encode(tmp_path / "a.mp4", pictures[:1]))
    assert (prediction.tracked.tolist(), prediction.joints.shape) == ([True], (1, 15, 3))
    assert np.isfinite(prediction.joints).all()


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "ffv1"), ("a.avi", "mjpeg"), ("a.webm", "libvpx-vp9")])
def test_a_truncated_file_gives_the_frames_that_it_has_and_says_so(model, pictures, tmp_path, name, codec):
    path = encode(tmp_path / name, pictures, codec, "yuvj420p" if codec == "mjpeg" else "yuv420p")
    os.truncate(path, int(0.6 * path.stat().st_size))
    with pytest.warns(DamagedVideoWarning, match="truncated"):
        assert 10 < model.predict(path).tracked.sum() < 40


def test_an_absurd_frame_size_is_refused_before_decoding(model, tmp_path, monkeypatch):
    path = encode(tmp_path / "a.mkv", [np.zeros((2, 8200, 3), np.uint8)], "ffv1")
    monkeypatch.setattr(av, "VideoFrame", None)
    with pytest.raises(InputError, match="the limit is 8192"):
        model.predict(path)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_stream_is_half_a_window_and_the_halo_behind_and_agrees_with_the_file(model, pictures, plain, threads):
    taken = []
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    rows = [(len(taken), row) for row in model.stream(taken.append(picture) or picture for picture in pictures)]
    assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    assert [count for count, _ in rows] == [min(frame + 1 + 12 + 1, 50) for frame in range(50)]
    for name in ("joints", "root", "boxes", "time"):
        np.testing.assert_allclose([getattr(row, name) for _, row in rows], getattr(plain, name), atol=0.01)


@pytest.mark.parametrize("frames", [[np.zeros((9, 9))], [(0.1, np.zeros((9, 9, 3), np.uint8))] * 2])
def test_bad_frames_in_a_stream_are_named(model, frames):
    with pytest.raises(InputError, match="frame"):
        list(model.stream(frames))
