import csv
import shutil
from dataclasses import replace

import bvhio
import c3d
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from rstv_lightning.datasets.synthetic.animation import SKELETON, animate, random_body
from rstv_lightning.datasets.synthetic.rendering import ring_camera
from rstv_lightning.export.bvh import write_bvh
from rstv_lightning.export.c3d import LAST_FRAME, c3d_parts, write_c3d
from rstv_lightning.export.tables import write_csv, write_trc
from rstv_lightning.export.world import World, pose_files_for
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.poses import read_poses
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import axis_vector, up_to_y
from rstv_lightning.spec import PoseFiles

WORLD = World(ring_camera(0.3, np.random.default_rng(0)), "z", True)
TIMES = np.arange(60) / 50


def performance(action="walk", names=SKELETON.names):
    """True world joints, z up, and a faultless prediction of them."""
    rng = np.random.default_rng(1)
    points = animate(action, random_body(rng), torch.from_numpy(TIMES), rng)
    world = torch.stack([points[name] for name in SKELETON.names], 1)
    seen = WORLD.camera.from_world(world).numpy()
    return world.numpy(), Prediction(
        *(seen - seen[:, :1], seen[:, 0].copy(), np.zeros((60, 4)), np.ones(60, bool), TIMES, np.array(names)),
        rotation=WORLD.camera.rotation.numpy(),
        translation=WORLD.camera.translation.numpy(),
    )


def y_up(world):
    return world[..., [0, 2, 1]] * [1, 1, -1]


@pytest.mark.parametrize("up", ["x", "-x", "y", "-y", "z", "-z"])
def test_any_up_axis_is_turned_to_y_without_mirroring(up):
    assert (up_to_y(up) @ axis_vector(up, "")).tolist() == [0, 1, 0]
    assert np.linalg.det(up_to_y(up)) == pytest.approx(1)


def test_csv_is_in_the_labs_frame_and_reads_back_as_labels(tmp_path):
    world, prediction = performance(names=["=1+1", *SKELETON.names[1:]])
    prediction.root[5] = world[5] = np.nan
    write_csv(tmp_path / "a.csv", prediction, WORLD)
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert (rows[3]["units"], rows[5]["head_z"]) == ("mm", "")
    assert float(rows[3]["'=1+1_z"]) == pytest.approx(world[3, 0, 2], abs=1e-3)
    np.testing.assert_allclose(read_poses(tmp_path / "a.csv", None).points, world, atol=1e-3)


def test_trc_is_y_up_by_its_specification(tmp_path):
    world, prediction = performance()
    prediction.root[5] = world[5] = np.nan
    write_trc(tmp_path / "a.trc", prediction, WORLD, 25)
    lines = [line.split("\t") for line in (tmp_path / "a.trc").read_text().splitlines()]
    facts = dict(zip(lines[1], lines[2], strict=True))
    assert [facts[key] for key in ("DataRate", "NumFrames", "NumMarkers", "Units")] == ["50.0", "60", "15", "mm"]
    assert lines[3][2::3] == SKELETON.names
    values = np.loadtxt(tmp_path / "a.trc", skiprows=6)
    np.testing.assert_allclose(values[:, 1], TIMES)
    np.testing.assert_allclose(values[:, 2:].reshape(60, 15, 3), y_up(world), atol=1e-3)


def read_c3d(path):
    with path.open("rb") as file:
        reader = c3d.Reader(file)
        numbers, frames = zip(*((number, points.copy()) for number, points, _ in reader.read_frames()), strict=True)
    points = np.where(np.array(frames)[..., 3:4] < 0, np.nan, np.array(frames)[..., :3])
    return reader, np.array(numbers), points


@pytest.mark.filterwarnings("ignore:No analog data")
def test_c3d_in_another_reader_has_the_points_their_names_and_the_videos_clock(tmp_path):
    world, _ = performance()
    world[5] = world[9, 3] = np.nan
    [part] = c3d_parts(world, TIMES + 2, 25)
    write_c3d(tmp_path / "a.c3d", part, SKELETON.names)
    reader, numbers, points = read_c3d(tmp_path / "a.c3d")
    assert [label.strip() for label in reader.point_labels] == SKELETON.names
    assert reader.get("POINT:UNITS").string_value.strip() == "mm"
    np.testing.assert_allclose((numbers - 1) / reader.point_rate, TIMES + 2, atol=1e-5)
    np.testing.assert_allclose(points, world, atol=1e-3)


def test_c3d_loses_no_frame_beyond_its_headers_count_and_fills_no_pause():
    times = np.arange(LAST_FRAME + 10) / 100
    first, second = c3d_parts(np.zeros((len(times), 1, 3)), times, 25)
    assert (len(first.joints), second.first, len(second.joints)) == (LAST_FRAME, LAST_FRAME, 10)
    [part] = c3d_parts(np.ones((20, 1, 3)), np.r_[0:10, 60:70] / 50, 25)
    assert np.flatnonzero(np.isfinite(part.joints[:, 0, 0])).tolist() == [*range(10), *range(60, 70)]


@pytest.mark.parametrize(
    ("axes", "kind", "own", "in_trc"),
    [
        (("z", "x", "y"), "trc", [1, 2, 0], [1, 2, 0]),
        (("z", "x", "y"), "c3d", [1, 2, 0], [1, 2, 0]),
        (("x", "y", "z"), "trc", [0, 1, 2], [0, 1, 2]),
        (("x", "y", "z"), "c3d", [0, 1, 2], None),
    ],
)
def test_exports_overlay_the_labs_own_files(tmp_path, axes, kind, own, in_trc):
    world, prediction = performance()
    lab = replace(WORLD, pose_files=PoseFiles(axes=axes, format=kind))
    write_trc(tmp_path / "a.trc", prediction, lab, 25)
    write_csv(tmp_path / "a.csv", prediction, lab)
    expected = y_up(world) if in_trc is None else world[..., in_trc]
    np.testing.assert_allclose(read_poses(tmp_path / "a.trc", None).points, expected, atol=1e-3)
    np.testing.assert_allclose(read_poses(tmp_path / "a.csv", None).points, world[..., own], atol=1e-3)
    np.testing.assert_allclose(lab.joints_y_up(prediction)[..., 1], world[..., 2], atol=1e-3)


def test_a_calibration_in_a_dataset_has_that_datasets_axes(folder, tmp_path):
    with (folder / "dataset.yaml").open("a") as file:
        file.write("pose_axes: [z, x, y]\n")
    assert pose_files_for(folder / "calibration.toml", None) == PoseFiles(axes=("z", "x", "y"), format="npz")
    assert pose_files_for(tmp_path / shutil.copy(folder / "calibration.toml", tmp_path), None) is None


def read_bvh(path, names, count):
    root = bvhio.readAsHierarchy(str(path))
    joints = {joint.Name: joint for joint, _, _ in root.layout()}
    frames = []
    for frame in range(count):
        root.loadPose(frame)
        frames.append([list(joints[name].PositionWorld) for name in names])
    return 1000 * np.array(frames), np.loadtxt(path.read_text().splitlines()[-count:], ndmin=2)[:, 3:]


@pytest.mark.parametrize("action", ["walk", "squat", "star_jump", "punch"])
def test_bvh_in_another_reader_gives_the_joints_within_a_millimetre(tmp_path, action):
    world, prediction = performance(action)
    write_bvh(tmp_path / "a.bvh", WORLD.joints_y_up(prediction), TIMES, SKELETON, 25)
    joints, angles = read_bvh(tmp_path / "a.bvh", SKELETON.names, 60)
    assert np.linalg.norm(joints - y_up(world), axis=-1).max() < 1
    assert np.abs(np.diff(angles, axis=0)).max() < 40
    assert bvhio.readAsBvh(str(tmp_path / "a.bvh")).FrameTime == pytest.approx(0.02)


@pytest.mark.parametrize("axis", [[0, 0, 1], [1, 0.02, 0]])
def test_a_limb_that_circles_keeps_its_length_and_turns_smoothly(tmp_path, axis):
    skeleton = Skeleton({"big hub": None, "arm": "big hub", "tip": "arm"})
    turns = np.r_[np.zeros(30), np.linspace(0, 13, 200)]
    tip = Rotation.from_rotvec(turns[:, None] * axis).apply([0, -300, 0]) * (1 + 0.05 * np.sin(5 * turns))[:, None]
    joints = np.stack([0 * tip, 0 * tip + [200, 0, 0], tip + np.array([200, 0, 0])], 1)
    write_bvh(tmp_path / "a.bvh", joints, np.arange(230) / 50, skeleton, 50)
    read, angles = read_bvh(tmp_path / "a.bvh", ["arm", "tip"], 230)
    assert np.ptp(np.linalg.norm(read[:, 1] - read[:, 0], axis=1)) < 0.01
    assert np.abs(read - joints[:, 1:]).max() < 16
    arm = Rotation.from_euler("ZXY", angles[:, 6:9], degrees=True)
    assert np.degrees((arm[1:] * arm[:-1].inv()).magnitude()).max() < 20
    assert np.abs(np.diff(angles, axis=0)).max() < 90
