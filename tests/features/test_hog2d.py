import numpy as np
import torch

from rstv_lightning.features.hog2d import HOG2D


def test_cells_equal_a_slow_histogram_and_mirror_with_the_picture():
    hog = HOG2D(16, (1, 2, 4))
    crop = torch.rand(1, 1, 3, 16, 16)
    grey = np.pad(np.tensordot([0.299, 0.587, 0.114], crop[0, 0].numpy(), 1), 1, mode="edge")
    expected = np.zeros((9, 4, 4))
    for y, x in np.ndindex(16, 16):
        dx = (grey[y + 1, x + 2] - grey[y + 1, x]) / 2
        dy = (grey[y + 2, x + 1] - grey[y, x + 1]) / 2
        expected[round(np.degrees(np.arctan2(dy, dx)) / 20) % 9, y // 4, x // 4] += np.hypot(dx, dy)
    np.testing.assert_allclose(hog.per_frame(crop)[0, 0], expected, atol=1e-4)
    torch.testing.assert_close(hog.mirrored(hog.per_frame(crop)), hog.per_frame(crop.flip(-1)))


def test_the_published_pyramid_has_765_values():
    assert HOG2D()(torch.rand(2, 1, 3, 96, 96)).shape == (2, 765)
