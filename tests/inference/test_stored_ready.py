import numpy as np
import pytest
from support import STORED

from rstv_lightning import PoseEstimator


@pytest.mark.parametrize(("name", "joints"), [("tuned", 15), ("pretrained", 28)])
def test_a_ready_model_stored_in_format_1_gives_its_poses_without_the_shipped_weights(name, joints, monkeypatch):
    monkeypatch.delattr("rstv_lightning.inference.ready_estimator.shipped")
    model = PoseEstimator.load(STORED / name, "cpu")
    prediction = model.predict(STORED / "clip.mp4", None, STORED / "calibration.toml", "cam1")
    expected = np.load(STORED / f"expected_{name}.npz")
    assert prediction.joints.shape == (50, joints, 3)
    assert prediction.joint_names.tolist() == expected["joint_names"].tolist()
    # Builds of FFmpeg round colours differently, which moves the box by a fraction of a pixel.
    assert np.linalg.norm(prediction.joints - expected["joints"], axis=-1).mean() < 8
    assert np.linalg.norm(prediction.root - expected["root"], axis=-1).mean() < 30
