import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rstv_lightning.errors import InputError
from rstv_lightning.io.calibration import read_camera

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


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Side", "Front", "no single camera 'Side'; name one of: Front"),
        ("rotation", "turn", "rotation is missing"),
        ("0.01, 0, 0", "0.01", "distortions needs"),
        ("[[1600, 0, 530], [0, 1600, 950], [0, 0, 1]]", "[[1600, 0, 0], [0, 1600, 0], [530, 950, 1]]", "matrix must"),
        ("[cam_0]", "[cam_0", "not valid TOML"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    (tmp_path / "c.toml").write_text(TOML.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_camera(tmp_path / "c.toml", "Side", "m")
