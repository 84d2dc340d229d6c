import shutil

import numpy as np
import pytest
from crowds import RATE, crossing
from support import STORED, edit, encode, figures, rstv

from rstv_lightning import PoseEstimator
from rstv_lightning.io.video import read_frames

CLIP = STORED / "clip.mp4"


def test_predict_needs_only_videos_and_says_what_it_assumed(tmp_path):
    pictures = [frame.image for frame in read_frames(CLIP)]
    encode(tmp_path / "empty.mp4", [np.tile(pictures[0][:, :40], (1, 8, 1))] * 10)
    done = rstv("predict", "empty.mp4", CLIP, "--format", "npz,csv,trc,bvh,mp4", cwd=tmp_path, fails=True)
    assert "nobody was found in empty.mp4" in done.stderr
    assert "--box" in done.stderr
    assert "a phone's lens" in done.stdout
    assert {path.name for path in (tmp_path / "predictions").glob("[!.]*")} == {
        f"clip.{kind}" for kind in ("npz", "csv", "trc", "bvh", "mp4")
    }
    saved = np.load(tmp_path / "predictions/clip.npz")
    assert (saved["video"], saved["size_source"], saved["pixels"].shape) == ("clip.mp4", "mean body", (50, 28, 2))
    np.testing.assert_array_equal(saved["joints"], PoseEstimator.load("ready", "cpu").predict(CLIP).joints)


def test_start_and_end_keep_the_videos_clock(tmp_path):
    rstv("predict", "ready-fast", "--start", "0.2", CLIP, "--end", "0.5", "--out", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "clip.npz")["time"], np.arange(10, 25) / 50)
    assert len(list(read_frames(tmp_path / "clip.mp4"))) == 15


def test_a_models_folder_named_ready_is_still_that_model(tmp_path):
    shutil.copytree(STORED / "model", tmp_path / "ready")
    rstv("predict", "ready", CLIP, "--format", "npz", cwd=tmp_path)
    assert np.load(tmp_path / "predictions/clip.npz")["joints"].shape == (50, 15, 3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["predict", "ready"], "name a video after it"),
        (["predict", "runs/10-30-00.123", CLIP], "neither a video nor a model"),
        (["predict", STORED / "run", CLIP], "neither a video nor a model"),
        (["predict", "ready-fast", CLIP, "--start", "5"], "its last is at 0.98 s"),
        (["predict", "ready-fast", CLIP, "--people", "100"], "the limit of 64"),
        (["evaluate", "model=ready"], "add data=synthetic"),
    ],
)
def test_mistakes_are_named(tmp_path, words, message):
    assert message in rstv(*words, cwd=tmp_path, fails=True).stderr


def test_evaluate_scores_the_shared_joints_under_other_spellings(folder, tmp_path):
    data = ["data=folder", f"data.root={folder}", "data.actions=[walk]"]
    rstv("evaluate", "model=ready-fast", *data, f"hydra.run.dir={tmp_path}/plain")
    plain = figures(tmp_path / "plain")
    assert plain["mpjpe"] < 0.6 * plain["mean_pose_mpjpe"]
    assert len(plain["per_joint"]) == 15

    for old, new in (("left_knee", "LKnee"), ("head:", "skull:")):
        edit(folder / "dataset.yaml", old, new)
    edit(folder / "dataset.yaml", "skeleton:\n", "skeleton:\n  midpoints: {LKnee: left_knee, skull: head}\n")
    done = rstv("evaluate", "model=ready-fast", *data, "joints={head: skull}", f"hydra.run.dir={tmp_path}/other")
    assert "left_knee = LKnee" in done.stdout
    assert "head = skull" in done.stdout
    other = figures(tmp_path / "other")
    assert other["mpjpe"] == plain["mpjpe"]
    assert other["per_joint"]["LKnee"] == plain["per_joint"]["left_knee"]

    rstv("evaluate", "model=ready-fast", *data, "motion=labels", f"hydra.run.dir={tmp_path}/labels")
    assert "skull" not in figures(tmp_path / "labels")["per_joint"]
    assert figures(tmp_path / "labels")["per_joint"]["LKnee"] == pytest.approx(other["per_joint"]["LKnee"], rel=0.5)


def test_everyone_gets_files_of_their_own_and_one_overlay(tmp_path):
    encode(tmp_path / "two [1].mp4", crossing("red", "green", frames=40)[0], rate=RATE)
    words = ["predict", "ready-fast", "two [1].mp4"]
    unchosen = rstv(*words, "--format", "npz", cwd=tmp_path).stdout
    assert "2 people were seen" in unchosen
    assert "--box" in unchosen
    assert "--people all" in unchosen

    words += ["--people", "3", "--format", "npz,csv,trc,bvh,mp4", "--out", "all"]
    assert "only 2 of the 3 people were found" in rstv(*words, cwd=tmp_path).stdout
    own = {f"two [1].person-{number}.{kind}" for number in (1, 2) for kind in ("npz", "csv", "trc", "bvh")}
    assert {path.name for path in (tmp_path / "all").glob("[!.]*") if ".frames-" not in path.name} == own | {
        "two [1].mp4"
    }
    second = np.load(tmp_path / "all/two [1].person-2.npz")
    assert (second["person"], second["joints"].shape) == (2, (40, 28, 3))
    side_view = next(read_frames(tmp_path / "all/two [1].mp4")).image[40:, 600:].max(-1) > 150
    assert np.diff(np.flatnonzero(side_view.any(0))).max() > 30  # two skeletons, well apart

    (tmp_path / "all/two [1].mp4").unlink()
    assert rstv(*words, cwd=tmp_path).stdout.count("wrote all/two [1].mp4\n") == 1
    shutil.rmtree(tmp_path / "all/.sources")
    assert "already exists" in rstv(*words, cwd=tmp_path, fails=True).stderr
