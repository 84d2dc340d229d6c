"""Finding, losing and keeping to one person, in scenes that are pieced together from the built-in figure."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import STORED, posed, tracks_of

from rstv_lightning import InputError, PoseEstimator
from rstv_lightning.io.frames import Frame
from rstv_lightning.io.video import read_frames
from rstv_lightning.tracking.identity.person import Person


@pytest.fixture(scope="module")
def pictures():
    return [frame.image for frame in read_frames(STORED / "clip.mp4")]


def room(pictures):
    return np.tile(pictures[0][:, :40], (1, 8, 1))


def stranger(picture):
    return picture[..., [1, 2, 0]] // 2


def centres(model, frames, box=None, **options):
    return np.array([row.boxes[0] + row.boxes[2] / 2 for row in model.stream(frames, box, **options)])


def test_no_box_gives_the_track_that_a_box_does(model, box):
    found = model.predict(STORED / "clip.mp4")
    given = model.predict(STORED / "clip.mp4", box)
    assert found.tracked.all()
    assert np.linalg.norm(found.joints - given.joints, axis=-1).mean() < 5


def test_a_small_person_is_found_and_a_larger_one_is_preferred(model, pictures):
    scene = np.tile(room(pictures), (3, 3, 1))
    height, width = pictures[0].shape[:2]
    scene[:height, :width] = pictures[0]
    assert (centres(model, [scene]) < width).all()
    scene[height:, width:] = pictures[0].repeat(2, 0).repeat(2, 1)
    assert (centres(model, [scene]) > width).all()


def test_the_person_is_found_late_lost_and_found_again_elsewhere(model, pictures):
    empty = room(pictures)
    scene = (
        [(empty, empty)] * 5
        + [(p, empty) for p in pictures[:25]]
        + [(empty, empty)] * 15
        + [(empty, p) for p in pictures[25:]]
    )
    across = centres(model, map(np.hstack, scene))
    assert np.isnan(across[:5]).all()
    assert np.isnan(across[30:45]).all()
    assert (across[16:30] < 320).all()
    assert (across[56:] > 320).all()


def test_it_stays_on_the_chosen_person_and_does_not_take_another_for_them(model, pictures, box):
    scene = [(p if not 15 <= i < 35 else room(pictures), stranger(p)) for i, p in enumerate(pictures)]
    assert (centres(model, [np.hstack([room(pictures), stranger(pictures[0])])]) > 320).all()  # who can be tracked
    across = centres(model, map(np.hstack, scene), box)
    assert np.isnan(across[15:35]).all()
    assert (across[:15] < 320).all()
    assert (across[46:] < 320).all()


@pytest.mark.parametrize("swap", [10, 20, 33])
def test_a_box_that_slips_onto_someone_else_returns_and_no_window_holds_both(model, pictures, box, swap):
    scene = [np.hstack((p, room(pictures)) if i < swap else (stranger(p), p)) for i, p in enumerate(pictures)]
    observations = list(tracks_of(model, box).observe(Frame.of(picture, i / 50) for i, picture in enumerate(scene)))
    camera = model.camera("scene", (640, 256))
    poses = posed(model, observations, camera)
    across = poses.boxes[:, 0] + poses.boxes[:, 2] / 2
    assert np.flatnonzero(~poses.tracked).tolist() == [swap]
    assert (across[:swap] < 320).all()
    assert (across[swap + 1 :] > 320).all()
    for side in (slice(swap), slice(swap + 1, None)):  # each gives the poses of its own frames alone
        np.testing.assert_array_equal(posed(model, observations[side], camera).joints, poses.joints[side])


def test_people_and_videos_share_each_step_and_get_the_poses_that_they_would_alone(model, pictures, box, tmp_path):
    model.save(tmp_path / "saved")
    model = PoseEstimator.load(tmp_path / "saved", "cpu")
    beside = [box[0] + 320, *box[1:]]
    videos = [
        [Frame.of(np.hstack([p, stranger(p)]), i / 50) for i, p in enumerate(pictures)],
        [Frame.of(room(pictures) if 9 <= i < 12 else p, i / 25) for i, p in enumerate(pictures[::2])],
    ]
    wanted = [(box, 0, 0), (beside, 0, 1), (None, 1, 0)]
    predictor = model.predictor()
    model.predictor = lambda run: predictor

    def poses(people):
        observations = model.tracks([Person(*one) for one in people]).observe(*videos)
        records = list(model.pipeline().poses(observations))
        return [torch.cat([own.poses for own in records if (own.video, own.person) == one[1:]]) for one in people]

    alone = [poses([one])[0] for one in wanted]
    batches = []
    step = predictor.tracker.step
    predictor.tracker.step = lambda name, patches, boxes: batches.append(len(boxes)) or step(name, patches, boxes)
    torch.testing.assert_close(poses(wanted), alone, equal_nan=True, atol=0, rtol=0)
    assert [int(own[:, 0, 0].isfinite().sum()) for own in alone] == [50, 50, 22]
    assert batches.count(3) >= 20


def test_a_pretrained_detector_starts_the_track_from_its_people(model, pictures, box, monkeypatch):
    left, top, width, height = box
    corners = {"xmin": left + 320, "ymin": top, "xmax": left + width + 320, "ymax": top + height}
    things = [
        {"label": "chair", "box": corners | {"xmin": left, "xmax": left + width}},
        {"label": "person", "box": corners},
    ]
    monkeypatch.setitem(
        sys.modules, "transformers", SimpleNamespace(pipeline=lambda *_, device: lambda picture, threshold: things)
    )
    assert (centres(model, [np.hstack([p, p]) for p in pictures[:3]], detector="a/detector") > 320).all()
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="needs the extra"):
        model.predict(STORED / "clip.mp4", detector="another")
