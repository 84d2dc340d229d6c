"""Finding, losing and keeping to one person, in scenes that are pieced together from the built-in figure."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import STORED

from rstv_lightning import InputError
from rstv_lightning.io.video import read_frames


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
    found, given = model.predict(STORED / "clip.mp4"), model.predict(STORED / "clip.mp4", box)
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


def test_a_box_that_slips_onto_someone_else_returns(model, pictures, box):
    scene = [(p, room(pictures)) if i < 10 else (stranger(p), p) for i, p in enumerate(pictures)]
    across = centres(model, map(np.hstack, scene), box)
    assert np.isnan(across[10:25]).any()  # so no window holds both
    assert (across[25:] > 320).all()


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
