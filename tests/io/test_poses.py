import numpy as np
import pytest
from support import write_c3d

from rstv_lightning.errors import InputError
from rstv_lightning.io.poses import read_poses

TRC = """PathFileType\t4\t(X/Y/Z)\ttrial.trc
DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits
10\t10\t3\t2\tm
Frame#\tTime\tHip\t\t\tKnee\t\t
\t\tX1\tY1\tZ1\tX2\tY2\tZ2

1\t0.1\t0.5\t1\t2\t3\t4\t5
2\t0.2\t\t\t\t3\t4\t5.5
3\t0.3\t0\t0\t0
"""
MISSING = [np.nan] * 3
POINTS = [[[500, 1000, 2000], [3000, 4000, 5000]], [MISSING, [3000, 4000, 5500]], [MISSING, MISSING]]


@pytest.mark.parametrize(
    "saved",
    [
        TRC,
        "\ufeff" + TRC.replace("\n", "\r\n"),
        TRC.replace("\t", ","),
        TRC.replace("\t", ";").replace(".", ","),
        TRC.replace("Frame#\tTime", "FRAME#\ttime").replace("Units", "UNITS").replace("\tm\n", "\tM\n"),
        "Trial 3\n\n" + TRC.replace("\n", "\t\n\n"),
    ],
)
def test_trc_as_it_is_really_saved(tmp_path, saved):
    (tmp_path / "a.TRC").write_bytes(saved.encode())
    recording = read_poses(tmp_path / "a.TRC", "cm")
    assert recording.names == ["Hip", "Knee"]
    np.testing.assert_allclose(recording.times, [0.1, 0.2, 0.3])
    np.testing.assert_allclose(recording.points, POINTS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5.5", "oops", "line 8: Knee z is 'oops'"),
        ("2\t0.2", "2\t0.1", "line 8: Time is '0.1'"),
        ("5.5", "5.5\t6", "line 8: there are more values"),
        ("\tm\n", "\tinch\n", "unit 'inch'"),
        ("Units", "Other", "set pose_units"),
        ("Frame#", "Row", "lacks the column frame#"),
    ],
)
def test_trc_faults_are_named(tmp_path, old, new, message):
    (tmp_path / "a.trc").write_text(TRC.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_poses(tmp_path / "a.trc", None)


def test_npz_clock_and_units(tmp_path):
    np.savez(tmp_path / "a.npz", joints=np.ones((3, 1, 3)), joint_names=[b"a"], fps=4, units="cm")
    np.savez(tmp_path / "b.npz", joints=np.ones((3, 1, 3)), joint_names=["a"])
    stated = read_poses(tmp_path / "a.npz", "m")
    bare = read_poses(tmp_path / "b.npz", "m")
    assert (stated.names, stated.times.tolist(), stated.points.max()) == (["a"], [0, 0.25, 0.5], 10)
    assert (bare.times, bare.points.max()) == (None, 1000)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"joints": np.ones((3, 1, 3))}, "joint_names"),
        ({"joints": np.ones((3, 2, 3)), "joint_names": ["a"]}, r"shape \(3, 2, 3\)"),
        ({"joints": np.ones((3, 1, 3)), "joint_names": np.array(["a"], object)}, "plain arrays"),
    ],
)
def test_npz_faults_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_poses(tmp_path / "a.npz", "m")


CSV = "time,Hip_x,Hip_y,Hip_z,Knee_x,Knee_y,Knee_z\n0.1,0.5,1,2,3,4,5\n0.2,,,,3,4,5.5\n0.3,NaN,NaN,NaN\n"


@pytest.mark.parametrize(
    "saved",
    [
        CSV,
        "\ufeff" + CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        CSV.replace("time", "Time (s)").replace("_x", "_X [m]").replace(",", " , "),
        "Time,12:30\nTrial 3\n\n" + CSV.replace("\n", "\n,,\n"),
        CSV.replace(",", "\t").replace("NaN", "#N/A"),
    ],
)
def test_csv_as_it_is_really_saved(tmp_path, saved):
    (tmp_path / "a.csv").write_bytes(saved.encode())
    recording = read_poses(tmp_path / "a.csv", "m")
    assert recording.names == ["Hip", "Knee"]
    np.testing.assert_allclose(recording.times, [0.1, 0.2, 0.3])
    np.testing.assert_allclose(recording.points, POINTS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5.5", "oops", "line 3: Knee_z is 'oops'"),
        ("5.5", '"1,500"', "line 2 has a point in a number and line 3 a comma"),
        ("5.5", "5,5", "line 3: more cells than columns"),
        ("Knee_y", "Knee_x", "Knee_x 2 times"),
        ("0.3,", "0.2,", "line 4: time is '0.2'"),
        ("time", "frame", "lacks the column time"),
    ],
)
def test_csv_faults_are_named(tmp_path, old, new, message):
    (tmp_path / "a.csv").write_text(CSV.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_poses(tmp_path / "a.csv", "m")


def test_c3d_from_another_library_keeps_its_clock_and_gaps(tmp_path):
    write_c3d(tmp_path / "a.c3d", ["Ana:Hip", "Ana:Knee"], np.array(POINTS) / 1000, 10, "m", first_frame=2)
    recording = read_poses(tmp_path / "a.c3d", None)
    assert recording.names == ["Hip", "Knee"]
    np.testing.assert_allclose(recording.times, [0.1, 0.2, 0.3])
    np.testing.assert_allclose(recording.points, POINTS)
    (tmp_path / "b.c3d").write_bytes((tmp_path / "a.c3d").read_bytes()[:600])
    with pytest.raises(InputError, match=r"b\.c3d"):
        read_poses(tmp_path / "b.c3d", None)
