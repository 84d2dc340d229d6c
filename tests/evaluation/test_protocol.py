import pytest
import torch

from rstv_lightning.config import Protocol
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.evaluation.protocol import Scoring
from rstv_lightning.io.cache.entries import Cache


def scored(model, dataset, out=None, cache=None, detector=None, trim=0):
    return Scoring(model, dataset, Protocol(seed=0, detector=detector, trim=trim), cache).evaluate("test", out).metrics


@pytest.fixture
def dataset(recordings):
    return read_dataset(recordings, {"subject": ["S3"], "action": ["walk", "squat"]})


def test_a_lost_frame_is_scored_as_the_mean_pose(model, dataset):
    for network in model.tracker.networks.values():
        network.output.bias.data[3] = -1000  # the logit that anyone is there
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


def test_cached_observations_give_the_same_figures_and_decode_nothing(model, dataset, tmp_path, monkeypatch):
    plain = scored(model, dataset)
    first = scored(model, dataset, cache=Cache(tmp_path))
    monkeypatch.setattr("av.open", None)
    assert plain == first == scored(model, dataset, cache=Cache(tmp_path))


def test_scanning_scores_like_a_label_box_and_trimming_drops_the_ends(model, dataset):
    plain = scored(model, dataset)
    found = scored(model, dataset, detector="scan")
    assert (found["coverage"], found["protocol"]["clips"][0]["box"]) == (1, None)
    assert found["mpjpe"] == pytest.approx(plain["mpjpe"], abs=3)
    trimmed, outcomes = Scoring(model, dataset, Protocol(seed=0, detector=None, trim=12)).evaluate("test")
    middles = [o.predicted - model.skeleton.relative(c.joints) for o, c in zip(outcomes, dataset.clips, strict=True)]
    assert trimmed["frames"] == 12
    assert trimmed["mpjpe"] == pytest.approx(float(torch.stack(middles)[:, 12:18].norm(dim=-1).mean()), rel=1e-5)
