import pytest
import torch

from rstv_lightning.config import Protocol
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.evaluation.protocol import Scoring


def scored(model, dataset, out=None, cache=None, detector=None, trim=0):
    return Scoring(model, dataset, Protocol(seed=0, detector=detector, trim=trim), cache).evaluate("test", out).metrics


@pytest.fixture
def dataset(recordings):
    return read_dataset(recordings, {"subject": ["S3"], "action": ["walk", "squat"]})


def test_a_lost_frame_is_scored_as_the_mean_pose(model, dataset):
    model.follow = lambda *start: lambda frame: None
    metrics = scored(model, dataset)
    truth = torch.cat([clip.joints - clip.joints[:, :1] for clip in dataset.clips])
    assert metrics["mpjpe"] == pytest.approx(float((truth - model.mean_pose).norm(dim=-1).mean()), rel=1e-5)
    assert (metrics["frames"], metrics["coverage"], metrics["tracker"]["held"]) == (60, 0, 0)


def test_labels_after_the_first_frame_do_not_reach_the_predictions(model, dataset, tmp_path):
    dataset.clips[0].joints[:3] = torch.nan
    honest = scored(model, dataset, out=tmp_path / "a")
    assert (honest["frames"], honest["protocol"]["clips"][0]["start"]) == (57, 3)
    assert honest["mpjpe"] < 0.6 * honest["mean_pose_mpjpe"]
    dataset.clips[0].joints[4:] += 80 * torch.randn(26, 15, 3)
    assert scored(model, dataset, out=tmp_path / "b")["mpjpe"] > honest["mpjpe"]
    assert (tmp_path / "a/predictions/000-walk.cam1.npz").read_bytes() == (
        tmp_path / "b/predictions/000-walk.cam1.npz"
    ).read_bytes()
