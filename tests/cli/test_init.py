import csv
import sys

import numpy as np
import pytest
import torch
import yaml
from support import edit, snapshot

from rstv_lightning.cli.main import main
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.io.calibration import read_camera, write_cameras


@pytest.fixture
def bare(folder):
    for name in ("clips.csv", "dataset.yaml"):
        (folder / name).unlink()
    return folder


@pytest.fixture
def init(bare, monkeypatch, capsys):
    def run(*words, fails=False):
        monkeypatch.setattr(sys, "argv", ["rstv", "init", str(bare), *map(str, words)])
        if not fails:
            main()
            return capsys.readouterr().out
        before = snapshot(bare)
        with pytest.raises(SystemExit, match="2"):
            main()
        assert snapshot(bare) == before
        return capsys.readouterr().err

    return run


def rewrite(folder, change, **changes):
    for path in folder.glob("*/*.npz"):
        arrays = dict(np.load(path)) | changes
        arrays["joints"] = change(arrays["joints"])
        np.savez(path, **{name: value for name, value in arrays.items() if value is not None})


def assert_same_labels(folder, recordings):
    truth = read_dataset(recordings)
    dataset = read_dataset(folder).with_skeleton(truth.skeleton)
    clips = {(clip.subject, clip.action): clip for clip in dataset.clips}
    assert len(clips) == len(truth.clips)
    for true in truth.clips:
        torch.testing.assert_close(clips[true.subject, true.action].joints, true.joints, atol=0.05, rtol=0)
    assert read_dataset(folder).skeleton.joints == truth.skeleton.joints
    return dataset


def test_axes_units_subjects_and_the_skeleton_are_worked_out(bare, init, recordings):
    rewrite(bare, lambda joints: joints[..., [1, 2, 0]] * [1, -1, -1] / 10, units=None)
    write_cameras(bare / "calibration.toml", {"cam1": read_camera(bare / "calibration.toml", None, "mm")}, "m")
    (bare / "notes.csv").write_text("who,height\nS1,170\n")
    printed = init()
    described = yaml.safe_load((bare / "dataset.yaml").read_text())
    assert [described[key] for key in ("pose_axes", "pose_units", "calibration_units", "up")] == [
        ["-z", "x", "-y"],
        "cm",
        "m",
        "z",
    ]
    dataset = assert_same_labels(bare, recordings)
    assert {clip.subject for clip in dataset.split("test")} == {"S3"}
    assert "S2/squat.cam1.mp4" in printed
    assert "notes.csv lacks the column time" in printed
    assert "nothing is overwritten" in init(fails=True)


@pytest.mark.parametrize("calibrated", [False, True])
def test_labels_in_the_cameras_axes_are_recognised(bare, init, recordings, calibrated):
    camera = read_camera(bare / "calibration.toml", None, "mm")
    rewrite(bare, lambda joints: camera.from_world(torch.from_numpy(joints)).numpy())
    if not calibrated:
        (bare / "calibration.toml").unlink()
        assert "--focal PIXELS is enough" in init(fails=True)
    init(*([] if calibrated else ["--focal", float(camera.matrix[0, 0])]))
    assert assert_same_labels(bare, recordings).up == ("z" if calibrated else "-y")


def test_a_lone_take_tests_on_its_end_and_an_existing_file_is_kept(bare, init):
    init("--poses", "S1/walk.npz", "--pose-axes", "-x,-y,z", "--units", "mm")
    rows = list(csv.DictReader((bare / "clips.csv").read_text().splitlines()))
    assert [(row["split"], row["start"], row["end"]) for row in rows] == [("train", "0", "21"), ("test", "21", "")]
    edit(bare / "clips.csv", "test", "val")
    mine = (bare / "clips.csv").read_text()
    (bare / "dataset.yaml").unlink()
    assert "clips.csv exists, and is kept" in init()
    assert (bare / "clips.csv").read_text() == mine
    assert len(read_dataset(bare).split("val")) == 1


def test_labels_that_miss_the_person_and_wrong_options_write_nothing(bare, init):
    assert "mirror image" in init("--pose-axes", "y,x,z", fails=True)
    assert "--skeleton: 'smpl' is not one of" in init("--skeleton", "smpl", fails=True)
    assert "does not fit" in init("--names", "{subject}+{action}", fails=True)
    rewrite(bare, lambda joints: joints + np.array([0, 0, 900]))
    assert "no axes and units put the labels on the person" in init(fails=True)
