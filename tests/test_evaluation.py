import pytest
import torch

from rstv_lightning.datasets.folder import read_folder
from rstv_lightning.evaluation.protocol import evaluate_clips


@pytest.fixture
def dataset(recordings):
    return read_folder(recordings, {"subject": ["S3"], "action": ["walk", "squat"]})


def test_a_lost_frame_is_scored_as_the_mean_pose(model, dataset):
    model.follow = lambda box: lambda frame: None
    metrics = evaluate_clips(model, dataset, "test", 0)
    truth = torch.cat([clip.joints - clip.joints[:, :1] for clip in dataset.clips])
    assert metrics["mpjpe"] == pytest.approx(float((truth - model.mean_pose).norm(dim=-1).mean()), rel=1e-5)
    assert (metrics["frames"], metrics["coverage"], metrics["tracker"]["held"]) == (60, 0, 0)


def test_labels_after_the_first_frame_do_not_reach_the_predictions(model, dataset, tmp_path):
    dataset.clips[0].joints[:3] = torch.nan
    honest = evaluate_clips(model, dataset, "test", 0, out=tmp_path / "a")
    assert (honest["frames"], honest["protocol"]["clips"][0]["start"]) == (57, 3)
    assert honest["mpjpe"] < 0.6 * honest["mean_pose_mpjpe"]
    dataset.clips[0].joints[4:] += 80 * torch.randn(26, 15, 3)
    assert evaluate_clips(model, dataset, "test", 0, out=tmp_path / "b")["mpjpe"] > honest["mpjpe"]
    assert (tmp_path / "a/000-walk.cam1.npz").read_bytes() == (tmp_path / "b/000-walk.cam1.npz").read_bytes()
