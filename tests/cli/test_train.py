import csv
import json
import os

import pytest
import torch
from support import REPOSITORY, TINY, edit, figures, rstv, snapshot, train_here, weights
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rstv_lightning import InputError
from rstv_lightning.training.stages.network import RegressorModule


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


def test_a_seed_repeats_a_run_from_a_cold_cache(run, recordings, tmp_path):
    before = snapshot(recordings)
    data = ["data=folder", f"data.root={recordings}", "logger=tensorboard", *TINY]
    rstv(*data, f"hydra.run.dir={tmp_path}/cold", f"cache_dir={tmp_path}/cache", program=[REPOSITORY / "train.py"])
    assert weights(run[0]) == weights(tmp_path / "cold")
    assert figures(run[0]) == figures(tmp_path / "cold")
    assert snapshot(recordings) == before

    events = EventAccumulator(str(tmp_path / "cold/tensorboard")).Reload()
    assert {"fine/val_centre", "coarse/val_centre", "regressor/val_mpjpe"} <= set(events.Tags()["scalars"])
    assert events.Scalars("test/mpjpe")[0].value == pytest.approx(figures(run[0])["mpjpe"])
    assert "test/worst_frames" in events.Tags()["images"]
    assert b"squat" in events.Tensors("test/per_action/text_summary")[0].tensor_proto.string_val[0]

    listing = rstv("cache", "--dir", tmp_path / "cache").stdout
    cells = sum(path.stat().st_size for path in (tmp_path / "cache/cells").glob("*/*"))
    assert f"{cells / 1e6:.1f} MB" in next(line for line in listing.splitlines() if "cells" in line)
    (tmp_path / "cache/cells/notes.txt").write_text("not the cache's")
    rstv("cache", "--dir", tmp_path / "cache", "--clear")
    assert [path.name for path in (tmp_path / "cache").glob("*/*")] == ["notes.txt"]


def test_wandb_holds_the_whole_run_offline(run):
    [folder] = run[0].glob("wandb/offline-run-*")
    [file] = folder.glob("*.wandb")
    records = rstv("leet", "inspect", "--json", file, program=["-m", "wandb"]).stdout
    for wanted in ("fine/val_centre", "coarse/val_loss", "regressor/val_mpjpe", "patch_size", "weights.safetensors"):
        assert wanted in records
    summary = rstv("leet", "summary", file, program=["-m", "wandb"]).stdout
    assert str(figures(run[0])["mpjpe"])[:8] in summary
    [table] = folder.glob("files/media/table/test/per_joint*")
    assert dict(json.loads(table.read_text())["data"]) == figures(run[0])["per_joint"]
    for kind in ("table/test/per_action*", "videos/test/*.mp4", "object3D/test/*"):
        assert list(folder.glob(f"files/media/{kind}"))


def test_checkpoints_hold_only_weights_and_plain_data(run):
    paths = sorted(run[0].glob("checkpoints/*.ckpt"))
    assert [path.stem for path in paths] == ["coarse", "fine", "regressor"]
    assert all(torch.load(path, weights_only=True)["global_step"] == 6 for path in paths)


def test_the_curve_holds_each_logged_steps_own_loss(recordings, tmp_path, monkeypatch):
    measure = RegressorModule.measure
    losses = []

    def noted(self, batch):
        figures = measure(self, batch)
        losses.extend([figures["loss"].item()] * self.training)
        return figures

    monkeypatch.setattr(RegressorModule, "measure", noted)
    data = ["data=folder", f"data.root={recordings}", "data.actions=[walk]", "motion=labels"]
    settings = [word for word in TINY if not word.startswith("motion")]
    train_here(tmp_path, *data, *settings, "trainer.max_epochs=2", "+trainer.log_every_n_steps=4")
    rows = csv.DictReader((tmp_path / "logs/metrics.csv").read_text().splitlines())
    curve = {int(row["step"]): float(row["regressor/train_loss"]) for row in rows if row["regressor/train_loss"]}
    assert curve == pytest.approx({step: losses[step] for step in (3, 7, 11)})


def test_a_loss_that_turns_nan_stops_the_run(recordings, tmp_path):
    settings = ["data=folder", f"data.root={recordings}", *TINY, "motion.fine.learning_rate=1e30"]
    with pytest.raises(InputError, match="the loss of the fine network turned NaN; lower its learning_rate"):
        train_here(tmp_path / "run", *settings)
    assert not (tmp_path / "run/model").exists()


def test_label_boxes_and_fresh_volumes_learn_without_a_feature_cache(recordings, tmp_path):
    settings = ["motion=labels", "volumes.mode=on_the_fly", "features.crop_size=32", "features.levels=[8]", "window=8"]
    short = ["trainer.max_epochs=1", "regressor.schedule.min_epoch_steps=80", "regressor.schedule.batch_size=16"]
    data = ["data=folder", f"data.root={recordings}", "data.subjects=S1", f"cache_dir={tmp_path}/cache"]
    metrics = train_here(tmp_path / "run", *data, "validation.hold_out=stretch", *settings, *short)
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
        ("regressor=temporal", "needs regressor=dn, krr or kde"),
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


def test_evaluate_repeats_the_figures_of_training(run, tmp_path):
    rstv(f"model={run[0]}/model", f"hydra.run.dir={tmp_path}/e", program=[REPOSITORY / "evaluate.py"])
    trained = json.loads((run[0] / "metrics.json").read_text())
    del trained["validation"]
    assert json.loads((tmp_path / "e/metrics.json").read_text()) == trained
