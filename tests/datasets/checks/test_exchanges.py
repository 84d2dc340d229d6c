from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from labels import rewrite, swapped
from support import train_config

from rstv_lightning.datasets.checks.exchanges import check_exchanges
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.sources import load_training_data, survey
from rstv_lightning.datasets.synthetic.animation import ACTIONS, SKELETON, animate, random_body
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.cache.entries import Cache

NAMES = SKELETON.names


def movement(action="walk", rate=50, frames=100, seed=0):
    rng = np.random.default_rng(seed)
    points = animate(action, random_body(rng), torch.arange(frames).double() / rate, rng)
    return np.stack([points[name] for name in NAMES], axis=1)


def problems(joints, rate=50, ignore=(), **fields):
    times = torch.arange(len(joints)).double() / rate
    clip = Clip(Path("a.mp4"), 200, times, torch.tensor(joints).float(), Camera.assumed((64, 48), 1), "train")
    check_exchanges(Dataset(SKELETON, [replace(clip, source="a.trc", **fields)]), found := Problems(), ignore)
    return found


@pytest.mark.parametrize("rate", [3, 10, 50, 240])
@pytest.mark.parametrize("action", ACTIONS)
def test_noisy_labels_with_gaps_raise_no_alarm_at_any_rate(action, rate):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        joints = movement(action, rate, 200, seed) + rng.normal(0, 15, (200, 15, 3))
        joints[rng.random((200, 15)) < 0.1] = joints[60:90] = np.nan
        assert problems(joints, rate) == Problems()


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize(("first", "end"), [(10, 20), (0, 30), (70, 100), (41, 44)])
def test_exchanged_frames_are_named(action, first, end):
    [error] = problems(swapped(movement(action), NAMES, slice(first, end))).errors
    assert error.startswith("a.trc: left and right change places")
    assert f"in frames {200 + first} to {199 + end} of a.mp4" in error


def test_one_pair_is_found_across_a_short_gap():
    joints = swapped(movement(), NAMES, slice(30, 50), ["ankle"])
    joints[27:30] = np.nan
    [error] = problems(joints).errors
    assert "left_ankle and right_ankle change places" in error
    assert "frames 230 to 249 " in error


def test_an_exchange_is_found_after_interpolation_has_blended_it():
    slow = swapped(movement(rate=20, frames=40), NAMES, slice(10, 20))
    joints = np.apply_along_axis(lambda own: np.interp(np.arange(118) / 3, np.arange(40), own), 0, slow)
    [error] = problems(joints, 60).errors
    assert "frames 229 to 258 " in error


@pytest.mark.parametrize(
    ("parts", "sign"),
    [
        (["hip", "knee", "ankle", "shoulder", "elbow", "wrist"], "the knees bend backwards"),
        (["shoulder", "elbow", "wrist"], "the shoulders face the other way"),
    ],
)
def test_a_whole_take_is_found(parts, sign):
    joints = swapped(movement(), NAMES, parts=parts)
    [error] = problems(joints).errors
    assert sign in error
    assert "frames 200 to 299 " in error
    assert problems(joints, ignore=["sides"]) == Problems()


def test_a_glitch_and_a_models_slip_are_only_warnings():
    glitch = problems(swapped(movement(), NAMES, slice(10, 11)))
    slip = problems(swapped(movement(), NAMES, slice(10, 20)), model_labelled=True)
    assert glitch.errors == slip.errors == []
    assert "frames 210 of" in glitch.warnings[0]
    assert "frames 210 to 219 of" in slip.warnings[0]


def test_one_take_among_many_stops_a_new_run_and_not_one_that_has_begun(folder, tmp_path):
    rewrite(folder / "S1/walk.npz", joints=lambda joints: swapped(joints, NAMES))
    [error] = survey("folder", folder, {}, None).problems.errors
    assert "walk.npz: left and right look swapped" in error
    config = train_config("data=folder", f"data.root={folder}")
    with pytest.raises(InputError, match=r"walk\.npz: left and right"):
        load_training_data(config, Cache(tmp_path / "cache"), strict=True)
    [warning] = load_training_data(config, Cache(tmp_path / "cache")).warnings
    assert error.startswith(warning)
