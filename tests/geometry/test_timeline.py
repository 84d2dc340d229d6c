import numpy as np
import torch

from rstv_lightning.geometry.timeline import interpolate, interpolate_within


def test_interpolation_equals_numpy():
    times = torch.arange(9.0)
    values = torch.randn(9)
    at = torch.arange(-2, 11, 0.25)
    np.testing.assert_allclose(interpolate(values, times, at), np.interp(at, times, values), atol=1e-6)


def test_labels_never_cross_an_end_or_a_gap():
    nan = torch.nan
    times = torch.tensor([0.0, 1, 2, 3, 4, 8, 9])
    values = torch.tensor([0.0, 10, nan, 30, 40, 80, 90])
    at = torch.tensor([-0.5, 0, 0.5, 1.001, 1.5, 2, 2.999, 3.5, 6, 8, 9.001, 9.5])
    np.testing.assert_allclose(
        interpolate_within(values, times, at), [nan, 0, 5, 10, nan, nan, 30, 35, nan, 80, 90, nan]
    )
