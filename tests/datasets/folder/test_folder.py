import numpy as np
import pytest
import torch
from PIL import Image
from support import edit, write_c3d

from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.datasets.synthetic import write_synthetic
from rstv_lightning.errors import InputError

HEADER = "video,poses,calibration,camera,split,start,end,offset\n"
WALK = "S1/walk.cam1.mp4,S1/walk.npz,calibration.toml,cam1,train"


def only_clip(folder, text):
    (folder / "clips.csv").write_bytes(text.encode())
    [clip] = read_dataset(folder).clips
    return clip


def rewrite_walk(folder, **changes):
    arrays = dict(np.load(folder / "S1/walk.npz")) | changes
    np.savez(folder / "S1/walk.npz", **{name: value for name, value in arrays.items() if value is not None})


def test_the_built_in_data_is_seeded_and_its_labels_lie_on_the_figure(recordings, tmp_path):
    write_synthetic(tmp_path / "again", seed=5, bodies=3, views=1, frames=30)
    assert (tmp_path / "again/S2/walk.cam1.mp4").read_bytes() == (recordings / "S2/walk.cam1.mp4").read_bytes()
    clip = read_dataset(recordings, {"subject": ["s1"], "action": ["star_jump"]}).clips[0]
    pictures = np.stack([frame.image for frame in clip.frames()]).astype(float)
    u, v = clip.camera.project(clip.joints[:, 0]).round().long().T
    assert pictures[np.arange(30), v - 6, u].std(0).max() < 12  # the same shirt above the pelvis, as it moves


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace("0.04", "0,04"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , ").replace("video", "Video").replace("train", "TRAIN"),
        lambda text: "Gait study, spring\n\n" + text.replace("\n", "\n,,,\n\n"),
        lambda text: text.replace("/", "\\").replace(",5,", ",5.0,"),
        lambda text: text.replace("offset", "offset,notes").replace("0.04", '0.04,"good, mostly"'),
    ],
)
def test_clip_lists_as_spreadsheets_save_them(folder, resave):
    whole = only_clip(folder, HEADER + WALK)
    clip = only_clip(folder, resave(f"{HEADER}{WALK},5,20,0.04\n"))
    assert (clip.start, clip.split) == (5, "train")
    torch.testing.assert_close(clip.joints, whole.joints[7:22])


def test_poses_at_another_rate_are_interpolated_but_never_past_their_end(folder):
    plain = only_clip(folder, HEADER + WALK).joints
    rewrite_walk(folder, joints=np.load(folder / "S1/walk.npz")["joints"][::2], fps=25)
    joints = only_clip(folder, HEADER + WALK).joints
    torch.testing.assert_close(joints[::2], plain[::2])
    torch.testing.assert_close(joints[1], (plain[0] + plain[2]) / 2)
    assert joints[29].isnan().all()


def test_axes_units_and_midpoints_lead_to_the_same_joints(folder):
    plain = only_clip(folder, HEADER + WALK).joints
    source = np.load(folder / "S1/walk.npz")
    x, y, z = np.moveaxis(source["joints"], -1, 0) / 1000
    names = [name.replace("neck", "C7") for name in source["joint_names"][1:]]
    rewrite_walk(folder, joints=np.stack([y, -z, -x], -1)[:, 1:], joint_names=names, fps=None, units=None)
    midpoints = "  midpoints: {pelvis: {left_hip: 2, right_hip: 2}, neck: [C7]}\n"
    edit(folder / "dataset.yaml", "skeleton:\n", f"pose_units: m\npose_axes: [-z, x, -y]\nskeleton:\n{midpoints}")
    torch.testing.assert_close(only_clip(folder, HEADER + WALK).joints, plain, atol=0.01, rtol=0)


@pytest.mark.parametrize("given", ["focal", "lens", "whole calibration"])
def test_labels_in_the_cameras_axes_need_only_its_lens(folder, given):
    plain = only_clip(folder, HEADER + WALK)
    rewrite_walk(folder, joints=plain.joints.numpy())
    rows = HEADER + WALK
    if given == "whole calibration":
        edit(folder / "dataset.yaml", "up: z", "pose_frame: camera")
    else:
        edit(folder / "dataset.yaml", "calibration_units: mm\nup: z\n", "")
        with pytest.raises(InputError, match="set calibration_units"):
            only_clip(folder, rows)
        (folder / "calibration.toml").write_text(f"[cam1]\nsize = [320, 256]\nmatrix = {plain.camera.matrix.tolist()}")
    if given == "focal":
        rows = f"video,poses,focal,split\nS1/walk.cam1.mp4,S1/walk.npz,{plain.camera.matrix[0, 0]},train"
    clip = only_clip(folder, rows)
    torch.testing.assert_close(clip.joints, plain.joints)
    torch.testing.assert_close(clip.camera.matrix, plain.camera.matrix)
    assert read_dataset(folder).up == ("z" if given == "whole calibration" else "-y")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("clips.csv", "S3/walk.cam1", "S3/gone", r"video .*gone\.mp4 does not exist"),
        ("clips.csv", "S3/walk.cam1.mp4", "dataset.yaml", r"dataset\.yaml cannot be decoded"),
        ("clips.csv", ",test,", ",testing,", "line 10: split is 'testing'"),
        ("clips.csv", "poses,", "labels,", "lacks the column poses"),
        ("clips.csv", ",cam1,", ",cam9,", "no single camera 'cam9'"),
        ("dataset.yaml", "head:", "skull:", r"'skull' of dataset.yaml is absent from .*walk\.npz"),
        ("dataset.yaml", "units: mm", "units: m\npose_axes: [y, x, z]", "mirror image"),
        ("dataset.yaml", "units: mm", "units: mm\npose_axes: [x, -y, -z]", "project outside the picture"),
        ("dataset.yaml", "up:", "upp:", "upp is not a known key"),
        ("calibration.toml", "[320, 256]", "[256, 320]", "is 320x256 but its calibration is for 256x320"),
    ],
)
def test_faults_are_named(folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(InputError, match=message):
        read_dataset(folder)


@pytest.mark.parametrize(
    ("cells", "message"),
    [("0,31,", "do not fit the 30 frames"), ("1.000,,", "plain digits"), (",,9", "in none of the frames")],
)
def test_impossible_ranges_are_named(folder, cells, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        only_clip(folder, f"{HEADER}{WALK},{cells}")


def test_metres_taken_for_millimetres_are_caught(folder):
    rewrite_walk(folder, joints=np.load(folder / "S1/walk.npz")["joints"] / 1000)
    with pytest.raises(InputError, match=r"check the units of .*walk\.npz"):
        only_clip(folder, HEADER + WALK)


def test_a_box_holds_still_while_the_figure_squats_and_bridges_missing_labels(recordings):
    dataset = read_dataset(recordings)
    boxes = LabelBoxes.fit(dataset.skeleton, dataset.clips)
    [clip] = [c for c in dataset.split("val") if c.action == "squat"]
    true = boxes.of(clip)
    assert true[:, 2].max() / true[:, 2].min() < 1.04
    clip.joints[10:12] = clip.joints[:, 5] = torch.nan
    torch.testing.assert_close(boxes.of(clip), true, atol=1, rtol=0.02)


@pytest.mark.parametrize("kind", ["c3d", "csv"])
def test_other_pose_files_and_a_folder_of_frames_give_the_same_clip(folder, kind):
    plain = only_clip(folder, HEADER + WALK)
    source = np.load(folder / "S1/walk.npz")
    names = source["joint_names"].tolist()
    points = source["joints"].astype(float)
    points[7, 3] = plain.joints[7, 3] = np.nan
    write_c3d(folder / "walk.c3d", names, points, 50)
    header = ",".join(["time", *(f"{name}_{axis} (mm)" for name in names for axis in "xyz")])
    np.savetxt(
        folder / "walk.csv", np.c_[np.arange(30) / 50, points.reshape(30, -1)], "%f", ",", header=header, comments=""
    )
    (folder / "frames").mkdir()
    for number, frame in enumerate(plain.frames(), 1):
        Image.fromarray(frame.image).save(folder / f"frames/{number}.png")
    row = f"video,poses,calibration,camera,split,fps\nframes,walk.{kind},calibration.toml,cam1,train,"
    clip = only_clip(folder, row + "50")
    torch.testing.assert_close(clip.joints, plain.joints, atol=0.01, rtol=0, equal_nan=True)
    assert all(np.array_equal(a.image, b.image) for a, b in zip(clip.frames(), plain.frames(), strict=True))
    with pytest.raises(InputError, match=r"line 2: .* the column fps is needed"):
        only_clip(folder, row)


@pytest.mark.parametrize(
    ("heading", "meant"),
    [
        *((own, "offset") for own in ("offset_s", "Offset ms", "timeOffset", "ofset", "offest", "offsets", "delay")),
        *((own, "start") for own in ("start_frame", "FirstFrame", "strat", "start_time")),
        *((own, "end") for own in ("endframe", "stop", "last frame")),
        ("frame_rate", "fps"),
        ("subjet", "subject"),
        ("Actions", "action"),
    ],
)
def test_a_misspelt_column_is_refused_unless_the_real_one_is_there_too(folder, heading, meant):
    header = f"video,poses,calibration,camera,split,{heading}"
    with pytest.raises(InputError, match=f"the column '{heading}'.* If it means {meant},"):
        only_clip(folder, f"{header}\n{WALK},2")
    assert len(only_clip(folder, f"{header},{meant}\n{WALK},2,")) == 30


def test_a_labs_own_columns_pass(folder):
    numbers = "notes,trial,age,subject_id,subject_mass,onset,stars,fp,bend,section,heart_rate,marker_offset,time,frames"
    texts = "start_time,end_date,sync,camera_operator"
    row = f"{WALK},{'2,' * len(numbers.split(','))}10:30,2024-05-01,clap,Ana"
    assert len(only_clip(folder, f"video,poses,calibration,camera,split,{numbers},{texts}\n{row}")) == 30


@pytest.mark.parametrize(("rows", "rate"), [(60, 100), (15, 25), (36, 60)])
def test_rows_without_a_rate_must_be_as_many_as_the_frames(folder, rows, rate):
    joints = np.load(folder / "S1/walk.npz")["joints"]
    rewrite_walk(folder, joints=joints[:29], fps=None)
    assert len(only_clip(folder, HEADER + WALK)) == 30
    rewrite_walk(folder, joints=joints[np.arange(rows) * 30 // rows])
    with pytest.raises(InputError, match=rf"walk\.npz has {rows} rows for the 30 frames.* fps: {rate} if both"):
        only_clip(folder, HEADER + WALK)


@pytest.mark.parametrize(("repeats", "rate", "doubted"), [(2, 50, True), (1, 60, True), (2, 100, False)])
def test_a_rate_that_the_number_of_rows_belies_is_pointed_out(folder, repeats, rate, doubted):
    rewrite_walk(folder, joints=np.load(folder / "S1/walk.npz")["joints"].repeat(repeats, 0), fps=rate)
    warnings = read_dataset(folder, {"subject": ["S1"]}, ignore=["movement"]).warnings
    assert any(f"at {rate} a second against 50" in warning for warning in warnings) == doubted
