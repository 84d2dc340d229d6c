import csv
import json
from itertools import islice

import numpy as np
import pytest
from support import STORED, encode, figures, rstv, snapshot

from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.datasets.synthetic import write_synthetic
from rstv_lightning.io.poses import read_poses
from rstv_lightning.io.video import read_frames

CUT = 9  # frames
LEEWAY = 1.5  # frames. The networks never learned this figure; tests/multiview holds the clocks to a quarter of one


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """Two of three cameras, of which the second started late."""
    root = tmp_path_factory.mktemp("rig")
    write_synthetic(root / "true", seed=5, bodies=1, views=3, frames=60)
    for camera, cut in (("cam1", 0), ("cam2", CUT)):
        frames = islice(read_frames(root / f"true/S1/star_jump.{camera}.mp4"), cut, None)
        encode(root / f"{camera}.mp4", [frame.image for frame in frames])
    return root


@pytest.fixture(scope="module")
def triangulated(rig):
    words = ["triangulate", "cam1.mp4", "cam2.mp4", "--calibration", "true/calibration.toml"]
    words += ["--out", "lab"]
    done = rstv(*words, "--format", "trc,c3d,angles,gait,mot,html", "--pose-axes", "z,x,y", cwd=rig)
    return words, done.stdout


def test_triangulate_finds_the_clocks_and_writes_labels_in_the_calibrations_world(rig, triangulated):
    cameras = json.loads((rig / "lab/triangulation.json").read_text())["cameras"]
    assert [50 * cameras[name]["offset"] for name in ("cam1", "cam2")] == pytest.approx([0, CUT], abs=LEEWAY)
    labels, truth = np.load(rig / "lab/poses.npz"), np.load(rig / "true/S1/star_jump.npz")
    ours = [labels["joint_names"].tolist().index(name) for name in truth["joint_names"]]
    assert np.nanmean(np.linalg.norm(labels["joints"][:, ours] - truth["joints"], axis=-1)) < 70
    for kind in ("trc", "c3d"):
        points = read_poses(rig / f"lab/poses.{kind}", None).points.numpy()
        assert np.nanmax(np.abs(points[..., [2, 0, 1]] - labels["joints"])) < 0.01
    assert "model-labelled" in triangulated[1]

    late = next(clip for clip in read_dataset(rig / "lab").clips if clip.camera_name == "cam2")
    assert late.model_labelled
    assert (
        np.nanmean(
            np.abs(late.joints.numpy() - late.camera.from_world(late.joints.new(labels["joints"][CUT:])).numpy())
        )
        < 10
    )


def test_a_take_is_added_to_an_edited_list_and_reports_say_who_labelled_it(rig, triangulated, tmp_path):
    words, _ = triangulated
    before = snapshot(rig / "lab")
    assert "--take NAME" in rstv(*words, cwd=rig, fails=True).stderr
    assert "did not write" in rstv(*words, "--out", "true", "--take", "more", cwd=rig, fails=True).stderr
    assert snapshot(rig / "lab") == before

    rows = list(csv.reader((rig / "lab/clips.csv").read_text().splitlines()))
    edited = [
        ";".join([*row[:7], row[7].replace(".", ","), note])
        for row, note in zip(rows, ["Notes", "a", "b"], strict=True)
    ]
    (rig / "lab/clips.csv").write_text("\n".join(["My lab", *edited]))
    videos = [f"true/S1/squat.cam{number}.mp4" for number in (1, 2)]
    rstv(words[0], *videos, *words[3:], "--take", "=2", "--split", "test", "--format", "npz", cwd=rig)
    clips = read_dataset(rig / "lab").clips
    assert [clip.split for clip in clips] == ["train"] * 2 + ["test"] * 2
    assert 50 * clips[1].offset == pytest.approx(CUT, abs=LEEWAY)
    assert "Notes" in (rig / "lab/clips.csv").read_text()

    done = rstv("evaluate", "model=ready-fast", "data=folder", f"data.root={rig}/lab", f"hydra.run.dir={tmp_path}")
    assert figures(tmp_path)["protocol"]["model_labelled"] == ["train", "test"]
    for text in (done.stdout, (tmp_path / "report.html").read_text()):
        assert "model-labelled" in text
    assert f"{figures(tmp_path)['per_angle']['knee_flexion']:.1f}" in done.stdout.partition("Degrees")[2]


def test_predict_writes_a_knees_angle_for_each_frame(rig, tmp_path):
    rstv(
        "predict", STORED / "model", STORED / "clip.mp4", "--format", "npz,angles,gait,mot,c3d,html", "--out", tmp_path
    )
    saved = np.load(tmp_path / "clip.npz")
    hip, knee, ankle = (
        saved["joints"][:, saved["joint_names"] == f"left_{part}"][:, 0] for part in ("hip", "knee", "ankle")
    )
    thigh, shank = (bone / np.linalg.norm(bone, axis=1, keepdims=True) for bone in (knee - hip, ankle - knee))
    bend = np.degrees(np.arccos((thigh * shank).sum(1)))
    table = np.genfromtxt(tmp_path / "clip.angles.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["time"], saved["time"], atol=1e-6)
    cosine = np.cos(np.radians(table["left_knee_flexion"])) * np.cos(
        np.radians(np.nan_to_num(table["left_knee_abduction"]))
    )
    np.testing.assert_allclose(np.degrees(np.arccos(cosine)), bend, atol=0.05)
    assert "left_ankle_flexion" not in table.dtype.names  # it has no toes
