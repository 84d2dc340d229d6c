"""Fine-tuning the ready models, on the built-in figure with joints that they lack."""

import shutil
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from support import STORED, edit, encode, figures, rstv

from rstv_lightning import InputError, PoseEstimator
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.evaluation.subjects import suits_ready_model
from rstv_lightning.export.onnx import export_onnx
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.inference import ready_estimator
from rstv_lightning.inference.ready_assembly import lifted
from rstv_lightning.ready.skeleton import SKELETON, SPAN
from rstv_lightning.ready.stored import shipped
from rstv_lightning.regressors.joint_map import JointMap
from rstv_lightning.training.ready_tuning.answers import seconds_of, thinned
from rstv_lightning.training.ready_tuning.crops import in_pixels
from rstv_lightning.training.ready_tuning.levels import estimate_from, frozen_features, unfreeze
from rstv_lightning.training.ready_tuning.regression import Pairs, counterparts, plain_map, symmetric_joints

SHORT = [
    "logger=csv",
    "features.max_crops=64",
    *(f"features.{level}.{key}=10" for level in ("heads", "layers") for key in ("min_epoch_steps", "max_epoch_steps")),
]


@pytest.fixture(scope="module")
def marked(recordings, tmp_path_factory):
    """With a marker on the left thigh, and a knee under another spelling."""
    root = shutil.copytree(recordings, tmp_path_factory.mktemp("marked") / "data")
    midpoints = "skeleton:\n  midpoints: {LKnee: left_knee, THIGH: [left_hip, left_knee]}\n"
    edit(root / "dataset.yaml", "left_knee", "LKnee")
    edit(root / "dataset.yaml", "skeleton:\n", midpoints)
    edit(root / "dataset.yaml", "  joints:\n", "  joints:\n    THIGH: pelvis\n")
    return root


@pytest.fixture(scope="module")
def tuned(marked, tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned") / "run"
    words = ["init=ready-fast", "data=folder", f"data.root={marked}", f"hydra.run.dir={out}"]
    return out, rstv("train", *words, *SHORT, "baseline_frames=0").stdout


def test_it_says_what_it_matched_and_beats_the_model_that_it_began_from(tuned, marked, tmp_path):
    run, printed = tuned
    assert "Matched 15 of 16 joints" in printed
    assert "LKnee = left_knee" in printed
    assert "THIGH (near left_" in printed
    ours = figures(run)
    rstv("evaluate", "model=ready-fast", "data=folder", f"data.root={marked}", "split=val", f"hydra.run.dir={tmp_path}")
    before = figures(tmp_path)["per_joint"]
    assert np.mean([ours["validation"]["per_joint"][name] for name in before]) < 0.9 * np.mean([*before.values()])
    assert ours["per_joint"]["THIGH"] < ours["per_joint"]["LKnee"] < 0.5 * ours["mean_pose_mpjpe"]
    kept = next(line for line in printed.splitlines() if line.endswith("(kept)"))
    assert float(kept.split()[0]) == pytest.approx(ours["validation"]["mpjpe"], abs=0.2)


def test_the_saved_model_needs_no_shipped_weights_and_works_in_another_room(tuned, tmp_path, monkeypatch):
    ready = PoseEstimator.load("ready-fast", "cpu").predict(STORED / "clip.mp4")
    monkeypatch.setattr(ready_estimator, "shipped", None)
    model = PoseEstimator.load(tuned[0], "cpu")
    poses = model.predict(STORED / "clip.mp4")
    assert poses.tracked.all()
    assert poses.confidence.shape == (50, 16)
    ours, theirs = (own.joint_names.tolist().index("right_ankle") for own in (poses, ready))
    assert np.linalg.norm(poses.pixels[:, ours] - ready.pixels[:, theirs], axis=-1).mean() < 8
    model.save(tmp_path / "copy")
    np.testing.assert_array_equal(
        PoseEstimator.load(tmp_path / "copy").predict(STORED / "clip.mp4").joints, poses.joints
    )
    tall, short = (model.predict(STORED / "clip.mp4", height=height).joints for height in (2000, 1000))
    np.testing.assert_allclose(tall, 2 * short, atol=0.01)

    edit(tmp_path / "copy/config.json", '"centres": 1000', '"centres": 10')
    with pytest.raises(InputError, match="damaged: its weights do not fit"):
        PoseEstimator.load(tmp_path / "copy")


def test_its_joint_map_is_exported(tuned, tmp_path):
    model = PoseEstimator.load(tuned[0], "cpu")
    model.features.networks.clear()
    export_onnx(model, tmp_path / "onnx")
    poses = model.regressor.joint_map.centres[:3] + 20
    _, joints = onnxruntime.InferenceSession(tmp_path / "onnx/joints.onnx").run(None, {"poses": poses.numpy()})
    np.testing.assert_allclose(joints, model.regressor.joint_map(poses)[1], atol=0.5)


def test_labels_that_teach_nothing_leave_the_ready_model_as_it_came(folder, tmp_path):
    for path in (folder / "S1").glob("*.npz"):  # the one who trains
        arrays = dict(np.load(path))
        arrays["joints"][:, 1:] += 0.7 * (arrays["joints"][:, 1:] - arrays["joints"][:, :1])
        np.savez(path, **arrays)
    data = ["data=folder", f"data.root={folder}", "data.ignore=[movement,picture]", "baseline_frames=0"]
    printed = rstv("train", "init=ready-fast", *data, *SHORT, f"hydra.run.dir={tmp_path}/run").stdout
    assert "as it came (kept)" in printed
    rstv("evaluate", "model=ready-fast", *data, "split=val", f"hydra.run.dir={tmp_path}/ready")
    assert figures(tmp_path / "run")["validation"]["mpjpe"] == pytest.approx(figures(tmp_path / "ready")["mpjpe"])


def test_accurate_takes_the_ready_route_for_people_unless_a_part_is_set(recordings, tmp_path):
    words = ["train", "experiment=accurate", "data=folder", f"data.root={recordings}", "logger=csv"]

    def settings(name, *more):
        done = rstv(*words, *more, "trainer.max_epochs=-5", f"hydra.run.dir={tmp_path / name}", fails=True)
        return "fine-tunes the ready model" in done.stdout

    assert settings("people")
    assert not settings("own", "features.crop_size=64")


def test_other_subjects_do_not_suit_the_ready_model(folder):
    dataset = read_dataset(folder, {"subject": ["S1"]})
    assert suits_ready_model(dataset)
    assert not suits_ready_model(replace(dataset, clips=[replace(c, joints=c.joints / 4) for c in dataset.clips]))
    for clip in dataset.clips:
        encode(clip.video, [frame.image[:, :40].repeat(8, 1) for frame in clip.frames()])
    assert not suits_ready_model(dataset)


def test_a_marker_is_found_as_a_sum_of_joints_and_named_joints_stay_as_they_are():
    skeleton = Skeleton({"Hip": None, "LKnee": "Hip", "shin": "LKnee"})
    ready = SKELETON.relative(1000 * torch.randn(500, 28, 3, dtype=torch.float64))
    knee, ankle = (SKELETON.names.index(name) for name in ("left_knee", "left_ankle"))
    own = torch.stack([ready[:, 0], ready[:, knee] + 40, 0.3 * ready[:, knee] + 0.7 * ready[:, ankle]], dim=1)
    own[::3, 2] = torch.nan
    pairs = Pairs(ready, own, ready[:, 0])
    nearest, named = counterparts(pairs, skeleton)
    assert (nearest.tolist(), named.tolist()) == ([0, knee, ankle], [True, True, False])
    root, joints = plain_map(JointMap(3, 1), pairs, skeleton, noise=30)(ready.float())
    assert not root.any()
    torch.testing.assert_close(joints[:, 1], ready[:, knee].float())
    assert (joints[:, 2] - own[:, 2]).norm(dim=-1).nanmean() < 2


def test_markers_on_one_side_or_at_unlike_heights_are_not_mirrored():
    joints = {"root": None} | dict.fromkeys(["LKNE", "RKNE", "LTIB", "RTIB", "RBAK"], "root")
    skeleton = Skeleton(joints, [("LKNE", "RKNE"), ("LTIB", "RTIB")])
    ready = SKELETON.relative(400 * torch.randn(300, 28, 3, dtype=torch.float64))
    at = dict(zip(SKELETON.names, ready.unbind(1), strict=True))
    shins = at["left_knee"].lerp(at["left_ankle"], 0.7), at["right_knee"].lerp(at["right_ankle"], 0.3)
    own = torch.stack([at["pelvis"], at["left_knee"], at["right_knee"], *shins, at["right_shoulder"]], dim=1)
    symmetric = symmetric_joints(JointMap(6, 1), Pairs(ready, own + 20 * torch.randn_like(own), ready[:, 0]), skeleton)
    assert symmetric.tolist() == [True, True, True, False, False, False]


def test_labels_become_the_keypoints_that_lift_back_to_them():
    camera = Camera.assumed((1280, 720), 0.8)
    joints = 300 * torch.randn(20, 28, 3) + torch.tensor([1500.0, 400, 4000])
    root = joints[:, 0]
    keypoints = in_pixels(joints, camera, 0)
    keypoints[..., :2] += camera.project(root)[:, None]
    span = SPAN * camera.magnification(root) / (root[:, 2] / root.norm(dim=1)).sqrt()
    found_root, found = lifted(keypoints, torch.cat([camera.project(root), span[:, None]], dim=1), camera)
    torch.testing.assert_close(found_root[:, None] + found, joints, atol=1, rtol=0)


@pytest.mark.parametrize("level", ["heads", "layers"])
@pytest.mark.parametrize("name", ["small", "large"])
def test_cached_features_give_the_networks_answer_and_every_unfrozen_weight_learns(name, level):
    network = shipped(name).module()
    crops = torch.rand(1, 3, network.crop_size, network.crop_size)
    with torch.no_grad():
        expected = network(crops)
        features = frozen_features(network, crops)[level]
    unfreeze(network, level)
    found = estimate_from(network, level, features)
    torch.testing.assert_close(found, expected)
    found.points.sum().backward()
    assert all((weight.grad is not None) == weight.requires_grad for weight in network.parameters())


def test_thinning_keeps_to_its_seconds(recordings):
    clips = read_dataset(recordings).clips
    assert thinned(clips, 100, 0) is clips
    assert 0.4 < seconds_of(thinned(clips, 0.5, 0)) <= 0.5
