import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from labels import listed, rewrite
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation
from support import train_config, write_c3d

from rstv_lightning.datasets.checks.leaks import check_leaks
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.sources import load_dataset, load_training_data, survey
from rstv_lightning.datasets.synthetic import write_synthetic
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.cache.entries import Cache

SKELETON = Skeleton({"a": None} | dict.fromkeys("bcdefgh", "a"))
FIRST = "S1/walk.cam1.mp4,S1/walk.npz,calibration.toml,cam1,train"
SECOND = "S1/walk.cam2.mp4,{},calibration.toml,cam2,test"


def take(seed, vigour=100):
    """A smooth movement of 20 seconds that never repeats."""
    places = np.random.default_rng(0).normal(0, 400, (8, 3))
    return CubicSpline(np.linspace(0, 20, 60), places + np.random.default_rng(seed).normal(0, vigour, (60, 8, 3)))


def view(movement, split, start, end, rate=50, seed=0):
    """From a camera anywhere, with a clock of its own."""
    moments = np.arange(start, end - 1e-6, 1 / rate)
    joints = movement(moments) @ Rotation.random(rng=seed).as_matrix() + [0, 0, 5000]
    times, joints = torch.tensor(moments - start), torch.tensor(joints.round(1)).float()
    return Clip(Path(f"{split}{seed}.mp4"), 0, times, joints, Camera.assumed((64, 48), 1), split, subject=split)


def problems(*clips, ignore=()):
    check_leaks(Dataset(SKELETON, list(clips)), found := Problems(), ignore)
    return found


@pytest.mark.parametrize(
    ("start", "end", "rate", "frames"),
    [
        (5, 10, 50, "0 to 249"),
        (9.8, 20, 50, "0 to 9"),
        (0, 20, 50, "250 to 499"),
        (6.007, 7.007, 30, "0 to 29"),
        (0.01, 5.5, 25, "125 to 137"),
    ],
)
def test_shared_moments_are_found_under_any_camera_clock_and_name(start, end, rate, frames):
    others = [view(take(seed), "train", 0, 20, seed=seed) for seed in (2, 3)]
    clips = [*others, view(take(1), "train", 5, 10), view(take(1), "test", start, end, rate, seed=7)]
    [error] = problems(*clips).errors
    assert f"frames {frames} of test7.mp4 are in test, and train0.mp4 shows them in train" in error


@pytest.mark.parametrize("vigour", [0, 3, 100])
def test_other_frames_other_takes_and_standing_still_are_allowed(vigour):
    trained = view(take(1, vigour), "train", 0, 10)
    tested = [view(take(1, vigour), "test", 10, 20, seed=1), view(take(2, vigour), "test", 0, 20, seed=2)]
    assert problems(trained, *tested) == Problems()


def test_lost_markers_and_unlabelled_clips_hide_nothing():
    trained, tested = view(take(1), "train", 0, 5), view(take(1), "test", 0, 5, seed=1)
    trained.joints[:100, 3] = tested.joints[200:, 5] = torch.nan
    blank = replace(tested, joints=tested.joints * torch.nan)
    assert len(problems(trained, blank, replace(blank, split="train"), tested).errors) == 1


def test_a_leak_that_is_meant_or_only_into_validation_is_a_warning():
    trained, tested = view(take(1), "train", 0, 5), view(take(1), "test", 0, 5, seed=1)
    for found in (problems(trained, tested, ignore=["takes"]), problems(trained, replace(tested, split="val"))):
        assert (len(found.errors), len(found.warnings)) == (0, 1)
    assert problems(replace(trained, split="val"), tested).errors


@pytest.fixture(scope="module")
def two_cameras(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "two"
    write_synthetic(root, bodies=3, views=2, frames=20)
    shutil.copy(root / "S1/walk.npz", root / "copy.npz")
    source = np.load(root / "copy.npz")
    write_c3d(root / "copy.c3d", source["joint_names"].tolist(), source["joints"] / 1000, 50, "m")
    rewrite(root / "copy.npz", root / "cut.npz", joints=lambda joints: joints[:15])
    return root


@pytest.fixture
def root(two_cameras, tmp_path):
    return shutil.copytree(two_cameras, tmp_path / "two")


@pytest.mark.parametrize("poses", ["S1/walk.npz", "../two/S1/walk.npz", "copy.npz", "copy.c3d", "cut.npz"])
def test_another_camera_is_refused_with_any_copy_unless_it_shows_other_frames(root, poses):
    listed(root, FIRST, SECOND.format(poses))
    [error] = survey("folder", root, {}, None).problems.errors
    assert "the same moments are in two splits" in error
    listed(root, FIRST + ",0,10", SECOND.format(poses) + ",10,15")
    assert survey("folder", root, {}, None).problems == Problems()


def test_a_new_run_is_refused_while_evaluation_and_a_run_that_has_begun_record_it(root, tmp_path):
    listed(root, FIRST, SECOND.format("copy.c3d"))
    config = train_config("data=folder", f"data.root={root}")
    cache = Cache(tmp_path / "cache")
    with pytest.raises(InputError, match=r"two splits.*data\.ignore=\[takes\]"):
        load_training_data(config, cache, strict=True)
    for dataset in (load_training_data(config, cache), load_dataset(config.data, cache)):
        [warning] = dataset.warnings
        assert "frames 0 to 19 of" in warning


def test_test_data_is_compared_with_what_trains(root, two_cameras, tmp_path):
    words = ["data=folder", f"data.root={two_cameras}", "data@test_data=folder", f"test_data.root={root}"]
    config = train_config(*words)
    assert load_training_data(config, Cache(tmp_path / "cache"), strict=True).warnings == ()
    listed(root, SECOND.format("copy.c3d"))
    with pytest.raises(InputError, match=r"walk\.cam2\.mp4 \(copy\.c3d\) are in test"):
        load_training_data(config, Cache(tmp_path / "cache"), strict=True)
