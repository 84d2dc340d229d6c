import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from rstv_lightning.errors import InputError
from rstv_lightning.io.calibration import camera_names, read_camera

TOML = """
[cam_0]
name = "Side"
size = [1088.0, 1920.0]
matrix = [[1600, 0, 530], [0, 1600, 950], [0, 0, 1]]
distortions = [-0.1, 0.01, 0, 0]
rotation = [1.5, 1.0, -0.4]
translation = [0.3, 0.9, 2.8]

[metadata]
error = 0.0
"""


@pytest.mark.parametrize("name", ["Side", "side", "cam_0", None])
def test_a_camera_is_found_by_name_by_heading_or_alone(tmp_path, name):
    (tmp_path / "c.toml").write_text(TOML)
    camera = read_camera(tmp_path / "c.toml", name, "m")
    assert camera.size == (1088, 1920)
    np.testing.assert_allclose(camera.translation, [300, 900, 2800])
    np.testing.assert_allclose(camera.rotation, Rotation.from_rotvec([1.5, 1, -0.4]).as_matrix(), atol=1e-6)


def test_a_size_that_is_twice_the_principal_point(tmp_path):
    (tmp_path / "c.toml").write_text(TOML.replace("1088.0, 1920.0", "1060.2, 1880.4"))
    camera = read_camera(tmp_path / "c.toml", None, "m")
    assert camera.fitted_to((1088, 1920), "a.mp4").matrix.tolist() == [[1600, 0, 530], [0, 1600, 950], [0, 0, 1]]
    with pytest.raises(InputError, match="twice its principal point"):
        camera.fitted_to((544, 960), "a.mp4")


def test_a_calibration_of_pixels_that_are_not_square_fits_the_displayed_video(tmp_path):
    (tmp_path / "c.toml").write_text(
        "[a]\nsize = [1440, 1080]\nmatrix = [[900, 0, 719.5], [0, 1200, 539.5], [0, 0, 1]]"
    )
    camera = read_camera(tmp_path / "c.toml", None, None)
    np.testing.assert_allclose(camera.fitted_to((1920, 1080), "").matrix[:2], [[1200, 0, 959.5], [0, 1200, 539.5]])
    with pytest.raises(InputError, match="calibration is for 1440x1080"):
        camera.fitted_to((1080, 1920), "")


@pytest.mark.parametrize("name", ["cam_3", "3"])
def test_caliscopes_cameras(tmp_path, name):
    turn = Rotation.from_rotvec([0, 2.2, -2.2]).as_matrix()
    lens = "size = [1280, 720]\nmatrix = [[900, 0, 618], [0, 907, 394], [0, 0, 1]]\ndistortions = [-0.3, 0, 0, 0, 0.1]"
    placed = f"cam_id = 3\nrotation_count = 0\nignore = false\n{lens}\ntranslation = [0.1, 0, 1.2]"
    path = tmp_path / "camera_array.toml"
    path.write_text(f"[cameras.0]\nignore = true\n{lens}\n[cameras.3]\n{placed}\nrotation = {turn.tolist()}")
    assert camera_names(path) == ["cam_3"]
    camera = read_camera(path, name, "m")
    np.testing.assert_allclose(camera.from_world(torch.tensor([0, 10, 0])), 10 * turn[:, 1] + [100, 0, 1200])
    path.write_text(f"[cameras.3]\n{placed}\nrotation = {(-turn).tolist()}")
    with pytest.raises(InputError, match="not a rotation matrix"):
        read_camera(path, name, "m")


@pytest.mark.parametrize("lens", ["focal = 900", "matrix = [[900, 0, 319.5], [0, 900, 239.5], [0, 0, 1]]"])
def test_a_lens_alone_is_a_camera_at_the_origin(tmp_path, lens):
    (tmp_path / "c.toml").write_text(f"[phone]\nsize = [640, 480]\n{lens}")
    camera = read_camera(tmp_path / "c.toml", None, None)
    np.testing.assert_allclose(camera.project(camera.from_world(torch.tensor([100, -200, 3000]))), [349.5, 179.5])
    (tmp_path / "c.toml").write_text(f"[phone]\nsize = [640, 480]\n{lens}\nrvec = [1, 0, 0]\ntvec = [0, 0, 3]")
    with pytest.raises(InputError, match="rotation is missing"):
        read_camera(tmp_path / "c.toml", None, None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Side", "Front", "no single camera 'Side'; name one of: Front"),
        ("rotation", "turn", "rotation is missing"),
        ("0.01, 0, 0", "0.01", "distortions needs"),
        ("[[1600, 0, 530], [0, 1600, 950], [0, 0, 1]]", "[[1600, 0, 0], [0, 1600, 0], [530, 950, 1]]", "matrix must"),
        ("translation", "shift", "translation is missing"),
        ("distortions", "distortion", "distortions is missing, and distortion is not a known key"),
        ("matrix =", "focal = 35\n#", "give it in pixels"),
        ("matrix =", "#", "matrix is missing"),
        ("[cam_0]", "[cam_0", "not valid TOML"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    (tmp_path / "c.toml").write_text(TOML.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_camera(tmp_path / "c.toml", "Side", "m")
