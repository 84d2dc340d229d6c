"""From made-up predictions of known bodies, whose errors are small across the picture and large in depth."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from rstv_lightning import InputError
from rstv_lightning.datasets.synthetic.animation import SKELETON, animate, random_body
from rstv_lightning.datasets.synthetic.rendering import ring_camera
from rstv_lightning.geometry.rotations import about
from rstv_lightning.geometry.triangulation import triangulate
from rstv_lightning.io.calibration import write_cameras
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.video import write_video
from rstv_lightning.multiview.triangulating import from_predictions
from rstv_lightning.multiview.views import View, read_views
from rstv_lightning.ready.models import ready_spec

CAMERAS = [ring_camera(place / 4, np.random.default_rng(place)) for place in range(4)]
SPEC = ready_spec("ready").model_copy(
    update={"joints": list(SKELETON.joints.items()), "mirror": SKELETON.mirror, "bone_lengths": [300.0] * 14}
)
CLOCK = np.arange(-2000, 7000) / 1000


def performer(action, seed, shift=(0, 0, 0)):
    rng = np.random.default_rng(seed)
    points = animate(action, random_body(rng), torch.from_numpy(CLOCK), rng)
    path = torch.stack([points[name] for name in SKELETON.names], 1) + torch.tensor(shift)
    return lambda times: path[np.searchsorted(CLOCK, times - 5e-4)]


WALKER = performer("walk", 1)
BOXER = performer("punch", 2, (900, 700, 0))


def sighted(person, camera, offset=0.0, rate=50, seconds=3):
    times = np.arange(seconds * rate) / rate
    rng = np.random.default_rng(round(camera.translation.norm().item()))
    points = camera.from_world(person(times + offset)).numpy()
    points = 1.08 * points * (1 + rng.normal(0, 0.006, (*points.shape[:2], 1))) + rng.normal(0, 8, points.shape)
    rows = points - points[:, :1], points[:, 0], np.zeros((len(times), 4)), np.ones(len(times), bool), times
    return Prediction(*rows, np.array(SKELETON.names), np.full(points.shape[:2], 0.5))


def views_of(cameras, unit=1):
    return [View(Path(f"{n}.mp4"), f"cam{n}", camera.scaled(1 / unit)) for n, camera in enumerate(cameras)]


def error(prediction, person, offset=0.0):
    return np.nanmean(np.linalg.norm(prediction.in_world() - person(prediction.time + offset).numpy(), axis=-1))


def test_two_clean_rays_meet_where_opencv_says_and_a_wild_one_is_outvoted():
    points = 500 * torch.randn(40, 3).double() + torch.tensor([0, 0, 1000])
    centres = torch.stack([camera.centre for camera in CAMERAS])
    guesses = centres[:, None] + (points - centres[:, None]) * (0.7 + torch.rand(4, 40, 1))
    errors = torch.full((4, 40), 10.0).double()
    matrices = [torch.column_stack([own.rotation, own.translation]).numpy() for own in CAMERAS[:2]]
    seen = [own.from_world(guess).numpy().T for own, guess in zip(CAMERAS[:2], guesses, strict=False)]
    pixels = [own[:2] / own[2] for own in seen]
    theirs = cv2.triangulatePoints(*matrices, *pixels)
    found = triangulate(centres[:2], guesses[:2], errors[:2], 1e6 * errors[:2])
    np.testing.assert_allclose(found.points, (theirs[:3] / theirs[3]).T, atol=0.01)
    guesses[3, :, 2] += 400
    guesses[1:, 0] = torch.nan
    found = triangulate(centres, guesses, errors, 1e6 * errors)
    assert found.points[0].isnan().all()
    np.testing.assert_allclose(found.points[1:], points[1:], atol=0.1)


@pytest.mark.parametrize(("unit", "name"), [(1, "mm"), (10, "cm"), (1000, "m")])
def test_offsets_units_up_and_the_body_are_found(unit, name):
    offsets, rates = (0.3, -0.613, 0.97, 0.31), (50, 30, 60, 50)
    seen = [[sighted(WALKER, *own)] for own in zip(CAMERAS, offsets, rates, strict=True)]
    result = from_predictions(seen, views_of(CAMERAS, unit), SPEC)
    [person] = result.people
    assert (result.units, person.up, len(person.time)) == (name, "z", 150)
    np.testing.assert_allclose([own.offset for own in result.views], np.subtract(offsets, 0.3), atol=0.005)
    assert error(person, WALKER, 0.3) < 10
    assert SKELETON.bone_lengths(torch.from_numpy(person.joints)).std(0).max() < 0.01
    assert all(own.used and own.reprojection.mm < 12 for own in result.views)


def test_cameras_that_face_each_other_suffice_and_one_alone_does_not():
    seen = [[sighted(WALKER, CAMERAS[0])], [sighted(WALKER, CAMERAS[2], 0.5)]]
    [person] = from_predictions(seen, views_of(CAMERAS[::2]), SPEC).people
    assert error(person, WALKER) < 30
    assert np.flatnonzero(person.tracked)[0] == 25


def test_people_are_matched_in_any_order_and_across_a_change_of_number():
    seen = [[sighted(person, camera, 0.2 * n) for person in (WALKER, BOXER)] for n, camera in enumerate(CAMERAS[:3])]
    walker, boxer = seen[1]
    seen[1] = [boxer, *(walker.at(rows).at_times(walker.time) for rows in (slice(60), slice(70, None)))]
    seen[2].append(sighted(performer("squat", 3, (-1500, -1500, 0)), CAMERAS[2]))
    result = from_predictions(seen, views_of(CAMERAS[:3]), SPEC)
    errors = [[error(found, person) for person in (WALKER, BOXER)] for found in result.people]
    assert sorted(np.argmin(errors, axis=1)) == [0, 1]
    assert np.min(errors, axis=1).max() < 12


def knocked(camera, degrees):
    turn = torch.from_numpy(about(np.array([[degrees, 0.0, 0.0]]))[0])
    return replace(camera, rotation=turn @ camera.rotation, translation=turn @ camera.translation)


@pytest.mark.parametrize(("count", "bad", "degrees"), [(4, 2, 1.5), (4, 0, 1.5), (3, 2, 2), (4, 3, 15)])
def test_a_camera_that_has_moved_is_left_out(count, bad, degrees):
    cameras = [knocked(camera, degrees * (n == bad)) for n, camera in enumerate(CAMERAS[:count])]
    result = from_predictions([[sighted(WALKER, own)] for own in CAMERAS[:count]], views_of(cameras), SPEC)
    assert [n for n, own in enumerate(result.views) if not own.used] == [bad]
    assert error(result.people[0], WALKER) < 15


def test_two_cameras_that_disagree_give_no_labels():
    seen = [[sighted(WALKER, own)] for own in CAMERAS[:2]]
    with pytest.raises(InputError, match=r"disagree.*cam0 by .* cam1 by"):
        from_predictions(seen, views_of([CAMERAS[0], knocked(CAMERAS[1], 1.5)]), SPEC)
    with pytest.raises(InputError, match="videos' order"):
        from_predictions(seen, views_of(CAMERAS[1::-1]), SPEC)


def test_someone_who_stands_still_tells_no_offset():
    seen = [[sighted(lambda times: WALKER(0 * times), own)] for own in CAMERAS[:2]]
    assert [own.offset for own in from_predictions(seen, views_of(CAMERAS[:2]), SPEC).views] == [0, None]


@pytest.mark.parametrize(
    ("videos", "expected"),
    [
        ("a b c", "cam_01 cam_02 side"),
        ("Side walk.CAM1", "side cam_01"),
        ("cam2/walk cam1/walk other", "cam_02 cam_01 side"),
        ("a b", "names none of them"),
        ("a_cam1 b_cam1", "named after the camera cam_01"),
        ("a a", "each named once"),
        ("a b c d", "has only the cameras"),
    ],
)
def test_videos_take_the_cameras_that_they_name_or_else_their_order(tmp_path, videos, expected):
    write_cameras(tmp_path / "cameras.toml", dict(zip(("cam_01", "cam_02", "side"), CAMERAS, strict=False)))
    paths = [tmp_path / f"{name}.mp4" for name in videos.split()]
    for path in paths:
        write_video(path, [(0, np.zeros((*CAMERAS[0].size[::-1], 3), np.uint8))], 25)
    try:
        found = " ".join(view.name for view in read_views(paths, tmp_path / "cameras.toml", 25))
    except InputError as refusal:
        found = str(refusal)
    assert expected in found
