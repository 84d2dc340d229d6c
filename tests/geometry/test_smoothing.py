import numpy as np
import pytest
import torch

from rstv_lightning.geometry import smoothing


@pytest.mark.parametrize("degree", [1, 2])
def test_it_equals_a_weighted_polynomial_fit_at_each_time(degree, monkeypatch):
    monkeypatch.setattr(smoothing, "STIFFNESS", 0.0)
    times = (0.02 + 0.02 * torch.rand(40, dtype=torch.float64)).cumsum(0)
    values = torch.randn(40, 2, 3)
    weights = 0.5 + torch.rand(40, 2, 1)
    found = smoothing.local_polynomial(times, values, weights, degree, width=0.1, behind=0.3, ahead=0.15)
    for row in range(0, 40, 3):
        lags = (times - times[row]).numpy()
        near = (lags >= -0.3) & (lags <= 0.15)
        own = np.sqrt(weights[:, 1, 0].numpy() * np.exp(-((lags / 0.1) ** 2) / 2))
        expected = np.polyfit(lags[near], values[near, 1].numpy(), degree, w=own[near])[-1]
        np.testing.assert_allclose(found[row, 1], expected, atol=2e-3)


def test_a_lone_sample_stays_as_it_is():
    values = torch.randn(2, 1, 3)
    found = smoothing.local_polynomial(torch.tensor([0.0, 9]), values, torch.ones(2, 1, 1), 2, 0.1, 0.3, 0.3)
    torch.testing.assert_close(found, values)
