import csv
import shutil
import signal

import numpy as np
import pytest
import torch
from support import DEVICES, STORED, figures, pretrain_config, rstv, started, wait_for, weights

from rstv_lightning import PoseEstimator
from rstv_lightning.ready.stored import shipped
from rstv_lightning.training.pretraining.job import pretrain

QUICK = ["pool=2", "validation_pictures=16", "tuned_for=cpu", "trainer.enable_progress_bar=false"]
SCRATCH = [*QUICK, "pretrained=false", "networks=[small,detector]", "trainer.accelerator=cpu", "logger=csv"]
SCRATCH += ["batch_size=6", "steps=30", "epoch_steps=15", "detector.step_share=1", "detector.batch_share=1"]
SCRATCH += ["small.learning_rate=0.01", "detector.learning_rate=0.02"]
BRIEF = [*QUICK, "batch_size=4", "trainer.max_steps=2"]


@pytest.fixture(scope="module")
def scratch(assets, tmp_path_factory):
    out = tmp_path_factory.mktemp("pretraining") / "run"
    rstv("pretrain", f"assets={assets}", *SCRATCH, f"hydra.run.dir={out}")
    return out


def test_a_short_run_from_random_weights_learns(scratch):
    small, detector = figures(scratch)["networks"].values()
    assert small["after"]["mpjpe"] < 0.9 * small["before"]["mpjpe"]
    assert small["after"]["photo_error"] < 0.8 * small["before"]["photo_error"]
    assert detector["after"]["loss"] < 0.9 * detector["before"]["loss"]
    curves = next(csv.reader((scratch / "logs/metrics.csv").open()))
    assert {"small/val_mpjpe", "detector/val_centre_error", "val/small_mpjpe"} <= set(curves)
    assert PoseEstimator.load(scratch / "model").features.network_names == ["detector", "small"]


def test_a_stopped_run_resumes_to_the_same_weights_but_not_on_other_assets(assets, scratch, tmp_path):
    own = shutil.copytree(assets, tmp_path / "assets")
    out = tmp_path / "run"
    process = started("pretrain", f"assets={own}", *SCRATCH, f"hydra.run.dir={out}")
    wait_for((out / "checkpoints/small.ckpt").exists, process)
    process.send_signal(signal.SIGTERM)
    assert process.wait() != 0
    assert not (out / "model").exists()
    (own / "photos.pkl").rename(own / "aside")
    assert "assets has changed" in rstv("pretrain", f"resume={out}", fails=True).stderr
    (own / "aside").rename(own / "photos.pkl")
    rstv("pretrain", f"resume={out}")
    assert weights(out) == weights(scratch)
    assert figures(out) == figures(scratch)


@pytest.mark.parametrize("device", DEVICES)
def test_the_ready_model_trains_on_into_one_that_predicts(assets, tmp_path, device):
    out = tmp_path / "run"
    rstv("pretrain", f"assets={assets}", "init=ready", *BRIEF, f"trainer.accelerator={device}", f"hydra.run.dir={out}")
    assert list(figures(out)["networks"]) == ["large", "small", "detector"]
    assert (out / "samples.jpg").exists()
    assert list(out.glob("wandb/offline-run-*/files/media/images/val/*"))
    model = PoseEstimator.load(out / "model", "cpu-batched")
    for name, network in model.features.networks.items():
        last = list(network.weights)[-1]
        assert not torch.equal(network.weights[last].float(), shipped(name).weights[last].float())
    ours, ready = (own.predict(STORED / "clip.mp4") for own in (model, PoseEstimator.load("ready", "cpu-batched")))
    assert ours.tracked.all()
    assert np.linalg.norm(ours.joints - ready.joints, axis=-1).mean() < 60


def test_a_large_network_teaches_the_small_one(assets, tmp_path):
    learned = []
    for init in ("ready", "ready-fast"):
        words = [f"assets={assets}", f"init={init}", "networks=small", "trainer.accelerator=cpu", "logger=csv"]
        pretrain(pretrain_config(*BRIEF, *words), tmp_path / init)
        learned.append(PoseEstimator.load(tmp_path / init / "model").features.networks["small"].weights["whole.bias"])
    assert not torch.equal(*learned)


def test_a_sweep_on_two_ranks_trains_only_the_named_network(assets, tmp_path):
    words = ["init=ready-fast", "networks=small", "logger=tensorboard", "trainer.accelerator=cpu", "trainer.devices=2"]
    done = rstv("pretrain", "-m", f"assets={assets}", *BRIEF, *words, "seed=0,1", f"hydra.sweep.dir={tmp_path}/sweep")
    assert "Best on validation" in done.stdout
    assert weights(tmp_path / "sweep/0") != weights(tmp_path / "sweep/1")
    small, detector = figures(tmp_path / "sweep/0")["networks"].values()
    assert small["before"] != small["after"]
    assert detector["before"] == detector["after"]
    writers = {path.name.split(".")[-2] for path in tmp_path.glob("sweep/0/tensorboard/events*")}  # their process ids
    assert len(writers) == 1
    assert "Best on validation" in rstv("pretrain", f"resume={tmp_path}/sweep").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "assets is needed; add assets=DIR"),
        (["assets=ASSETS/none"], "people.npz does not exist"),
        (["assets=ASSETS", "networks=[large]"], "needs the networks small and detector"),
        (["assets=ASSETS", "batch_size.gpu=0"], "batch_size = 0"),
        (["assets=ASSETS", f"init={STORED / 'model'}"], "has no ready networks"),
        (["assets=ASSETS"], "set pretrained=false or init=ready"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(assets, tmp_path, monkeypatch, words, message):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    words = [word.replace("ASSETS", str(assets)) for word in words]
    assert message in rstv("pretrain", *words, f"hydra.run.dir={tmp_path}/run", fails=True).stderr
    assert not (tmp_path / "run").exists()
