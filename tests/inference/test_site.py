"""Units, up and the floor belong to the recording, whatever the model was trained with."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from bodies import jointed, turn

from rstv_lightning import InputError, PoseEstimator
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.inference.placement import evident_units, evident_up
from rstv_lightning.io.calibration import read_camera, write_cameras
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import up_to_y
from rstv_lightning.io.video import read_frames


@pytest.mark.parametrize(("units", "turned_from", "up"), [("m", "y", "z"), ("cm", "z", "y")])
def test_another_unit_and_up_axis_give_the_same_place(model, recordings, tmp_path, units, turned_from, up):
    video = recordings / "S3/walk.cam1.mp4"
    camera = read_camera(recordings / "calibration.toml", None, "mm")
    turn = up_to_y(turned_from)
    write_cameras(tmp_path / "a.toml", {"a": replace(camera, rotation=camera.rotation @ torch.tensor(turn).T)}, units)
    expected = model.predict(video, calibration=recordings / "calibration.toml", units="mm", up="z")
    found = model.predict(video, calibration=tmp_path / "a.toml")
    assert (found.calibration_units, found.up) == (units, up)
    np.testing.assert_allclose(found.in_world() @ turn, expected.in_world(), atol=1)
    *_, last = model.stream((frame.image for frame in read_frames(video)), calibration=tmp_path / "a.toml")
    assert (last.calibration_units, last.up) == (units, up)


def test_an_origin_off_the_floor_shrinks_nobody(recordings, tmp_path):
    model = PoseEstimator.load("ready-fast", "cpu")
    video = recordings / "S3/walk.cam1.mp4"
    camera = read_camera(recordings / "calibration.toml", None, "mm")
    raised = replace(camera, translation=camera.from_world(torch.tensor([0, 0, 0.3 * camera.centre[2]])))
    write_cameras(tmp_path / "a.toml", {"a": raised})
    assert model.predict(video, calibration=recordings / "calibration.toml").size_source == "floor"
    with pytest.warns(UserWarning, match="origin may be off the floor"):
        found = model.predict(video, calibration=tmp_path / "a.toml")
    assert (found.size_source, found.height) == ("mean body", 1700)


def scene(centre=(0, 1500, 5000), roll=0, origin=(0, 0, 0), **angles):
    """In a world with y up, a camera that looks along -z."""
    rotation = turn("Z", [roll]).as_matrix()[0] @ np.diag([1.0, -1, -1])
    points = jointed(**angles)
    seen = (np.stack(list(points.values()), axis=1) - centre) @ rotation.T
    translation = torch.tensor(rotation @ np.subtract(origin, centre))
    camera = replace(Camera.assumed((64, 64), 1), rotation=torch.tensor(rotation), translation=translation)
    rows = seen - seen[:, :1], seen[:, 0], np.zeros((1, 4)), np.ones(1, bool), np.zeros(1)
    return camera, Prediction(*rows, np.array(list(points)))


def test_up_is_found_for_a_camera_on_its_side_and_for_someone_lying():
    assert evident_up(*scene(roll=90)) == "y"
    assert evident_up(*scene(pelvis_tilt=90, place=(0, 200, 0))) == "y"
    with pytest.raises(InputError, match="--up"):
        evident_up(*scene(roll=90, centre=(-1500, 1500, 5000)))


def test_an_origin_at_a_neighbouring_camera_leaves_the_unit_open():
    assert evident_units(*scene(origin=(4000, 1500, 5000))) == "mm"
    with pytest.raises(InputError, match=r"both mm and cm.*--units"):
        evident_units(*scene(origin=(600, 1500, 5000)))


def test_saving_replaces_no_file_unless_told_to(tmp_path):
    _, prediction = scene()
    (tmp_path / "walk.npz").write_text("labels")
    with pytest.raises(InputError, match="already exists"):
        prediction.save(tmp_path / "walk.npz")
    assert (tmp_path / "walk.npz").read_text() == "labels"
    prediction.save(tmp_path / "walk.npz", overwrite=True)
    np.testing.assert_array_equal(Prediction.load(tmp_path / "walk.npz").joints, prediction.joints)
