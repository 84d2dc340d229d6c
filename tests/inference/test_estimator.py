import json
import shutil
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch
from support import STORED, edit, posed, tracks_of

from rstv_lightning import InputError, PoseEstimator
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.video import read_frames, write_video

CLIP = STORED / "clip.mp4"
CAMERA = Camera.assumed((320, 256), 1.2)


def distance(a, b):
    return np.linalg.norm(a - b, axis=-1)


def test_a_model_stored_in_format_1_gives_its_poses(model, box):
    assert json.loads((STORED / "model/config.json").read_text())["format_version"] == 1
    assert sum(path.stat().st_size for path in (STORED / "model").iterdir()) < 1_000_000
    prediction = model.predict(CLIP, box, STORED / "calibration.toml", "cam1")
    expected = np.load(STORED / "expected.npz")
    assert prediction.tracked.all()
    assert prediction.joint_names.tolist() == expected["joint_names"].tolist()
    # Builds of FFmpeg round colours differently, which moves the box by a fraction of a pixel.
    assert distance(prediction.joints, expected["joints"]).mean() < 3
    assert distance(prediction.root, expected["root"]).mean() < 15


def test_an_encoder_stored_in_format_1_gives_its_poses(model, box):
    encoder = PoseEstimator.load(STORED / "encoder", "cpu")
    encoder.tracker = model.tracker
    prediction = encoder.predict(CLIP, box, STORED / "calibration.toml", "cam1")
    expected = np.load(STORED / "expected_encoder.npz")
    assert distance(prediction.joints, expected["joints"]).mean() < 3
    assert distance(prediction.root, expected["root"]).mean() < 15
    assert np.abs(prediction.confidence - expected["confidence"]).mean() < 0.01


def test_a_saved_copy_is_the_same_model(model, box, tmp_path):
    model.save(tmp_path / "copy")
    copy = PoseEstimator.load(shutil.move(tmp_path / "copy", tmp_path / "moved"), "cpu")
    torch.testing.assert_close(copy.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert distance(copy.predict(CLIP, box).joints, model.predict(CLIP, box).joints).mean() < 0.5
    copy.save(tmp_path / "again")
    again = PoseEstimator.load(tmp_path / "again", "cpu")
    np.testing.assert_array_equal(again.predict(CLIP, box).joints, copy.predict(CLIP, box).joints)
    with pytest.raises(InputError, match="not empty"):
        model.save(tmp_path / "moved")


@pytest.mark.parametrize("chunk_size", [1, 7, 1000])
def test_chunk_size_does_not_matter(model, box, chunk_size):
    expected = model.predict(CLIP, box).joints
    model.chunk_size = chunk_size
    np.testing.assert_allclose(model.predict(CLIP, box).joints, expected, atol=0.01)


def test_nothing_looks_further_ahead_than_half_a_window_and_the_halo(model, box):
    whole, part = (posed(model, tracks_of(model, box).observe(islice(read_frames(CLIP), n)), CAMERA) for n in (50, 30))
    settled = 30 - model.spec.window // 2 - 1
    np.testing.assert_allclose(part.joints[:settled], whole.joints[:settled], atol=0.01)
    assert distance(part.joints[-1], whole.joints[29]).mean() > 1


def test_a_mirrored_video_gives_the_mirrored_pose(model, box, tmp_path):
    write_video(tmp_path / "m.mp4", ((frame.time, frame.image[:, ::-1]) for frame in read_frames(CLIP)), 50)
    left, top, width, height = box
    mirrored = torch.from_numpy(model.predict(tmp_path / "m.mp4", [319 - left - width, top, width, height]).joints)
    plain = model.predict(CLIP, box).joints
    assert distance(model.skeleton.mirrored(mirrored).numpy(), plain).mean() < 25
    assert distance(mirrored.numpy() * [-1, 1, 1], plain).mean() > 100  # without exchanging left and right


def test_half_the_frame_rate_gives_nearly_the_same_poses(model, box, tmp_path):
    write_video(tmp_path / "slow.mp4", ((frame.time, frame.image) for frame in list(read_frames(CLIP))[::2]), 25)
    slow = model.predict(tmp_path / "slow.mp4", box)
    plain = model.predict(CLIP, box)
    np.testing.assert_allclose(slow.time, plain.time[::2])
    assert distance(slow.joints, plain.joints[::2]).mean() < 30


def test_frames_with_nobody_have_no_pose_and_no_window_spans_them(model, box):
    def predict(frames, lost):
        seen = enumerate(tracks_of(model, box).observe(frames))
        return posed(model, (one._replace(box=None) if row in lost else one for row, one in seen), CAMERA)

    gapped = predict(read_frames(CLIP), {20, 21, 23})
    before = predict(islice(read_frames(CLIP), 20), ())
    assert np.flatnonzero(~gapped.tracked).tolist() == [20, 21, 23]
    for rows in (gapped.joints, gapped.root, gapped.boxes):
        assert np.isnan(rows[~gapped.tracked]).all()
        assert np.isfinite(rows[gapped.tracked]).all()
    np.testing.assert_allclose(gapped.joints[:20], before.joints, atol=0.01)


def test_an_empty_room_is_not_tracked_and_the_person_is_found_again(model, box, tmp_path):
    frames = list(read_frames(CLIP))
    room = np.tile(frames[0].image[:, :40], (1, 8, 1))
    write_video(tmp_path / "a.mp4", ((f.time, room if 20 <= i < 25 else f.image) for i, f in enumerate(frames)), 50)
    assert np.flatnonzero(~model.predict(tmp_path / "a.mp4", box).tracked).tolist() == list(range(20, 25))


@pytest.mark.parametrize("bad", [[1, 2, 3], [10, 10, 0, 50], [900, 10, 50, 50], [np.nan, 1, 9, 9]])
def test_bad_boxes_are_refused(model, bad):
    with pytest.raises(InputError, match="left, top, width, height"):
        model.predict(CLIP, bad)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: (m / "weights.safetensors").unlink(), r"weights\.safetensors does not exist"),
        (lambda m: (m / "weights.safetensors").write_bytes(b"x"), "does not match its checksum"),
        (lambda m: (m / "config.json").write_text("{"), "not JSON"),
        (lambda m: (m / "config.json").write_text("[]"), "not JSON"),
        (lambda m: edit(m / "config.json", '"format_version": 1', '"format_version": 9'), "upgrade"),
        (lambda m: edit(m / "config.json", '"span"', '"spam"'), "span is missing"),
        (lambda m: edit(m / "config.json", '"window": 24', '"window": 12'), "do not fit"),
    ],
)
def test_a_damaged_model_is_named(tmp_path, spoil, message):
    spoil(shutil.copytree(STORED / "model", tmp_path / "m"))
    with pytest.raises(InputError, match=message):
        PoseEstimator.load(tmp_path / "m")


def test_prediction_needs_neither_lightning_nor_hydra(box):
    program = (
        "import sys, rstv_lightning as r;"
        f"r.PoseEstimator.load({str(STORED / 'model')!r}).predict({str(CLIP)!r}, {box});"
        "print({'pytorch_lightning', 'hydra', 'omegaconf', 'wandb'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
