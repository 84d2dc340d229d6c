import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from rstv_lightning.evaluation.scores import PoseScores, tracker_scores
from rstv_lightning.geometry import metrics


def slow_procrustes(predicted, truth):
    source = predicted - predicted.mean(0)
    target = truth - truth.mean(0)
    turned = Rotation.align_vectors(target, source)[0].apply(source)
    return np.linalg.norm(turned * (turned * target).sum() / (turned**2).sum() - target, axis=1)


def test_procrustes_equals_scipy_on_the_labelled_joints():
    predicted, truth = 300 * torch.randn(2, 10, 9, 3).double()
    predicted[0] = truth[0] * torch.tensor([-1, 1, 1])  # a mirror image must not score zero
    truth[5:, 2] = torch.nan
    errors = metrics.procrustes_error(predicted, truth)
    for p, t, error in zip(predicted.numpy(), truth.numpy(), errors.numpy(), strict=True):
        known = np.isfinite(t[:, 0])
        np.testing.assert_allclose(error[known], slow_procrustes(p[known], t[known]), atol=1e-6)
        assert np.isnan(error[~known]).all()
    assert errors[0].mean() > 50


def test_scale_alone_is_forgiven_by_n_mpjpe():
    truth = 300 * torch.randn(4, 6, 3).double()
    predicted = 1.3 * truth
    truth[:, 1] = torch.nan
    assert metrics.scaled_error(predicted, truth).nanmean() < 1e-9


def test_hand_computed_figures_over_two_clips():
    truth = torch.tensor([[0.0, 0, 0], [0, 500, 0]]).repeat(3, 1, 1)
    predicted = truth.clone()
    predicted[:, 1, 0] = torch.tensor([32.0, 200, 999])
    truth[2] = torch.nan
    scores = PoseScores(2)
    scores.update(predicted, truth)
    scores.update(truth[:1], truth[:1])  # no velocity is taken across clips
    figures = {name: float(value) for name, value in scores.compute().items()}
    assert figures["mpjpe"] == pytest.approx(232 / 6)
    assert figures["mpjve"] == pytest.approx(168 / 2)
    assert figures["pck"] == pytest.approx(5 / 6)
    assert figures["auc"] == pytest.approx((4 * 30 + 24) / 31 / 6)
    assert scores.per_joint().tolist() == pytest.approx([0, 232 / 3])


def test_tracker_scores_count_lost_and_strayed_frames():
    tracked = torch.tensor([[3.0, 4, 102], [0, 1, 99], [40, 0, 110], [torch.nan] * 3])
    scores = tracker_scores(tracked, torch.tensor([0.0, 0, 100]).expand(4, 3))
    assert scores == pytest.approx({"centre_error": 0.05, "scale_error": 0.02, "held": 0.5}, abs=1e-6)


def test_pcp_takes_the_mean_error_of_a_parts_two_ends():
    truth = torch.tensor([[0.0, 0, 0], [0, 400, 0]]).repeat(3, 1, 1)
    predicted = truth + torch.tensor([[0, 390], [210, 210], [0, 0]])[..., None] * torch.tensor([1, 0, 0])
    truth[2, 0] = torch.nan
    torch.testing.assert_close(metrics.pcp(predicted, truth), torch.tensor([1, 0, torch.nan]), equal_nan=True)


def test_a_joint_that_both_lack_leaves_the_best_scale_alone():
    truth = torch.tensor([[[0.0, 0, 0], [100, 0, 0], [torch.nan] * 3]])
    assert metrics.scaled_error(2 * truth, truth)[0, :2].tolist() == [0, 0]
