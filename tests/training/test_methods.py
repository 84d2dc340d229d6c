"""Every method of the paper goes through the same training, saving, scoring, prediction and export."""

import numpy as np
import onnxruntime
import pytest
import torch
from support import STORED, TINY_TRACKER, edit, tracks_of, train_here

from rstv_lightning import PoseEstimator
from rstv_lightning.export.onnx import export_onnx
from rstv_lightning.features.windows import windows
from rstv_lightning.io.video import read_frames
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.motion.rectify import rectified

SMALL = ["features.levels=[4,8]", "regressor.features=512"]
KDE = ["regressor=kde", *SMALL, "regressor.pose_features=512", "regressor.iterations=4"]


@pytest.mark.parametrize(
    "settings",
    [
        ["regressor=krr", *SMALL, "motion=none", "window=8"],
        [*KDE, "features=hog2d"],
        ["motion=flow", "window=8", "features.levels=[8]", "regressor.channels=4", "regressor.hidden=[16]"],
    ],
    ids=["krr-none", "kde-hog2d", "dn-flow"],
)
def test_a_method_trains_saves_and_predicts(recordings, model, tmp_path, settings):
    data = ["data=folder", f"data.root={recordings}", "data.actions=[walk,squat]"]
    assert train_here(tmp_path, *data, *TINY_TRACKER, *settings)["frames"] == 60
    trained = PoseEstimator.load(tmp_path / "model", "cpu")
    trained.tracker = model.tracker
    prediction = trained.predict(STORED / "clip.mp4")
    assert prediction.tracked.all()
    assert prediction.joints.std(0).max() > 0.1
    live = [row.joints for row in trained.stream(frame.image for frame in read_frames(STORED / "clip.mp4"))]
    np.testing.assert_allclose(live, prediction.joints, atol=0.1)


def test_kernels_learn_a_skeleton_that_is_not_human_and_has_gaps(folder, tmp_path):
    (folder / "dataset.yaml").write_text(
        "calibration_units: mm\nskeleton:\n  midpoints: {hub: pelvis, tip: left_wrist, tail: [left_knee, right_knee]}\n"
        "  joints: {tip: hub, hub: null, tail: hub}\n"
    )
    arrays = dict(np.load(folder / "S1/squat.npz"))
    arrays["joints"][4:9, 1:] = np.nan
    np.savez(folder / "S1/squat.npz", **arrays)
    edit(folder / "clips.csv", ",val,", ",train,")
    settings = ["motion=labels", "features.crop_size=32", "window=8", *KDE, "data.subjects=[S1,S2]", "data.stride=2"]
    metrics = train_here(
        tmp_path / "run", "data=folder", f"data.root={folder}", "validation.hold_out=stretch", *settings
    )
    assert metrics["mpjpe"] < 0.8 * metrics["mean_pose_mpjpe"]


@pytest.mark.parametrize("name", ["model", "encoder"])
def test_onnx_graphs_give_pytorchs_poses(model, box, tmp_path, name):
    stored = PoseEstimator.load(STORED / name, "cpu")
    export_onnx(stored, tmp_path / "onnx")
    size = stored.features.crop_size
    tracked = [(seen.frame, seen.box) for seen in tracks_of(model, box).observe(read_frames(STORED / "clip.mp4"))]
    crops = sample_crops(Regions.stack(list(rectified(tracked, size, 50, True))), size)

    def run(graph, output, **inputs):
        return torch.from_numpy(onnxruntime.InferenceSession(tmp_path / f"onnx/{graph}.onnx").run([output], inputs)[0])

    features = run("features", "features", crops=crops.numpy())
    joints = run("regressor", "joints", windows=windows(features[None], stored.spec.window).numpy())
    with torch.no_grad():
        expected = stored.poses(windows(stored.features.per_frame(crops[None]), stored.spec.window))[..., :3]
        assert (joints - expected).norm(dim=-1).max() < 0.5
        for graph, network in stored.tracker.networks.items() if stored.tracker else ():
            patches = torch.rand(1, 3, stored.tracker.patch_size, stored.tracker.patch_size)
            torch.testing.assert_close(
                run(graph, "shift", patches=patches.numpy()), network(patches).shift, atol=1e-4, rtol=0
            )
