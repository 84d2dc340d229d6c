import shutil

import numpy as np
import pytest
import yaml
from PIL import Image
from support import edit, encode, rstv, snapshot

from rstv_lightning.datasets.sources import survey
from rstv_lightning.io.video import read_frames


def problems(folder, **options):
    return survey("folder", folder, {"subject": ["S1", "S3"]}, None, **options).problems


def change_poses(folder, change):
    for path in folder.glob("S1/*.npz"):
        arrays = dict(np.load(path))
        np.savez(path, **arrays | {"joints": change(arrays["joints"])})


def rename(folder, parts):
    description = yaml.safe_load((folder / "dataset.yaml").read_text())
    swaps = {f"{a}_{part}": f"{b}_{part}" for part in parts for a, b in (("left", "right"), ("right", "left"))}
    description["skeleton"]["midpoints"] = swaps
    (folder / "dataset.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


def turn_video(folder):
    for path in folder.glob("S[13]/*.mp4"):
        encode(path, [np.rot90(frame.image, 2) for frame in read_frames(path)])


def copy_into_test(folder):
    shutil.copy(folder / "S1/walk.cam1.mp4", folder / "copy.mp4")
    with (folder / "clips.csv").open("a") as file:
        file.write("copy.mp4,S1/walk.npz,calibration.toml,cam1,test,S3,walk\n")


def test_sound_data_has_no_problems(recordings):
    found = problems(recordings)
    assert found.errors + found.warnings == []


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: change_poses(f, lambda joints: joints / 10), "units"),
        (lambda f: edit(f / "dataset.yaml", "units: mm", "units: cm"), "units"),
        (lambda f: edit(f / "dataset.yaml", "up: z", "pose_axes: [x, z, -y]"), "pose_axes"),
        (lambda f: edit(f / "calibration.toml", "[320, 256]", "[640, 512]"), "resolution and rotation"),
        (turn_video, "resolution and rotation"),
        (lambda f: rename(f, ["wrist"]), "'left_wrist' is on the other side"),
        (lambda f: rename(f, ["hip", "knee", "ankle", "shoulder", "elbow", "wrist"]), "knees bend backwards"),
        (copy_into_test, "frames 0 to 29 of"),
    ],
)
def test_silent_mistakes_are_errors(folder, spoil, message):
    spoil(folder)
    assert message in "\n".join(problems(folder).errors)


def test_a_check_that_is_wrong_for_a_dataset_can_be_passed_over(folder):
    turn_video(folder)
    rename(folder, ["wrist"])
    assert problems(folder, ignore=["movement", "sides"]).errors == []


def test_spikes_and_a_wrong_up_axis_are_pointed_out(folder):
    change_poses(folder, lambda joints: joints + 400 * (np.arange(30 * 15) == 12 * 15 + 2).reshape(30, 15, 1))
    edit(folder / "dataset.yaml", "up: z", "up: y")
    found = problems(folder)
    assert found.errors == []
    assert "at frame 12 (head);" in found.warnings[0]
    assert "points along z, but up is y" in found.warnings[-1]


def test_the_command_lists_every_problem_at_once_and_draws_the_labels(folder, tmp_path):
    (folder / "S1/squat.cam1.mp4").unlink()
    (folder / "S2/walk.npz").write_text("")
    edit(folder / "clips.csv", "test,S3,punch", "tests,S3,punch")
    copy_into_test(folder)
    before = snapshot(folder)
    done = rstv("check", folder, "--out", tmp_path / "out", fails=True)
    for fault in ("4 problem(s)", "squat.cam1.mp4 does not exist", "walk.npz cannot be read", "'tests'", "two splits"):
        assert fault in done.stderr
    assert next(line for line in done.stdout.splitlines() if line.startswith("train")).split()[:4] == [
        "train",
        "3",
        "90",
        "90",
    ]
    sheet = np.asarray(Image.open(tmp_path / "out/labels-001.jpg")).astype(int)
    assert (np.abs(sheet - [255, 130, 40]).max(-1) < 40).sum() > 1000
    assert snapshot(folder) == before
