import json
import os

import pytest
from support import REPOSITORY, TINY, edit, rstv, snapshot


def test_a_run_ends_with_a_model_figures_and_a_table(run, recordings):
    out, printed = run
    assert sorted(path.name for path in (out / "model").iterdir()) == ["config.json", "weights.safetensors"]
    assert str(recordings) not in (out / "model/config.json").read_text()
    metrics = json.loads((out / "metrics.json").read_text())
    assert (metrics["frames"], metrics["validation"]["protocol"]["split"]) == (120, "val")
    assert sum(action["mpjpe"] for action in metrics["per_action"].values()) / 4 == pytest.approx(metrics["mpjpe"])
    assert sum(metrics["per_joint"].values()) / 15 == pytest.approx(metrics["mpjpe"])
    assert f"{metrics['per_action']['squat']['mpjpe']:.1f}" in next(x for x in printed.splitlines() if "squat" in x)
    assert len(list(out.glob("wandb/offline-run-*"))) == 1


def test_a_seed_repeats_a_run_from_a_cold_or_warm_cache(run, recordings, tmp_path):
    before, data = snapshot(recordings), ["data=folder", f"data.root={recordings}", "logger=csv", *TINY]
    rstv(*data, f"hydra.run.dir={tmp_path}/cold", f"cache_dir={tmp_path}/cache", program=[REPOSITORY / "train.py"])
    rstv("train", "-m", "seed=0,1", *data, f"hydra.sweep.dir={tmp_path}/warm")
    first, cold, warm, other = (
        (folder / "model/weights.safetensors").read_bytes()
        for folder in (run[0], tmp_path / "cold", tmp_path / "warm/0", tmp_path / "warm/1")
    )
    assert first == cold == warm != other
    assert (run[0] / "metrics.json").read_text() == (tmp_path / "cold/metrics.json").read_text()
    assert "regressor/val_mpjpe" in (tmp_path / "cold/logs/metrics.csv").read_text()
    assert snapshot(recordings) == before


def test_label_boxes_and_fresh_volumes_learn_without_a_feature_cache(recordings, tmp_path):
    settings = ["motion=labels", "volumes.mode=on_the_fly", "features.crop_size=32", "features.levels=[8]", "window=8"]
    short = ["trainer.max_epochs=1", "regressor.schedule.min_epoch_steps=80", "regressor.schedule.batch_size=16"]
    data = ["data=folder", f"data.root={recordings}", "data.subjects=S1", f"cache_dir={tmp_path}/cache"]
    rstv("train", *data, *settings, *short, "logger=csv", f"hydra.run.dir={tmp_path}/run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["protocol"]["split"], metrics["protocol"]["boxes"]) == ("val", "labels")
    assert metrics["mpjpe"] < 0.75 * metrics["mean_pose_mpjpe"]
    assert not (tmp_path / "cache/cells").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("windw=12", "windw"),
        ("window=-4", "window = -4"),
        ("window=10", "multiple of features.temporal_cell"),
        ("features=sift", "hog3d"),
        ("data=folder", "data.root is needed"),
    ],
)
def test_wrong_settings_fail_before_any_work(tmp_path, override, message):
    done = rstv("train", override, f"cache_dir={tmp_path}/cache", f"hydra.run.dir={tmp_path}/run", fails=True)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("spoil", "override", "message"),
    [
        (lambda f: os.truncate(f / "S3/punch.cam1.mp4", 3000), "window=8", "punch.cam1.mp4 cannot be decoded"),
        (lambda f: edit(f / "dataset.yaml", "head:", "skull:"), "window=8", "'skull'"),
        (lambda f: None, "window=48", "longer than every training clip"),
    ],
)
def test_bad_data_fails_before_training(folder, tmp_path, spoil, override, message):
    spoil(folder)
    done = rstv("train", "data=folder", f"data.root={folder}", override, f"hydra.run.dir={tmp_path}/run", fails=True)
    assert message in done.stderr.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_earlier_runs_and_datasets_are_never_written_to(run, recordings):
    before = snapshot(run[0]), snapshot(recordings)
    for words in (["train"], ["evaluate", f"model={run[0]}/model"]):
        assert "is not empty" in rstv(*words, f"hydra.run.dir={run[0]}", fails=True).stderr
    assert "is not empty" in rstv("train", "-m", "seed=1,2", f"hydra.sweep.dir={run[0]}", fails=True).stderr
    assert "inside the dataset" in rstv("train", "data=folder", "data.root=.", cwd=recordings, fails=True).stderr
    assert (snapshot(run[0]), snapshot(recordings)) == before
