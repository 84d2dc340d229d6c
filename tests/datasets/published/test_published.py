import native_layouts as native
import numpy as np
import pytest
import torch
from scipy.io import loadmat, savemat
from support import TINY, edit, train_config, train_here

from rstv_lightning import InputError
from rstv_lightning.cli.hydra_apps import CONF
from rstv_lightning.datasets.published.h36m import read_cameras
from rstv_lightning.datasets.published.humaneva import synchronise
from rstv_lightning.datasets.published.mpi_inf_3dhp import list_mpi_inf_3dhp
from rstv_lightning.datasets.scans import scan_video
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.reports.tables import summary

FIRST_CAMERA = {"camera": ["54138969"]}
H36M = ["data=h36m", "data.cameras=[54138969]"]


@pytest.fixture(scope="module")
def h36m(tmp_path_factory):
    root = tmp_path_factory.mktemp("native") / "h36m"
    return root, native.write_h36m(root)


@pytest.fixture(scope="module")
def humaneva(tmp_path_factory):
    root = tmp_path_factory.mktemp("native")
    native.write_humaneva1(root / "1")
    native.write_humaneva2(root / "2")
    return root


def test_h36m_check_value(h36m):
    camera = read_cameras(h36m[0] / "metadata.xml")[1, "54138969"]
    np.testing.assert_allclose(camera.project(torch.tensor([-176.7, -321.0, 5203.9])), [473.7, 444.9], atol=0.1)


def test_h36m_with_its_irregularities(h36m, tmp_path):
    root, truth = h36m
    clips = read_dataset(root, FIRST_CAMERA, "h36m").clips
    assert [(clip.split, clip.action) for clip in clips] == [
        ("train", "Walking"),
        ("train", "WalkDog"),
        ("test", "Greeting"),
        ("test", "Walking"),
    ]
    for clip in clips:
        np.testing.assert_allclose(clip.joints, truth[clip.video], atol=0.01)
    metrics = train_here(tmp_path, *H36M, f"data.root={root}", *TINY)
    assert (metrics["frames"], len(metrics["per_joint"])) == (28, 17)
    with pytest.raises(
        InputError, match=r"Walking 1\.55011271\.mp4 does not exist\. From the Human3\.6M site, download"
    ):
        read_dataset(root, {}, "h36m")


def test_h36m_with_another_camera_fails_loudly(tmp_path):
    native.write_h36m(tmp_path / "h36m")
    edit(tmp_path / "h36m/metadata.xml", "1145.049", "1200")
    with pytest.raises(InputError, match=r"reproject .* pixels from the 2D labels"):
        read_dataset(tmp_path / "h36m", FIRST_CAMERA, "h36m")


def test_humaneva_synchronisation_by_hand(tmp_path):
    native.write_humaneva_cameras(tmp_path, "a", {"C1": (20, 11, 2), "C2": (30.5, 12, 2)})
    # Offsets 20 and 30 would put the first frame at row -27, so both move on by 14.
    assert synchronise(tmp_path / "Sync_Data", "a", ["C1", "C2"], "") == ({"C1": 15, "C2": 25}, 1, 2)


def test_humaneva1_joints_splits_and_gaps(humaneva, tmp_path, capsys):
    dataset = read_dataset(humaneva / "1", {"camera": ["C1"]}, "humaneva1")
    assert "Critical_Update" not in capsys.readouterr().err  # C1's offset is the known 57
    test, train = dataset.clips
    assert [(clip.split, clip.start, len(clip)) for clip in dataset.clips] == [("test", 61, 380), ("train", 441, 39)]
    world = (test.joints - test.camera.translation) @ test.camera.rotation
    # Frame 6 is row 51, so 25 mm along x. The trunk leans by atan(103.5 / 500), and the left arm by atan(30 / 300).
    by_hand = {
        "pelvis": [-50, 0, 1000],
        "neck": [-75.68, 0, 1494.81],
        "head_top": [0, 0, 1816.10],
        "left_hip": [0, 100, 1000],
        "left_knee": [0, 100, 550],
        "right_ankle": [0, -100, 100],
        "left_elbow": [-29.85, 200, 1151.49],
        "left_wrist": [-4.98, 200, 902.73],
        "right_wrist": [0, -200, 900],
    }
    for name, point in by_hand.items():
        np.testing.assert_allclose(world[0, dataset.skeleton.names.index(name)], np.add(point, [25, 0, 0]), atol=0.02)
    assert test.joints.isnan().any((1, 2)).nonzero().tolist() == [[25]]
    assert float(train.joints[0, 0, 0] - test.joints[-1, 0, 0]) == pytest.approx(1, abs=0.01)


def test_training_on_humaneva1_predicts_humaneva2_but_cannot_score_it(humaneva, tmp_path):
    roots = [f"data.root={humaneva}/1", f"test_data.root={humaneva}/2", "data.cameras=[C1]", "test_data.cameras=[C1]"]
    metrics = train_here(tmp_path, "experiment=humaneva2", "regressor=dn", "trim=0", *roots, *TINY)
    assert (metrics["frames"], metrics["mpjpe"], metrics["validation"]["frames"]) == (
        0,
        None,
        8 + 1,
    )  # more than the window
    assert "cannot be scored locally" in summary(metrics)
    assert np.load(next(tmp_path.glob("predictions/*")))["joints"].shape == (10, 15, 3)


def test_transfer_from_h36m_to_humaneva_is_over_their_shared_joints(h36m, humaneva, tmp_path):
    roots = [f"data.root={h36m[0]}", f"test_data.root={humaneva}/1", "test_data.actions=[Box]"]
    metrics = train_here(tmp_path, "experiment=transfer", "trim=4", H36M[1], *roots, *TINY)
    assert (metrics["frames"], list(metrics["per_subject_action"])) == (380 - 8 - 1, ["S1 Box"])
    assert len(metrics["per_joint"]) == 15


def test_kth_has_a_camera_for_each_frame_and_no_millimetres(tmp_path):
    pixels, poses = native.write_kth(root := tmp_path / "kth")
    dataset = read_dataset(root, {"camera": ["Camera 1"]}, "kth_football")
    assert [(clip.split, clip.start, len(clip)) for clip in dataset.clips] == [("train", 0, 20), ("test", 20, 20)]
    joints = torch.cat([clip.joints for clip in dataset.clips])
    index = dataset.skeleton.names.index
    for name in pixels:
        np.testing.assert_allclose(dataset.clips[0].camera.project(joints[:, index(name)]), pixels[name], atol=0.2)
    arm = joints[:, index("left_wrist")] - joints[:, index("neck")]
    true_arm = poses["left_wrist"] - poses["neck"]
    assert torch.cosine_similarity(arm, torch.from_numpy(true_arm)).min() > 0.9999

    metrics = train_here(
        tmp_path / "run", "experiment=kth_football", "regressor=dn", "trim=4", f"data.root={root}", *TINY
    )
    assert metrics["frames"] == 12
    assert "not mm" in summary(metrics)
    parts = [
        metrics["pcp"][part]
        for part in ("pelvis", "torso", *["upper_arms", "lower_arms", "upper_legs", "lower_legs"] * 2)
    ]
    assert metrics["pcp"]["all"] == pytest.approx(np.mean(parts))
    cameras = root / "player2sequence1/Sequence 1/cameras.txt"
    np.savetxt(cameras, np.loadtxt(cameras).reshape(-1, 4, 2).mT.ravel())
    with pytest.raises(InputError, match="reproject"):
        read_dataset(root, {"camera": ["Camera 1"]}, "kth_football")


def test_3dhp_trains_on_video_and_tests_on_valid_frames(tmp_path):
    train, test = native.write_3dhp(root := tmp_path / "3dhp")
    test[::2] = np.nan
    dataset = read_dataset(root, {}, "mpi_inf_3dhp")
    for clip, truth in zip(dataset.clips, (train[:20], test), strict=True):
        np.testing.assert_allclose(clip.joints, truth, atol=0.01)
    assert len(dataset.pck_joints) == 14
    assert train_here(tmp_path / "run", "data=mpi_inf_3dhp", f"data.root={root}", *TINY)["frames"] == 6


@pytest.mark.parametrize(("sequence", "unlabelled"), [("S4/Seq2", range(3759, 5853)), ("S4/Seq1", [])])
def test_3dhp_leaves_the_frames_with_exchanged_sides_unlabelled(tmp_path, sequence, unlabelled):
    native.write_3dhp(tmp_path)
    (tmp_path / "S4").mkdir()
    folder = (tmp_path / "S1/Seq1").rename(tmp_path / sequence)
    cells = loadmat(folder / "annot.mat")
    for name in ("annot2", "annot3"):
        cells[name][2, 0] = np.tile(cells[name][2, 0], (250, 1))
    savemat(folder / "annot.mat", {name: cells[name] for name in ("annot2", "annot3")})
    [take] = list_mpi_inf_3dhp(tmp_path, {"subject": ["S4"]}, Problems()).takes
    joints = take.label(scan_video(take.video, None, None)).joints
    assert len(joints) == 6000
    assert joints.isnan().all((1, 2)).nonzero()[:, 0].tolist() == list(unlabelled)


@pytest.mark.parametrize("layout", ["h36m", "humaneva1", "humaneva2", "kth_football", "mpi_inf_3dhp"])
def test_an_empty_folder_says_what_to_download_and_where_to_put_it(tmp_path, layout):
    with pytest.raises(InputError, match=r"(download|Run get_dataset).*data\.root"):
        read_dataset(tmp_path, {}, layout)


@pytest.mark.parametrize("path", sorted(CONF.glob("experiment/*.yaml")), ids=lambda path: path.stem)
def test_every_experiment_is_a_valid_setting(path):
    roots = [
        f"{key}.root=somewhere"
        for key, group in (("data", "/data:"), ("test_data", "@test_data"))
        if group in path.read_text()
    ]
    config = train_config(f"experiment={path.stem}", "trim=12", *roots)
    assert config.motion.skip_coarse == (path.stem in ("accurate", "encoder"))
