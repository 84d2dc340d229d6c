import json

import numpy as np
import pytest
import torch
from support import STORED, TINY_CNN, edit, rstv

from rstv_lightning import InputError, PoseEstimator

CLIP = STORED / "clip.mp4"
CALIBRATION = STORED / "calibration.toml"


@pytest.fixture(scope="module")
def sweep(recordings, tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    data = ["data=folder", f"data.root={recordings}", "logger=csv"]
    rstv("train", "-m", *data, *TINY_CNN, "features.precision=bf16-mixed", "window=8,5", f"hydra.sweep.dir={out}")
    return out


@pytest.fixture
def encoder_model(sweep, model):
    """The briefly trained encoder, behind a tracker that works."""
    estimator = PoseEstimator.load(sweep / "0/model", "cpu")
    estimator.tracker = model.tracker
    return estimator


def test_a_window_sweep_trains_the_encoder_once(sweep):
    first, second = (PoseEstimator.load(sweep / job / "model", "cpu") for job in "01")
    assert (first.spec.window, second.spec.window) == (8, 5)
    assert torch.equal(first.features.output.weight, second.features.output.weight)
    assert ["encoder/" in (sweep / job / "logs/metrics.csv").read_text() for job in "01"] == [True, False]


def test_confidence_is_saved_and_chunk_size_does_not_matter(encoder_model, box, tmp_path):
    encoder_model.predict(CLIP, box, CALIBRATION, "cam1").save(tmp_path / "p.npz")
    saved = np.load(tmp_path / "p.npz")
    assert saved["confidence"].shape == (50, 15)
    assert ((saved["confidence"] > 0) & (saved["confidence"] < 1)).all()
    encoder_model.chunk_size = 7
    np.testing.assert_allclose(encoder_model.predict(CLIP, box, CALIBRATION, "cam1").joints, saved["joints"], atol=0.02)


def test_a_stated_height_scales_the_body_and_its_distance(encoder_model, box):
    usual = encoder_model.spec.height
    assert 1450 < usual < 1800  # of the built-in figure's head joint
    plain, tall = (encoder_model.predict(CLIP, box, height=height) for height in (None, 1.2 * usual))
    np.testing.assert_allclose(tall.joints, 1.2 * plain.joints, atol=0.01)
    np.testing.assert_allclose(tall.root, 1.2 * plain.root, atol=0.01)
    with pytest.raises(InputError, match="give it in mm"):
        encoder_model.predict(CLIP, box, height=1.8)


def test_init_alone_takes_the_architecture_onto_another_skeleton(sweep, folder, tmp_path):
    edit(folder / "dataset.yaml", "    head: neck\n", "")
    data = ["data=folder", f"data.root={folder}", "logger=csv"]
    short = ["trainer.max_epochs=1", "trainer.max_steps=2"]
    rstv("train", f"init={sweep}/0/model", *data, *short, f"hydra.run.dir={tmp_path}/run")
    old, new = (PoseEstimator.load(run / "model", "cpu") for run in (sweep / "0", tmp_path / "run"))
    assert (new.spec.features, new.spec.motion, new.spec.window) == (old.spec.features, old.spec.motion, 8)
    assert len(json.loads((tmp_path / "run/metrics.json").read_text())["per_joint"]) == 14
    for name in ("features.backbone.coarse.refine.0.weight", "tracker.networks.coarse.dense.0.weight"):
        assert 0 < (new.get_parameter(name) - old.get_parameter(name)).abs().max() < 0.01
