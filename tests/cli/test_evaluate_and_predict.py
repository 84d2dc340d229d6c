import json
import os
import shutil

import numpy as np
import pytest
from routes import DEVICES, assert_agree
from support import STORED, encode, rstv

from rstv_lightning import PoseEstimator
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.io.video import read_frames
from rstv_lightning.reports.drawing import LEFT, RIGHT


@pytest.mark.parametrize("device", ["cpu", *DEVICES])
def test_evaluate_and_predict_give_the_same_poses(model, recordings, tmp_path, device):
    data = ["data=folder", f"data.root={recordings}", "data.actions=[walk]", f"device={device}"]
    rstv("evaluate", f"model={STORED}/model", *data, f"hydra.run.dir={tmp_path}/e")
    [record] = json.loads((tmp_path / "e/metrics.json").read_text())["protocol"]["clips"]
    video = recordings / "S3/walk.cam1.mp4"
    calibration = recordings / "calibration.toml"
    options = ["--box", ",".join(map(str, record["box"])), "--calibration", calibration, "--camera", "cam1"]
    options += ["--device", device]
    rstv(
        "predict", STORED / "model", video, *options, "--out", tmp_path / "p", env=os.environ | {"OMP_NUM_THREADS": "3"}
    )

    scored = np.load(tmp_path / "e" / record["predictions"])
    predicted = np.load(tmp_path / "p/walk.cam1.npz")
    from_python = PoseEstimator.load(STORED / "model", device).predict(video, record["box"], calibration, "cam1")
    assert (tmp_path / "e/report.html").exists()
    arrays = {"joints", "root", "boxes", "tracked", "time", "confidence", "pixels"}
    facts = {"joint_names", "video", "size_source", "rotation", "translation", "up", "calibration_units"}
    assert set(predicted) == arrays | facts
    assert predicted["tracked"].all()
    for name in arrays:
        np.testing.assert_allclose(predicted[name], scored[name], atol=0.05)
        np.testing.assert_allclose(predicted[name], getattr(from_python, name), atol=0.05)
    assert_agree(from_python, model.predict(video, record["box"], calibration, "cam1"))

    [clip] = read_dataset(recordings, {"subject": ["S3"], "action": ["walk"]}).clips
    true_root = clip.joints[:, 0].numpy()
    assert np.median(np.linalg.norm(predicted["root"] - true_root, axis=1) / true_root[:, 2]) < 0.12

    frames = list(read_frames(tmp_path / "p/walk.cam1.mp4"))
    assert [frame.time for frame in frames] == pytest.approx(predicted["time"])
    picture = frames[15].image.astype(int)
    labels = clip.camera.project(clip.joints[15]).numpy() * 480 / 256
    for colour, side in ((LEFT, "left"), (RIGHT, "right")):
        drawn = np.argwhere(np.abs(picture - colour).max(-1) < 40)[:, ::-1]
        assert np.linalg.norm(drawn - labels[model.skeleton.names.index(f"{side}_knee")], axis=1).min() < 15
        assert (drawn[:, 0] > 600).sum() > 100  # the second view


def test_predict_overwrites_nothing_not_even_its_video(tmp_path):
    video = shutil.copy(STORED / "clip.mp4", tmp_path / "Walking_1_(C1).mp4")
    done = rstv("predict", STORED / "model", video, "--box", "-5,10,200,200", "--out", tmp_path, fails=True)
    assert "already exists" in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [(STORED / "clip.mp4").read_bytes()]


def test_a_damaged_model_gives_one_line(tmp_path):
    shutil.copytree(STORED / "model", tmp_path / "m")
    (tmp_path / "m/weights.safetensors").write_bytes(b"")
    for words in (["predict", "m", STORED / "clip.mp4", "--box", "1,1,99,99"], ["evaluate", "model=m"]):
        [line] = rstv(*words, cwd=tmp_path, fails=True).stderr.splitlines()
        assert "is damaged" in line


def test_a_batch_outlives_bad_videos_and_keeps_namesakes_apart(model, tmp_path):
    for name in ("a/clip.mp4", "b/Clip.mov", "clip-2.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(STORED / "clip.mp4", tmp_path / name)
    (tmp_path / "bad.mp4").write_text("not a video")
    encode(tmp_path / "cut.mkv", [frame.image for frame in read_frames(STORED / "clip.mp4")], "ffv1")
    os.truncate(tmp_path / "cut.mkv", (tmp_path / "cut.mkv").stat().st_size // 2)
    videos = ["a/clip.mp4", "bad.mp4", "gone.mp4", "b/Clip.mov", "cut.mkv", "clip-2.mp4"]
    options = ["--format", "npz,csv,trc,bvh", "--device", "cpu"]
    done = rstv("predict", STORED / "model", *videos, *options, cwd=tmp_path, fails=True)
    assert ["bad.mp4" in done.stderr, "gone.mp4" in done.stderr, "truncated" in done.stderr] == [True] * 3
    assert "assumed to be level" in done.stdout
    written = {path.name for path in (tmp_path / "predictions").iterdir() if path.is_file()}
    assert written == {
        f"{s}.{kind}" for s in ("clip", "Clip-3", "cut", "clip-2") for kind in ("npz", "csv", "trc", "bvh")
    }
    assert 20 < len(np.load(tmp_path / "predictions/cut.npz")["time"]) < 30
    np.testing.assert_array_equal(
        np.load(tmp_path / "predictions/Clip-3.npz")["joints"], model.predict(STORED / "clip.mp4").joints
    )
