import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter, shift

from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.features.stabilised import StabilisedHOG3D
from rstv_lightning.motion.flow import lucas_kanade
from rstv_lightning.motion.rectify import detection


def drifting(steps):
    texture = gaussian_filter(np.random.default_rng(0).random((160, 160)), 3)
    frames = np.stack([shift(texture, (down, right))[32:128, 32:128] for right, down in steps])
    return torch.from_numpy((frames - frames.min()) / np.ptp(frames)).float()[:, None]


@pytest.mark.parametrize("move", [(1.5, -0.7), (-6.0, 4.0)])
def test_flow_recovers_a_translation(move):
    first, second = drifting([(0, 0), move]).split(1)
    np.testing.assert_allclose(48 * lucas_kanade(first, second)[0, :, 12:36, 12:36].mean((1, 2)), move, atol=0.25)


def test_a_drifting_volume_is_described_like_a_still_one():
    volume = drifting([(1.5 * t, -t) for t in range(-4, 6)]).expand(-1, 3, -1, -1)[None]
    still = HOG3D()(volume[:, [4] * 10])
    assert (StabilisedHOG3D()(volume) - still).norm() < 0.4 * (HOG3D()(volume) - still).norm()


def test_detections_lie_on_a_grid_near_the_box():
    boxes = np.random.default_rng(0).uniform([0, 0, 200], [600, 600, 205], (200, 3))
    found = np.array([detection(box) for box in boxes.tolist()])
    assert len(set(found[:, 0].tolist())) < 35
    assert np.abs(found - boxes)[:, :2].max() <= 0.05 * found[:, 2].max()
    assert np.abs(np.log2(found[:, 2] / boxes[:, 2])).max() <= 0.1
