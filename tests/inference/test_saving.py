import numpy as np
import pytest
import torch
from support import STORED

from rstv_lightning import PoseEstimator


def test_a_failed_export_costs_no_model(model, tmp_path, monkeypatch):
    def export(*arguments, **options):
        assert (tmp_path / "model/weights.safetensors").exists()
        raise ImportError("no exporter")

    monkeypatch.setattr(torch.onnx, "export", export)
    with pytest.warns(UserWarning, match="without ONNX graphs.*no exporter"):
        model.save(tmp_path / "model")
    saved = PoseEstimator.load(tmp_path / "model", "cpu")
    poses = [own.predict(STORED / "clip.mp4", detector="scan").joints for own in (saved, model)]
    np.testing.assert_allclose(*poses, atol=0.1, equal_nan=False)
