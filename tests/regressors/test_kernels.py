import numpy as np
import pytest
import torch

from rstv_lightning.regressors.kde import KDE
from rstv_lightning.regressors.kernel_maps import ChiSquareFeatures, GaussianFeatures
from rstv_lightning.regressors.krr import as_histograms
from rstv_lightning.training.stages.ridge import RidgeSums


@pytest.mark.parametrize("entries", [765, 5040, 15360])
@pytest.mark.parametrize("width", [0.5, 2])
def test_random_features_approximate_the_exact_chi_square_kernel(entries, width):
    histograms = (torch.randn(1, entries) + 2 * torch.rand(40, 1) * torch.randn(40, entries)).exp()
    histograms *= torch.rand(40, entries) > 0.05
    histograms /= histograms.sum(1, keepdim=True)
    x = histograms[:, None]
    y = histograms
    distances = ((x - y) ** 2 / (x + y)).nansum(-1)
    features = ChiSquareFeatures(entries, 15000)
    features.gamma.fill_(width / distances.mean())
    mapped = features(histograms)
    assert (mapped @ mapped.T - (-features.gamma * distances).exp()).square().mean().sqrt() < 0.02


def test_pose_features_approximate_the_gaussian_kernel():
    poses = 200 * torch.randn(40, 51) * torch.rand(40, 1)
    features = GaussianFeatures(51, 4000)
    features.gamma.fill_(1e-6)
    exact = (-1e-6 * torch.cdist(poses, poses) ** 2).exp()
    assert (features(poses) @ features(poses).T - exact).square().mean().sqrt() < 0.02


@pytest.mark.parametrize("outputs", [3, 40])
def test_streamed_ridge_equals_a_direct_solve(outputs):
    inputs = torch.randn(500, 1100) + 2
    targets = 100 * torch.randn(500, outputs) + 500
    asked = torch.randn(9, 1100) + 2
    sums = RidgeSums(inputs[:5].mean(0), targets[:5].mean(0))
    for x, y in zip(inputs.split(77), targets.split(77), strict=True):
        sums.add(x, y)
    sums.combine_ranks()
    weight, bias = sums.solution(30).weight_and_bias()
    design = np.block([[inputs.double().numpy(), np.ones((500, 1))], [30**0.5 * np.eye(1100), np.zeros((1100, 1))]])
    direct = np.linalg.lstsq(design, np.r_[targets.numpy(), np.zeros((1100, outputs))])[0]
    expected = np.c_[asked.numpy(), np.ones(9)] @ direct
    np.testing.assert_allclose(asked @ weight.T + bias, expected, atol=0.05)
    np.testing.assert_allclose(sums.solution(30).predictions(asked), expected, atol=0.05)


def test_kde_beats_krr_where_a_picture_has_two_answers():
    def examples(count):
        """An arm at any angle, which points away from the camera three times in four, and looks the same if not."""
        angle = 3 * torch.rand(count, 1)
        depth = 300 * torch.where(torch.rand(count, 1) < 0.75, 1, -1)
        descriptors = (-((torch.linspace(0, 3, 24) - angle) ** 2)).exp()
        return descriptors, torch.cat([300 * angle.cos(), 300 * angle.sin(), depth], dim=1)[:, None]

    network = KDE(24, 1, 600, 2000, 12)
    descriptors, poses = examples(2000)
    asked, truth = examples(400)
    network.output_map.gamma.fill_(1 / torch.pdist(poses[:, 0]).square().median())
    inputs = network.input_map(as_histograms(descriptors))
    outputs = network.encode(poses)
    sums = RidgeSums(inputs.mean(0), outputs.mean(0))
    sums.add(inputs, outputs)
    sums.combine_ranks()
    network.weight, network.bias = sums.solution(1.0).weight_and_bias()
    krr = sums.solution(1.0).predictions(network.input_map(as_histograms(asked)))[:, None, :3]
    assert (network(asked) - truth).norm(dim=-1).mean() < 0.85 * (krr - truth).norm(dim=-1).mean()
    assert (network(asked)[..., 2] - 300).abs().median() < 0.4 * (krr[..., 2] - 300).abs().median()
