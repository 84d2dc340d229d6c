"""The ready models on the built-in figure, which they were not trained on, against its labels."""

from dataclasses import replace
from itertools import islice

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from support import STORED, edit, encode

from rstv_lightning import InputError, PoseEstimator
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.export.onnx import export_onnx
from rstv_lightning.geometry.camera import Camera, virtual_camera
from rstv_lightning.geometry.joint_names import match_joints
from rstv_lightning.inference import ready_estimator
from rstv_lightning.inference.ready_assembly import lifted
from rstv_lightning.io.calibration import read_camera, write_cameras
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import up_to_y
from rstv_lightning.io.video import read_frames
from rstv_lightning.ready.skeleton import SPAN
from rstv_lightning.ready.stored import shipped
from rstv_lightning.tracking.identity.person import Person

CLIP = STORED / "clip.mp4"


@pytest.fixture(scope="module", params=["ready", "ready-fast"])
def ready(request):
    return PoseEstimator.load(request.param, "cpu")


@pytest.fixture(scope="module")
def fast():
    return PoseEstimator.load("ready-fast", "cpu")


@pytest.fixture(scope="module")
def pictures():
    return [frame.image for frame in read_frames(CLIP)]


def room(pictures):
    return np.tile(pictures[0][:, :40], (1, 8, 1))


def joints(model, *parts):
    return [index for index, name in enumerate(model.skeleton.names) if name.endswith(parts)]


def test_poses_and_pixels_are_near_the_labels(ready, recordings):
    dataset = read_dataset(recordings, {"subject": ["S3"]})
    matches = match_joints(dataset.skeleton.names, ready.skeleton.names)
    ours = [ready.skeleton.names.index(name) for name in matches.values()]
    assert len(ours) == 15
    errors, mirrored, pixels, distances = [], [], [], []
    for clip in dataset.clips:
        poses = ready.predict(clip.video, calibration=recordings / "calibration.toml")
        assert poses.tracked.all()
        assert (poses.video, poses.size_source) == (clip.video.name, "floor")
        truth = dataset.skeleton.relative(clip.joints)
        errors.append(np.linalg.norm(poses.joints[:, ours] - truth.numpy(), axis=-1))
        mirrored.append(np.linalg.norm(poses.joints[:, ours] - truth[:, dataset.skeleton.opposite].numpy(), axis=-1))
        pixels.append(np.linalg.norm(poses.pixels[:, ours] - clip.camera.project(clip.joints).numpy(), axis=-1))
        distances.append(poses.root[:, 2] / clip.joints[:, 0, 2].numpy())
    assert np.mean(errors) < 150 < 250 < np.mean(mirrored)
    assert np.median(pixels) < 5
    assert np.mean(distances) == pytest.approx(1, abs=0.1)


def test_bones_are_constant_and_a_height_scales_them(ready):
    poses = ready.predict(CLIP)
    lengths = ready.skeleton.bone_lengths(torch.from_numpy(poses.joints))
    assert lengths.std(0).max() < 0.01
    tall = ready.predict(CLIP, height=1.1 * ready.spec.height)
    assert (poses.size_source, tall.size_source) == ("mean body", "height")
    np.testing.assert_allclose(tall.joints, 1.1 * poses.joints, atol=0.01)
    np.testing.assert_allclose(tall.pixels, poses.pixels, atol=0.01)


def test_neither_cores_nor_chunks_change_the_result(ready, pictures, tmp_path, monkeypatch):
    video = encode(tmp_path / "long.mp4", (pictures + pictures[::-1]) * 2)
    expected = ready.predict(video)
    monkeypatch.setattr(ready_estimator, "CHUNK", 0.3)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    found = ready.predict(video)
    torch.set_num_threads(before)
    assert np.abs(found.joints - expected.joints).max() < 0.5


def test_a_stream_is_under_a_second_behind_and_near_the_file(ready, pictures):
    taken = []
    frames = (taken.append(picture) or picture for picture in pictures + pictures[::-1])
    rows = [(len(taken), row) for row in ready.stream(frames, fps=50)]
    assert [row.time for _, row in rows] == pytest.approx(np.arange(100) / 50)
    assert max(count - number for number, (count, _) in enumerate(rows)) <= 50
    live = [row.joints for row in ready.stream(pictures, fps=50)]
    assert np.linalg.norm(live - ready.predict(CLIP).joints, axis=-1).mean() < 10


def test_empty_frames_have_nobody_and_the_person_is_found_again(ready, pictures):
    scene = [room(pictures)] * 10 + pictures[:15] + [room(pictures)] * 10 + pictures[25:40]
    rows = list(ready.stream(scene, fps=20))
    tracked = np.array([row.tracked for row in rows])
    assert not tracked[:10].any()
    assert not tracked[25:35].any()
    assert tracked[14:25].all()
    assert tracked[36:].all()
    assert all(np.isnan(row.pixels).all() and np.isnan(row.confidence).all() for row in rows[:10])


def test_a_double_far_away_is_not_taken_for_someone_who_has_just_been_lost(fast, pictures, box):
    empty = room(pictures)
    scene = [np.hstack([empty if 10 <= i < 18 else p, empty, p]) for i, p in enumerate(pictures[::2])]
    across = np.array([row.pixels[0, 0] for row in fast.stream(scene, box, fps=25)])
    assert np.isnan(across[10:18]).all()
    assert (across[19:] < 320).all()


def test_a_box_picks_the_person_in_it_and_no_box_the_larger(fast, pictures, box):
    scene = np.tile(room(pictures), (2, 2, 1))
    scene[:, 200:] = pictures[0].repeat(2, 0).repeat(2, 1)[:, 100:540]
    scene[128:384, :200] = pictures[0][:, :200]
    [chosen] = fast.stream([scene], [box[0], box[1] + 128, *box[2:]])
    [largest] = fast.stream([scene])
    assert chosen.pixels[0, 0] == pytest.approx(128, abs=8)
    assert largest.pixels[0, 0] == pytest.approx(356, abs=16)


@pytest.mark.parametrize("rough", [[340, 0, 300, 500], [425, 95, 45, 60]], ids=["loose", "on the trunk"])
def test_a_careless_box_still_picks_its_person(fast, pictures, rough):
    scene = np.vstack([np.hstack([pictures[0], pictures[0]]), np.tile(room(pictures), (1, 2, 1))])
    [row] = fast.stream([scene], rough)
    assert row.pixels[0] == pytest.approx([448, 141], abs=8)


def test_a_box_on_nobody_does_not_take_their_neighbour(fast, pictures):
    assert not any(row.tracked for row in fast.stream(pictures[:3], [165, 60, 100, 170]))


def test_someone_seen_whole_comes_before_a_larger_one_at_the_edge(fast, pictures):
    scene = pictures[0].copy()
    scene[110:, 200:] = pictures[0].repeat(3, 0).repeat(3, 1)[200:346, 324:444]  # a head and shoulders
    [row] = fast.stream([scene])
    assert row.pixels[0] == pytest.approx([128, 141], abs=8)


def test_the_second_pass_finds_a_small_person(fast, pictures):
    scene = np.tile(room(pictures), (4, 7, 1))
    scene[512:768, 960:1280] = pictures[0]
    [row] = fast.stream([scene])
    assert row.pixels[0] == pytest.approx([960 + 128, 512 + 141], abs=10)


@pytest.mark.parametrize("name", ["ready", "ready-fast", STORED / "model", STORED / "encoder"])
def test_hidden_joints_and_those_outside_the_picture_have_low_confidence(name, model, pictures, box):
    estimator = PoseEstimator.load(name, "cpu")
    if not estimator.can_track:
        estimator.tracker = model.tracker
    feet = joints(estimator, "ankle")
    upper = joints(estimator, "shoulder", "neck")

    def predict(frames):
        return Prediction.joined(row.at(None) for row in estimator.stream(frames, box, fps=50))

    covered = [picture.copy() for picture in pictures]
    for picture in covered[20:]:
        picture[165:] = 110
    plain = predict(pictures).confidence[25:]
    hidden = predict(covered).confidence[25:]
    assert hidden[:, feet].mean() < 0.4 * plain[:, feet].mean()
    assert hidden[:, upper].mean() > 0.7 * plain[:, upper].mean()

    cut = predict([picture[:190] for picture in pictures[:10]])
    below = cut.pixels[..., 1] > 190
    assert below[:, feet].mean() > 0.5
    assert cut.confidence[below].max() < 0.05 < 0.3 < np.nanmean(cut.confidence[:, upper])


def test_a_picture_is_a_video_of_one_frame_and_is_turned_by_its_tag(ready, pictures, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(pictures[0])).save(tmp_path / "a.JPG", quality=98, exif=exif)
    poses = ready.predict(tmp_path / "a.JPG")
    assert poses.time.tolist() == [0]
    assert np.linalg.norm(poses.pixels[0] - ready.predict(CLIP).pixels[0], axis=-1).mean() < 3


def test_a_calibration_in_metres_with_y_up_gives_the_same_poses(fast, tmp_path):
    camera = read_camera(STORED / "calibration.toml", "cam1", "mm")
    turned = replace(camera, rotation=camera.rotation @ torch.from_numpy(up_to_y("z")).T)
    write_cameras(tmp_path / "m.toml", {"cam": turned}, "m")
    expected = fast.predict(CLIP, calibration=STORED / "calibration.toml", camera="cam1")
    found = fast.predict(CLIP, calibration=tmp_path / "m.toml")
    assert found.size_source == "floor"
    np.testing.assert_allclose(found.joints, expected.joints, atol=0.5)
    write_cameras(tmp_path / "cm.toml", {"cam": camera}, "cm")
    np.testing.assert_allclose(fast.predict(CLIP, calibration=tmp_path / "cm.toml").root, expected.root, atol=0.5)


def test_a_saved_copy_holds_its_weights_and_gives_the_same_poses(fast, tmp_path, monkeypatch):
    fast.save(tmp_path / "copy")
    expected = fast.predict(CLIP).joints
    monkeypatch.setattr(ready_estimator, "shipped", None)
    np.testing.assert_array_equal(PoseEstimator.load(tmp_path / "copy", "cpu").predict(CLIP).joints, expected)
    edit(tmp_path / "copy/config.json", '"large_rate": 0.0', '"large_rate": 5.0')
    with pytest.raises(InputError, match="damaged: its weights lack the large network"):
        PoseEstimator.load(tmp_path / "copy")


def test_exported_graphs_answer_as_the_networks_do(fast, tmp_path):
    export_onnx(fast, tmp_path / "onnx")
    assert {path.name for path in (tmp_path / "onnx").iterdir()} == {"config.json", "detector.onnx", "small.onnx"}
    for name, key, inputs in (
        ("small", "crops", torch.rand(3, 3, 160, 160)),
        ("detector", "pictures", torch.rand(1, 3, 64, 96)),
    ):
        found = onnxruntime.InferenceSession(tmp_path / f"onnx/{name}.onnx").run(None, {key: inputs.numpy()})
        with torch.no_grad():
            expected = shipped(name).module()(inputs)
        np.testing.assert_allclose(found[0], expected if name == "detector" else expected.points, atol=2e-3)


def test_a_body_far_from_the_pictures_centre_is_lifted_at_its_true_size_and_distance():
    camera = Camera.assumed((1920, 1080), 0.6)
    root = torch.tensor([[2800.0, 0, 4000]])
    axes = virtual_camera(root)[0]
    small = 10 * torch.eye(3) @ axes.T  # steps of 10 mm across, down and along the ray
    pixels = camera.project(root + small) - camera.project(root)
    per_mm = torch.linalg.det(pixels[:2]).abs().sqrt() / 10
    keypoints = torch.zeros(1, 28, 4)
    keypoints[0, :, :2] = camera.project(root)
    keypoints[0, 1:4, :2] += pixels
    keypoints[0, 3, 2] = 10 * per_mm
    found_root, joints = lifted(keypoints, torch.cat([camera.project(root), SPAN * per_mm.view(1, 1)], 1), camera)
    torch.testing.assert_close(found_root, root, rtol=0.005, atol=0)
    torch.testing.assert_close(joints[0, 1:4], small, atol=0.1, rtol=0)


def test_a_tracklet_that_begins_between_two_looks_is_posed(fast):
    frames = list(islice(read_frames(CLIP), 3))
    observations = list(fast.tracks([Person()]).observe(frames))
    assert observations[1].keypoints is None
    [record] = fast.pipeline().poses(observations[1:2])
    assert (record.poses[0, :, :2] - observations[0].keypoints[:, :2]).norm(dim=1).mean() < 5
