import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.boxes import box_around, root_of, shift_between, shifted
from rstv_lightning.geometry.camera import Camera, virtual_camera

MATRIX = torch.tensor([[900, 0, 630], [0, 880, 370], [0, 0, 1]]).double()
LENSES = [
    ([0.0, 0, 0, 0], False),
    ([-0.28, 0.09, 1e-3, -2e-3, -0.01], False),
    ([0.1, 0.02, 0, 0, 0, 0.05, 0, 0], False),
    ([0.1, -0.02, 0, 0], True),
]


def points():
    return (torch.rand(50, 3).double() - 0.5) * 2500 + torch.tensor([0, 0, 4000])


@pytest.mark.parametrize(("lens", "fisheye"), LENSES)
def test_projection_equals_opencv_and_rays_undo_it(lens, fisheye):
    turn = np.array([0.1, -0.2, 0.3])
    move = np.array([100.0, -50, 300])
    rotation = torch.from_numpy(Rotation.from_rotvec(turn).as_matrix())
    camera = Camera((1280, 720), MATRIX, torch.tensor(lens).double(), rotation, torch.from_numpy(move), fisheye)
    world = points()
    opencv = cv2.fisheye if fisheye else cv2
    expected = opencv.projectPoints(world.numpy()[None], turn, move, MATRIX.numpy(), np.array(lens))[0].reshape(-1, 2)
    own = camera.from_world(world)
    np.testing.assert_allclose(camera.project(own), expected, atol=1e-3)
    np.testing.assert_allclose(camera.rays(camera.project(own)) * own[:, 2:], own, atol=0.05)
    np.testing.assert_allclose(root_of(box_around(own, 2000, camera), 2000, camera), own, atol=0.1)


def test_a_box_is_the_span_as_it_appears_at_the_root():
    box = box_around(torch.tensor([[500.0, -250, 5000]]), 2000, Camera.assumed((101, 51), 1000 / 101))
    np.testing.assert_allclose(box, [[150, -25, 400]], atol=1e-3)


def test_shifts_undo_each_other():
    boxes, targets = torch.rand(2, 20, 3) * 100 + 10
    torch.testing.assert_close(shifted(boxes, shift_between(boxes, targets)), targets)
    assert shifted(torch.tensor([10.0, 20, 100]), torch.tensor([0.125, -0.25, 0])).tolist() == [22.5, -5, 100]


def test_virtual_camera_equals_the_closed_form():
    x = 0.4
    y = -0.3
    n = np.sqrt(1 + x * x)
    r = np.sqrt(1 + x * x + y * y)
    columns = [np.array([1, 0, -x]) / n, np.array([-x * y, n * n, -y]) / (n * r), np.array([x, y, 1]) / r]
    np.testing.assert_allclose(virtual_camera(3 * torch.tensor([x, y, 1])), np.stack(columns, 1), atol=1e-6)


def test_fitting_a_calibration_to_its_video():
    camera = Camera((1280, 720), MATRIX)
    point = torch.tensor([[300.0, 200, 3000]])
    assert torch.equal(camera.fitted_to((1272, 720), "v").matrix, MATRIX)
    half = camera.fitted_to((640, 360), "v")
    torch.testing.assert_close(half.project(point), (camera.project(point) + 0.5) / 2 - 0.5)
    with pytest.raises(InputError, match=r"v is 720x1280 .* 1280x720"):
        camera.fitted_to((720, 1280), "v")
