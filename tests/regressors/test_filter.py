import math

import pytest
import torch

from rstv_lightning.ready.skeleton import MEAN_POSE, SKELETON
from rstv_lightning.regressors.filter import LEGS, Looks, PoseFilter

TIMES = torch.arange(75, dtype=torch.float64) / 25
ANKLE = SKELETON.names.index("left_ankle")


def walk(hertz=1.0):
    """Keypoints of a body 400 pixels in span, seen from the side, with its limbs swinging through each other."""
    pose = torch.tensor(MEAN_POSE) / 5
    sides = torch.tensor([1.0 if "left" in name else -1.0 if "right" in name else 0 for name in SKELETON.names])
    points = pose.repeat(len(TIMES), 1, 1)
    points[..., 0] = 0.4 * sides * pose[:, 1].relu() * (math.tau * hertz * TIMES).sin()[:, None]
    points[..., 2] = 20 * sides
    return torch.cat([points + torch.tensor([300, 300, 0]), torch.full((len(TIMES), len(pose), 1), 8.0)], dim=-1)


def filtered(small, large=None):
    large = torch.full_like(small, torch.nan) if large is None else large
    return PoseFilter(large_rate=5)(Looks(TIMES, small, large))


def error(keypoints, truth):
    return (keypoints - truth)[..., :3].norm(dim=-1)


@pytest.mark.parametrize(("hertz", "pixels"), [(1, 1), (2, 6)])
def test_sure_movement_keeps_its_size_and_its_sides(hertz, pixels):
    truth = walk(hertz)  # the ankles swing by 62 pixels each way
    assert error(filtered(truth)[0], truth)[3:-3].max() < pixels


def test_noise_is_reduced_and_an_unsure_frame_is_not_trusted():
    truth = walk()
    noisy = truth + torch.randn_like(truth) * torch.tensor([3, 3, 3, 0])
    assert error(filtered(noisy)[0], truth).mean() < 0.75 * error(noisy, truth).mean()
    wrong = truth.clone()
    wrong[30, ANKLE] += torch.tensor([0, -80, 0, 80])
    assert error(filtered(wrong)[0], truth)[30, ANKLE] < 8


def test_legs_that_are_exchanged_for_a_frame_are_put_back():
    truth = walk()
    flipped = truth.clone()
    flipped[31, LEGS] = truth[31, SKELETON.opposite][LEGS]
    assert error(flipped, truth).max() > 100
    torch.testing.assert_close(filtered(flipped)[0], filtered(truth)[0])


def test_the_large_network_corrects_the_frames_between_its_own():
    truth = walk()
    biased = truth.clone()
    biased[:, ANKLE, 2] += 30 + 10 * TIMES
    large = torch.full_like(truth, torch.nan)
    large[::5] = truth[::5]
    assert error(filtered(biased, large)[0], truth)[5:-5].max() < 1


def test_the_span_follows_an_approach_and_not_a_bad_frame():
    zoom = (0.2 * TIMES).exp().float()
    keypoints = walk(0) * zoom[:, None, None]
    keypoints[40] *= torch.tensor([0.5, 0.5, 0.5, 4])
    spans = filtered(keypoints)[1] / zoom
    assert (spans / spans.median() - 1).abs().max() < 0.03
