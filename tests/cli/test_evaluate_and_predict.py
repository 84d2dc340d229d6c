import json
import shutil

import numpy as np
import pytest
from support import REPOSITORY, STORED, rstv

from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.io.video import read_frames
from rstv_lightning.reports.drawing import LEFT, RIGHT


def test_evaluate_repeats_the_figures_of_training(run, tmp_path):
    rstv(f"model={run[0]}/model", f"hydra.run.dir={tmp_path}/e", program=[REPOSITORY / "evaluate.py"])
    trained = json.loads((run[0] / "metrics.json").read_text())
    del trained["validation"]
    assert json.loads((tmp_path / "e/metrics.json").read_text()) == trained


def test_evaluate_and_predict_give_the_same_poses(model, recordings, tmp_path):
    data = ["data=folder", f"data.root={recordings}", "data.actions=[walk]"]
    rstv("evaluate", f"model={STORED}/model", *data, f"hydra.run.dir={tmp_path}/e")
    [record] = json.loads((tmp_path / "e/metrics.json").read_text())["protocol"]["clips"]
    video, calibration = recordings / "S3/walk.cam1.mp4", recordings / "calibration.toml"
    options = ["--box", ",".join(map(str, record["box"])), "--calibration", calibration, "--camera", "cam1"]
    rstv("predict", STORED / "model", video, *options, "--out", tmp_path / "p")

    scored, predicted = np.load(tmp_path / "e" / record["predictions"]), np.load(tmp_path / "p/walk.cam1.npz")
    from_python = model.predict(video, record["box"], calibration, "cam1")
    assert sorted(predicted) == ["boxes", "joint_names", "joints", "root", "time", "tracked"]
    assert predicted["tracked"].all()
    for name in ("joints", "root", "boxes", "time"):
        np.testing.assert_allclose(predicted[name], scored[name], atol=0.05)
        np.testing.assert_allclose(predicted[name], getattr(from_python, name), atol=0.05)

    [clip] = read_dataset(recordings, {"subject": ["S3"], "action": ["walk"]}).clips
    true_root = clip.joints[:, 0].numpy()
    assert np.median(np.linalg.norm(predicted["root"] - true_root, axis=1) / true_root[:, 2]) < 0.12

    frames = list(read_frames(tmp_path / "p/walk.cam1.mp4"))
    assert [frame.time for frame in frames] == pytest.approx(predicted["time"])
    picture, labels = frames[15].image.astype(int), clip.camera.project(clip.joints[15]).numpy() * 480 / 256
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
