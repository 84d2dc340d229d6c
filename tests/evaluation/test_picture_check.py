import re
import shutil
from functools import partial

import numpy as np
import pytest
from labels import listed, rewrite, swapped
from support import edit, encode, rstv, train_config

from rstv_lightning.datasets.sources import load_training_data, read_dataset, survey
from rstv_lightning.datasets.synthetic import write_synthetic
from rstv_lightning.datasets.synthetic.animation import SKELETON
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.errors import InputError
from rstv_lightning.evaluation.picture_check import check, sightings
from rstv_lightning.evaluation.picture_check.check import check_against_pictures
from rstv_lightning.io.cache.entries import Cache

WALK = "S1/walk.cam1.mp4,S1/walk.npz,calibration.toml,cam1,train"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "original"
    write_synthetic(root, seed=1, bodies=1, views=1, frames=60)
    return root


@pytest.fixture
def root(original, tmp_path):
    """Its one clip is the original's own video, so that the model's answers are found in the cache."""
    root = shutil.copytree(original, tmp_path / "copy", ignore=shutil.ignore_patterns("*.mp4"))
    for video in original.glob("*/*.mp4"):
        (root / video.relative_to(original)).symlink_to(video)
    listed(root, WALK)
    return root


def problems(root, ignore=(), thorough=True):
    dataset = survey("folder", root, {}, None).dataset
    check_against_pictures(dataset, found := Problems(), ignore, Cache(None), thorough)
    return found


def test_the_built_in_figure_raises_no_alarm(original, capsys):
    assert problems(original) == Problems()
    assert "4 of the 4 clips were compared" in capsys.readouterr().out


@pytest.mark.parametrize("late", [-12, 5])
def test_the_offset_that_it_gives_mends_the_labels(root, late):
    listed(root, f"{WALK},,,{-late / 50}")
    [error] = problems(root).errors
    assert re.search(rf"walk\.npz on .*walk\.cam1\.mp4: .* {'late' if late > 0 else 'early'} in frames 0 to 59", error)
    assert float(re.search(r"write (\S+) in the column offset", error)[1]) == pytest.approx(0, abs=0.021)


def test_slow_motion_is_compared_on_its_true_clock(root):
    rewrite(root / "S1/walk.npz", fps=100)
    header = "video,poses,calibration,camera,split,fps,start,offset"
    listed(root, f"{WALK},100,20,0", header=header)
    assert problems(root) == Problems()
    listed(root, f"{WALK},100,20,0.08", header=header)
    assert "early in frames 20 to 59" in problems(root).errors[0]


def test_a_wrong_rate_is_named(root):
    rewrite(root / "S1/walk.npz", fps=25)
    assert "only at 2 times their rate" in problems(root).errors[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (swapped, "legs and arms, in frames 0 to 59"),
        (partial(swapped, parts=["knee", "ankle", "hip"]), "in the legs, in frames 0 to 59"),
        (partial(swapped, rows=slice(20, 55)), "legs and arms, in frames 20 to 54"),
    ],
)
def test_swapped_sides_are_named_with_their_frames(root, change, message):
    rewrite(root / "S1/walk.npz", joints=lambda joints: change(joints, SKELETON.names))
    [error] = problems(root).errors
    assert message in error
    assert problems(root, ["sides"]) == problems(root, ["picture"]) == Problems()


def test_the_axes_that_it_gives_mend_the_labels(root):
    true = read_dataset(root).clips[0].joints
    rewrite(root / "S1/walk.npz", joints=lambda joints: joints[..., [1, 2, 0]])
    edit(root / "dataset.yaml", "up: z", "pose_axes: [-z, -x, y]")
    [error] = problems(root).errors
    edit(root / "dataset.yaml", "pose_axes: [-z, -x, y]", re.search(r"write (.*) in dataset\.yaml", error)[1])
    np.testing.assert_allclose(read_dataset(root).clips[0].joints, true, atol=0.01)


def test_a_mirror_image_is_named(root):
    rewrite(root / "S1/walk.npz", joints=lambda joints: joints * [1, -1, 1])
    assert "as a mirror image, with the axes [x, -y, z]" in problems(root).errors[0]


def test_another_takes_labels_lie_on_nobody(root):
    listed(root, WALK.replace("walk.npz", "squat.npz"))
    assert "lie on nobody in frames 0 to 59" in problems(root).errors[0]


@pytest.mark.parametrize("scale", [0.2, 1])
def test_an_animal_beside_a_person_raises_no_alarm(root, scale):
    def on_all_fours(joints):
        x, y, z = np.moveaxis(scale * (joints - joints[:, :1]), -1, 0)
        return np.stack([x, z, -y], axis=-1) + np.array([0, 900, 400])

    rewrite(root / "S1/walk.npz", joints=on_all_fours)
    assert problems(root) == Problems()


def test_nothing_is_concluded_where_nobody_is_seen(root):
    encode(root / "empty.mp4", [np.full((256, 320, 3), 90, np.uint8)] * 60)
    listed(root, WALK.replace("S1/walk.cam1", "empty"))
    assert problems(root) == Problems()


def test_training_looks_at_a_sample_of_different_takes_once(root, monkeypatch, tmp_path):
    listed(root, *[WALK] * 6, WALK.replace("walk", "squat"), WALK.replace("walk", "punch"))
    monkeypatch.setattr(check, "BEFORE_TRAINING", 3)
    dataset = read_dataset(root)
    check_against_pictures(dataset, Problems(), (), Cache(tmp_path / "cache"))
    assert len(list(tmp_path.glob("cache/sightings/*/layout.json"))) == 3
    monkeypatch.setattr(sightings, "_loaded", None)
    check_against_pictures(dataset, found := Problems(), (), Cache(tmp_path / "cache"))
    assert found == Problems()


def test_a_wrong_clock_stops_a_new_run_and_the_command(root, tmp_path):
    listed(root, f"{WALK},,,0.1", WALK.replace("walk", "squat").replace("train", "test"))
    edit(root / "dataset.yaml", "up: z", "model_labelled: true")
    checks = [partial(check_against_pictures, cache=Cache(None))]
    with pytest.raises(InputError, match="in the column offset"):
        load_training_data(train_config("data=folder", f"data.root={root}"), Cache(None), True, checks)
    done = rstv("check", root, "--out", tmp_path / "out", fails=True)
    assert "in the column offset" in done.stderr
    assert "The labels of train, test are a model's estimates" in done.stdout
