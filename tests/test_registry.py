"""The example package, installed as a user would install theirs."""

import json
import os
import shutil
import sys
from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pytest
import torch
from support import REPOSITORY, STORED, edit, figures, rstv, weights

from rstv_lightning import InputError, PoseEstimator, registry
from rstv_lightning.datasets.sources import read_dataset

SMALL = ["features.crop_size=32", "window=4", "regressor.units=32", "regressor.schedule.batch_size=16"]
SHORT = ["trainer.max_epochs=1", "regressor.schedule.min_epoch_steps=150", "logger=csv"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    work = tmp_path_factory.mktemp("added")
    source = shutil.copytree(REPOSITORY / "examples/added_parts", work / "source")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile"]
    rstv("install", *offline, "--target", work / "site", source, program=["-m", "pip"])
    return work / "site"


@pytest.fixture(scope="module")
def pairs(recordings, tmp_path_factory):
    root = tmp_path_factory.mktemp("pairs")
    dataset = read_dataset(recordings)
    joints = [dataset.skeleton.names.index(name) for name in ("pelvis", "head", "left_ankle", "right_ankle")]
    for clip in dataset.split("train"):
        (root / "train").mkdir(exist_ok=True)
        shutil.copy(clip.video, root / "train" / f"{clip.action}.mp4")
        np.save(root / "train" / f"{clip.action}.npy", clip.joints[:, joints].numpy())
    return root, dataset.clips[0].camera.relative_focal


def installed(site):
    return {"env": os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}}


def train(site, pairs, out, *more):
    data = ["data=pairs", f"data.root={pairs[0]}", f"data.relative_focal={pairs[1]}", "validation.hold_out=stretch"]
    parts = ["features=change", "regressor=perceptron", "motion=labels"]
    rstv("train", *data, *parts, *SMALL, *SHORT, f"hydra.run.dir={out}", *more, **installed(site))
    return out


@pytest.fixture(scope="module")
def trained(site, pairs, tmp_path_factory):
    return train(site, pairs, tmp_path_factory.mktemp("runs") / "run")


def test_added_parts_train_and_their_model_opens_where_they_are_installed(site, pairs, trained, tmp_path):
    metrics = figures(trained)
    assert list(metrics["per_joint"]) == ["pelvis", "head", "left_ankle", "right_ankle"]
    assert metrics["mpjpe"] < 0.8 * metrics["mean_pose_mpjpe"]
    stored = json.loads((trained / "model/config.json").read_text())
    assert stored["regressor"] == {"name": "perceptron", "units": 32}
    assert stored["relative_focal"] == pytest.approx(pairs[1])

    rstv("evaluate", f"model={trained}", "split=val", f"hydra.run.dir={tmp_path}/again", **installed(site))
    assert figures(tmp_path / "again")["mpjpe"] == metrics["mpjpe"]


def test_a_model_whose_parts_are_not_installed_names_them(trained):
    [line] = rstv("predict", trained, STORED / "clip.mp4", fails=True).stderr.splitlines()
    assert "the feature extractor 'change', from the package rstv-example" in line
    assert "the regressor 'perceptron', from the package rstv-example" in line
    assert "damaged" not in line
    (trained / "metrics.json").rename(trained / "hidden")
    said = rstv("train", f"resume={trained}", fails=True).stderr
    (trained / "hidden").rename(trained / "metrics.json")
    assert "the dataset reader 'pairs' is not installed" in said


def test_an_edited_formula_is_not_answered_from_the_cache(site, pairs, trained, tmp_path):
    edited = shutil.copytree(site, tmp_path / "site")
    edit(edited / "rstv_example/change.py", "change.abs()", "change.square()")
    assert weights(train(edited, pairs, tmp_path / "run")) != weights(trained)


@pytest.fixture
def entry_points(monkeypatch):
    def add(group, **values):
        points = EntryPoints(EntryPoint(name.rstrip("_"), value, group) for name, value in values.items())
        monkeypatch.setattr(registry, "_entry_points", lambda wanted: points.select(group=wanted))

    return add


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mine": "no_such_module:PART"}, "cannot be loaded from no_such_module:PART"),
        ({"mine": "math:pi"}, "must be a RegressorPart"),
        ({"mine": "math:pi", "mine_": "math:tau"}, "is added by math:pi and math:tau"),
        ({"other": "math:pi"}, "not installed.*dn, krr, kde, temporal, mapping, filter, other"),
    ],
)
def test_a_faulty_entry_point_is_named(entry_points, values, message):
    entry_points("rstv_lightning.regressors", **values)
    with pytest.raises(InputError, match=message):
        registry.REGRESSORS["mine"]


def test_a_regressor_needs_only_a_constructor_and_forward(entry_points, monkeypatch, recordings, model, tmp_path):
    from support import train_config

    from rstv_lightning.config import NetworkFit
    from rstv_lightning.regressors.regressor import Regressor
    from rstv_lightning.spec import RegressorSpec
    from rstv_lightning.training.job import train

    class Bare(Regressor):
        def __init__(self, inputs, joints):
            super().__init__()
            self.output = torch.nn.Linear(inputs, 3 * joints)
            self.gain = torch.nn.Parameter(torch.tensor(10.0))

        def forward(self, descriptors):
            return self.gain * self.output(descriptors).unflatten(1, (-1, 3))

    class BareConfig(RegressorSpec, NetworkFit):
        pass

    monkeypatch.setattr(sys.modules[__name__], "BARE", registry.RegressorPart(Bare, RegressorSpec, BareConfig), False)
    entry_points("rstv_lightning.regressors", bare=f"{__name__}:BARE")
    data = ["data=folder", f"data.root={recordings}", "data.actions=[walk]", "motion=labels", "logger=csv"]
    config = train_config(*data, "features.crop_size=32", "features.levels=[4]", "window=4", "trainer.max_steps=3")
    config = config.model_copy(
        update={"regressor": BareConfig(name="bare", loss="squared", schedule=config.regressor.schedule)}
    )
    for name, init in (("first", None), ("second", tmp_path / "first")):
        train(config.model_copy(update={"init": init}), tmp_path / name)
    first, second = (PoseEstimator.load(tmp_path / name, "cpu") for name in ("first", "second"))
    assert 10 != first.regressor.gain != second.regressor.gain
    assert (second.regressor.output.weight - first.regressor.output.weight).abs().max() < 0.01
    second.tracker = model.tracker
    assert np.isfinite(second.predict(STORED / "clip.mp4").joints).all()


def test_a_model_with_added_parts_stored_in_format_1_gives_its_poses(site, box, tmp_path):
    program = f"""
from rstv_lightning import PoseEstimator
model = PoseEstimator.load("added", "cpu")
model.tracker = PoseEstimator.load("model", "cpu").tracker
model.predict("clip.mp4", {box}, "calibration.toml", "cam1").save({str(tmp_path / "poses.npz")!r})
"""
    rstv(program, program=["-c"], cwd=STORED, **installed(site))
    found, expected = (np.load(path)["joints"] for path in (tmp_path / "poses.npz", STORED / "expected_added.npz"))
    assert np.linalg.norm(found - expected, axis=-1).mean() < 3
