"""A trained model whose tracker takes anything for its subject, as one that has seen too little does."""

import numpy as np
import pytest
import torch
from support import STORED, TINY, context_for, encode

from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.video import read_frames
from rstv_lightning.tracking.finding.confirmation import looks_human


@pytest.fixture(scope="module")
def pictures():
    return [frame.image for frame in read_frames(STORED / "clip.mp4")]


@pytest.fixture
def room(pictures):
    return np.tile(pictures[0][:, :40], (1, 8, 1))


@pytest.fixture
def gullible(model):
    for network in model.tracker.networks.values():
        network.output.bias.data[3] = 1000  # the logit that anyone is there
        network.output.weight.data[:3] *= 0.1
        network.output.bias.data[:3] *= 0.1
    return model


def tracked(model, frames, *box, **options):
    return np.array([row.tracked for row in model.stream(frames, *box, **options)])


def test_a_model_of_people_follows_nothing_else(gullible, room):
    assert tracked(gullible, [room] * 5, detector="scan").all()
    assert not tracked(gullible, [room] * 5).any()


def test_a_box_that_is_left_on_the_background_is_given_up(gullible, pictures, room, box):
    found = tracked(gullible, pictures[:10] + [room] * 40, box)
    assert found[:10].all()
    assert not found[20:].any()


def test_a_given_box_is_trusted_whatever_is_in_it(gullible, room, box):
    assert tracked(gullible, [room] * 30, box).all()


def test_a_model_of_other_subjects_keeps_the_scan(gullible, room):
    gullible.spec = gullible.spec.model_copy(update={"of_people": False})
    assert tracked(gullible, [room] * 5).all()


def test_a_model_of_other_subjects_tells_hidden_joints_by_their_colour(model, pictures, box):
    model.spec = model.spec.model_copy(update={"of_people": False})
    covered = [picture.copy() for picture in pictures]
    for picture in covered[20:]:
        picture[165:] = (250, 250, 0)
    confidence = np.array([row.confidence for row in model.stream(covered, box)])
    ankles = [model.skeleton.names.index(f"{side}_ankle") for side in ("left", "right")]
    assert confidence[20:30, ankles].mean() < 0.3 * confidence[:20, ankles].mean()
    assert confidence[20:30, model.skeleton.root].mean() > 0.4


def test_training_asks_the_ready_network_whether_its_subjects_are_people(folder, tmp_path):
    dataset = read_dataset(folder, {"subject": ["S1"]})
    assert context_for(dataset, tmp_path, *TINY).model.spec.of_people is True
    for clip in dataset.clips:
        encode(clip.video, [frame.image[:, :40].repeat(8, 1) for frame in clip.frames()])
    assert context_for(dataset, tmp_path, *TINY).model.spec.of_people is False


def test_a_stored_model_is_of_people_if_its_names_size_and_posture_are(model):
    assert model.spec.of_people is None
    assert looks_human(model.skeleton, model.mean_pose, model.spec.height)
    assert not looks_human(model.skeleton, model.mean_pose / 3, 550)  # a monkey
    assert not looks_human(model.skeleton, model.mean_pose[:, [1, 0, 2]], model.spec.height)  # a horse
    assert not looks_human(Skeleton({"hub": None, "tip": "hub"}), torch.zeros(2, 3), 1700)
