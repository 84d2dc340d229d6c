from pathlib import Path

import pytest

from rstv_lightning.datasets.drafting.finding import Found
from rstv_lightning.datasets.drafting.naming import names_of
from rstv_lightning.datasets.drafting.pairing import pair
from rstv_lightning.errors import InputError

ROOT = Path("lab")
TWO = {"cameras.toml": ["cam_01", "cam_02"]}


def paired(videos, poses, cameras):
    cameras = {ROOT / path: names for path, names in cameras.items()}
    return pair(ROOT, Found([ROOT / path for path in videos], [ROOT / path for path in poses], cameras, []))


@pytest.mark.parametrize(
    ("cameras", "expected"),
    [
        (TWO, {"cam1.mp4": ("gait_filt.trc", "cam_01"), "Camera 2.mp4": ("gait_filt.trc", "cam_02")}),
        (TWO, {"S1/walk_1.cam1.mp4": ("S1/walk_1.npz", "cam_01"), "S1/walk_11.cam2.mp4": ("S1/walk_11.npz", "cam_02")}),
        (TWO, {f"video/{who}/walk_cam2.avi": (f"mocap/{who}/walk.c3d", "cam_02") for who in ("ana", "ben")}),
        (TWO, {f"walk.cam{n}.mp4": (f"walk.cam{n}.csv", f"cam_0{n}") for n in (1, 2)}),
        (TWO, {f"Videos/Cam1/{take}/{take}.mov": (f"MarkerData/{take}.trc", "cam_01") for take in ("sit", "sit2")}),
        ({"c.toml": ["1", "2"]}, {"walk_2_cam1.mp4": ("walk_2.npz", "1")}),
        ({"c.toml": ["phone"]}, {"jump.mp4": ("jump_labelled.csv", "phone"), "sit.mp4": ("sit.csv", "phone")}),
        (
            {"calibration/c.toml": ["int_cam01_img", "int_cam02_img"]},
            {f"Trial_{n}/videos/cam02.mp4": (f"Trial_{n}/pose-3d/Trial_{n}_0-99.trc", "int_cam02_img") for n in (1, 2)},
        ),
    ],
)
def test_common_layouts_are_paired(cameras, expected):
    views, left_out = paired(expected, dict.fromkeys(poses for poses, _ in expected.values()), cameras)
    assert {view.video: (view.poses, view.camera) for view in views} == {
        ROOT / video: (ROOT / poses, camera) for video, (poses, camera) in expected.items()
    }
    assert not left_out


def test_opencaps_synchronised_copy_is_taken_and_not_the_phones_recording():
    videos = [f"Videos/Cam1/InputMedia/walk/{name}" for name in ("walk.mov", "walk_sync.mp4")]
    [view], [reason] = paired(videos, ["MarkerData/walk.trc"], TWO)
    assert view.video.name == "walk_sync.mp4"
    assert "synchronised copy" in reason


def test_each_session_has_its_own_calibration():
    days = ("mon", "tue")
    cameras = {f"{day}/c.toml": ["cam1", "cam2"] for day in days}
    views, _ = paired([f"{day}/cam1.mp4" for day in days], [f"{day}/gait.trc" for day in days], cameras)
    assert [view.calibration.parent.name for view in views] == [view.poses.parent.name for view in views] == [*days]


@pytest.mark.parametrize(("labelled", "other"), [("S1", "S2"), ("ana", "ben")])
def test_a_video_without_labels_never_takes_those_of_somebody_else(labelled, other):
    videos = [f"{other}/walk.cam1.mp4", f"{other}/walk.cam2.mp4", f"{labelled}/walk.cam1.mp4", "walk.side.mp4"]
    views, left_out = paired(videos, [f"{labelled}/walk.npz", "static.npz"], TWO)
    assert [view.video for view in views] == [ROOT / videos[2]]
    assert len(left_out) == 4


@pytest.mark.parametrize(
    ("videos", "poses", "cameras", "message"),
    [
        (["cam1.mp4"], ["raw.trc", "filt.trc"], TWO, r"labelled by .*raw\.trc or .*filt\.trc; choose with --poses"),
        (["cam1.mp4"], ["a.trc"], TWO | {"old.toml": ["cam1", "cam2"]}, r"cam_01 of .* or cam1 of .*old\.toml"),
        (["cam1.mp4", "cam1.avi"], ["a.trc"], TWO, r"cam1\.mp4 and .*cam1\.avi would all show"),
    ],
)
def test_doubt_is_named_and_not_guessed_away(videos, poses, cameras, message):
    with pytest.raises(InputError, match=message):
        paired(videos, poses, cameras)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (None, {"S1/walk_1.npz": ("S1", "walk"), "S10/star_jump.npz": ("S10", "star_jump")}),
        (None, {"S00_P01_sit.trc": ("P01", "sit"), "S00_P02_sit.trc": ("P02", "sit")}),
        (None, {"d/ana/sit.trc": ("ana", "sit"), "d/ana/run2.trc": ("ana", "run"), "d/ben/sit.trc": ("ben", "sit")}),
        (None, {"first/a.trc": ("", "a"), "second/kv01_AB.trc": ("", "")}),
        ("{action}_{subject}", {"x/kv01_AB.npz": ("AB", "kv"), "mu2_CD.npz": ("CD", "mu")}),
    ],
)
def test_subjects_and_actions_come_from_the_paths(pattern, expected):
    assert names_of(list(map(Path, expected)), pattern) == {Path(take): names for take, names in expected.items()}
