"""The graphs that a saved model predicts with, against the PyTorch networks that they came from."""

import os
import shutil
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
from support import REPOSITORY, STORED, edit

from rstv_lightning import InputError, PoseEstimator
from rstv_lightning.features.cnn import Encoder, ExportedEncoder
from rstv_lightning.io.video import read_frames
from rstv_lightning.motion.tracker import ExportedTracker
from rstv_lightning.nn.graphs import Graph

CLIP = STORED / "clip.mp4"
BOXES = torch.tensor([[150.0, 130, 200], [170, 120, 180]])


@pytest.fixture(scope="module")
def original():
    """The stored tracker, with an untrained encoder on a timm backbone."""
    tracking, encoding = (PoseEstimator.load(STORED / name, "cpu") for name in ("model", "encoder"))
    changes = {"backbone": "mobilenetv3_small_050", "crop_size": 32, "both_ways": True}
    features = encoding.spec.features.model_copy(update=changes)
    torch.manual_seed(0)
    model = PoseEstimator(encoding.spec.model_copy(update={"motion": tracking.spec.motion, "features": features}))
    model.tracker = tracking.tracker
    model.features.train()(torch.rand(8, 3, 32, 32))
    return model.eval()


@pytest.fixture(scope="module")
def saved(original, tmp_path_factory):
    original.save(folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.mark.parametrize("lean", [False, True])
def test_graphs_answer_as_their_networks_do(original, saved, lean):
    model = PoseEstimator.load(saved, "cpu", lean=lean)
    frame = next(read_frames(CLIP))
    assert isinstance(model.predictor().features, ExportedEncoder)
    assert model.predictor().tracker.graphs.keys() == {"coarse", "fine"}
    with torch.no_grad():
        for count in (1, 7):
            crops = torch.rand(1, count, 3, 32, 32)
            expected = original.features.per_frame(crops)
            torch.testing.assert_close(model.predictor().features.per_frame(crops), expected, atol=1e-5, rtol=1e-4)
        for name in ("coarse", "fine"):
            patches = original.tracker.cut(name, [frame] * 2, BOXES).pixels
            found, expected = (own.estimate(name, patches) for own in (model.predictor().tracker, original.tracker))
            torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_graphs_stored_in_format_1_answer_as_their_networks_do():
    model = PoseEstimator.load(STORED / "graphs", "cpu")
    frame = next(read_frames(CLIP))
    assert isinstance(model.predictor().tracker, ExportedTracker)
    patches = model.tracker.cut("fine", [frame] * 2, BOXES).pixels
    with torch.no_grad():
        found, expected = (own.estimate("fine", patches) for own in (model.predictor().tracker, model.tracker))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_a_changed_network_or_description_is_not_answered_by_its_old_graph(saved, tmp_path):
    model = PoseEstimator.load(saved, "cpu")
    with torch.no_grad():
        model.features.output.bias.data += 1
        model.tracker.networks["fine"].output.bias.data += 1
    assert isinstance(model.predictor().features, Encoder)
    assert not isinstance(model.predictor().tracker, ExportedTracker)

    edit(shutil.copytree(saved, tmp_path / "m") / "config.json", '"both_ways": true', '"both_ways": false')
    assert not PoseEstimator.load(tmp_path / "m", "cpu", lean=True).predictor().features.both_ways


def test_a_lean_model_can_be_copied_but_not_saved(saved, box, tmp_path):
    model = PoseEstimator.load(saved, "cpu", lean=True)
    poses = model.predict(CLIP, box).joints
    assert np.linalg.norm(deepcopy(model).predict(CLIP, box).joints - poses, axis=-1).mean() < 0.5
    with pytest.raises(InputError, match="without lean"):
        model.save(tmp_path / "m")


def test_a_backbone_that_cannot_be_exported_is_still_saved(monkeypatch, tmp_path):
    def fail(*_):
        raise NotImplementedError

    model = PoseEstimator.load(STORED / "encoder", "cpu")
    model.tracker = None
    model.spec = model.spec.model_copy(update={"motion": None})
    monkeypatch.setattr(Graph, "of", fail)
    with pytest.warns(UserWarning, match="stays in PyTorch"):
        model.save(tmp_path / "m")
    torch.testing.assert_close(PoseEstimator.load(tmp_path / "m", "cpu", lean=True).state_dict(), model.state_dict())


def test_graphs_name_no_paths(saved):
    data = (saved / "weights.safetensors").read_bytes()
    assert str(REPOSITORY).encode() not in data
    assert b"site-packages" not in data


def test_the_command_needs_no_timm_and_onnx_runtime_keeps_no_telemetry(saved, tmp_path):
    (home := tmp_path / "home").mkdir()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    program = "import sys; from rstv_lightning.cli.main import main; main()"
    program += "; print({'timm', 'onnxruntime'} & set(sys.modules))"
    words = [sys.executable, "-c", program, "predict", saved, CLIP, "--device", "cpu", "--out", tmp_path / "out"]
    PoseEstimator.load(saved, "cpu").detector("auto")  # the first use prepares the ready networks' graphs
    printed = subprocess.check_output(words, text=True, env=inherited | {"HOME": str(home)})
    assert printed.endswith("{'onnxruntime'}\n")
    assert not list(home.iterdir())  # where it would keep its identifier and its events
