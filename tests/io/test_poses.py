import struct

import c3d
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
        TRC.replace("10\t10\t3\t2\tm", "  10.0\t\t  10.0\t\t  3\t\t 2\t\t m"),
        TRC.replace("\t\tX1", "X1").replace("Hip\t\t\tKnee", "Hip\tKnee"),
        TRC.replace("10\t3\t2\tm", "10\t4\t2\tMeters"),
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
        ("Frame#\tTime", "Time\tFrame#", "must be Frame#, Time"),
        ("Frame#", "Row", "lacks the column frame#"),
    ],
)
def test_trc_faults_are_named(tmp_path, old, new, message):
    (tmp_path / "a.trc").write_text(TRC.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_poses(tmp_path / "a.trc", None)


def long_trc(first):
    rows = [f"{first + n}\t{n / 10:.2f}\t1.25\t2.50\t{n}.75\t1.00\t2.00\t{n}.25" for n in range(9)]
    return "\n".join([*TRC.replace("10\t3\t2", "10\t9\t2").splitlines()[:6], *rows])


@pytest.mark.parametrize("first", [1, 500])
def test_a_trc_that_is_cut_anywhere_is_refused_or_right(tmp_path, first):
    text = long_trc(first)
    (tmp_path / "a.trc").write_text(text)
    whole = read_poses(tmp_path / "a.trc", None).points
    assert whole[-1, 1].tolist() == [1000, 2000, 8250]
    for length in range(len(text)):
        (tmp_path / "a.trc").write_text(text[:length])
        if length == text.rindex("\n") + 1:  # which is how a file looks that counts one frame too many
            np.testing.assert_array_equal(read_poses(tmp_path / "a.trc", None).points, whole[:-1])
        else:
            with pytest.raises(InputError):
                read_poses(tmp_path / "a.trc", None)


def test_a_trc_may_lack_rows_before_its_last(tmp_path):
    lines = long_trc(1).splitlines()
    (tmp_path / "a.trc").write_text("\n".join(lines[:6] + lines[9:11] + lines[13:]))
    assert read_poses(tmp_path / "a.trc", None).times.tolist() == [0.3, 0.4, 0.7, 0.8]


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".trc", ".c3d"])
def test_lost_markers_are_missing_however_they_are_written(tmp_path, suffix):
    lost = [[filler] * 3 for filler in (0, -1, -999.99, 999, -9999, 99999, 1e30, np.inf)] + [[5, -9999, 5]]
    seen = [[0, 0, 1], [0, -999, 0], [999, 0, -1], [12000, -45000, 900]]
    points = np.array(lost + seen, float)
    path = tmp_path / f"a{suffix}"
    rows = np.c_[np.arange(len(points)), np.arange(len(points)) / 10, points]
    if suffix == ".npz":
        np.savez(path, joints=points[:, None], joint_names=["a"])
    elif suffix == ".c3d":
        write_c3d(path, ["a"], points[:, None], 10)
    else:
        np.savetxt(path, rows, delimiter=",", header="Frame#,Time," + ("a" if suffix == ".trc" else "a_x,a_y,a_z"))
        path.write_text(path.read_text().removeprefix("# "))
    np.testing.assert_array_equal(read_poses(path, "mm").points[:, 0], [MISSING] * len(lost) + seen)


def test_npz_times_serve_where_there_is_no_rate(tmp_path):
    arrays = {"joints": np.ones((3, 1, 3)), "joint_names": ["a"], "time": [0.5, 0.6, 0.9]}
    np.savez(tmp_path / "a.npz", **arrays, model_labelled=True)
    np.savez(tmp_path / "b.npz", **arrays, fps=4)
    timed, rated = (read_poses(tmp_path / name, "m") for name in ("a.npz", "b.npz"))
    assert (timed.times.tolist(), timed.model_labelled) == ([0.5, 0.6, 0.9], True)
    assert (rated.times.tolist(), rated.model_labelled) == ([0, 0.25, 0.5], False)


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
        ({"joints": np.ones((3, 1, 3)), "joint_names": ["a"], "time": [0, 1]}, "each of the 3 rows"),
        ({"joints": np.ones((3, 1, 3)), "joint_names": ["a"], "time": [0, 1, 1]}, "and increase"),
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
        ("5.5\n0.3,NaN,NaN,NaN\n", "5.5\n0.3,1,2,3,4", "cut short in line 4"),
        ("time", "frame", "lacks the column time"),
    ],
)
def test_csv_faults_are_named(tmp_path, old, new, message):
    (tmp_path / "a.csv").write_text(CSV.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_poses(tmp_path / "a.csv", "m")


NEXUS = """Trajectories
10
,,Ana:Hip,,,Ana:Knee,,,Ana:Hip',,
Frame,Sub Frame,X,Y,Z,X,Y,Z,X',Y',Z'
,,mm,mm,mm,mm,mm,mm,mm/s,mm/s,mm/s
2,0,500,1000,2000,3000,4000,5000,1,2,3
3,0,,,,3000,4000,5500.0,,,
4,0

"""
DEVICES = "Devices\n100\n,,Plate - Force,,\nFrame,Sub Frame,Fx,Fy,Fz\n,,N,N,N\n2,0,1,2,3\n2,1,1,2,3\n\n"


@pytest.mark.parametrize(
    "saved",
    [
        NEXUS,
        "\ufeff" + (DEVICES + NEXUS).replace("\n", ",,\r\n"),
        NEXUS + DEVICES,
        NEXUS.replace(",", ";").replace(".", ","),
        "Trial 3\n" + NEXUS.replace(",", "\t"),
    ],
)
def test_vicon_nexus_csv(tmp_path, saved):
    (tmp_path / "a.csv").write_bytes(saved.encode())
    recording = read_poses(tmp_path / "a.csv", None)
    assert recording.names == ["Hip", "Knee"]
    np.testing.assert_allclose(recording.times, [0.1, 0.2, 0.3])
    np.testing.assert_allclose(recording.points, POINTS)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (DEVICES, "no section Trajectories"),
        (NEXUS.replace("\n10\n", "\n"), "there must be a rate"),
        (NEXUS.replace("\n3,0", "\nlost,0"), "line 7: Frame is 'lost'"),
        (NEXUS.replace("5500.0", "oops"), "line 7: Ana:Knee Z is 'oops'"),
    ],
)
def test_nexus_faults_are_named(tmp_path, saved, message):
    (tmp_path / "a.csv").write_text(saved)
    with pytest.raises(InputError, match=message):
        read_poses(tmp_path / "a.csv", None)


def independent_c3d(path, points, names, scale=-1.0, units="mm  ", prepare=lambda writer: None):
    """Written by a library that the product does not read with."""
    writer = c3d.Writer(point_rate=10, point_scale=scale, point_units=units)
    rows = np.zeros((*points.shape[:2], 5), np.float32)
    rows[..., :3] = np.nan_to_num(points)
    rows[..., 3] = np.where(np.isnan(points[..., 0]), -1, 0)
    writer.add_frames([(row, np.zeros((0, 0))) for row in rows])
    writer.set_point_labels(names)
    prepare(writer)
    with path.open("wb") as file:
        writer.write(file)
    return path


@pytest.mark.parametrize("quirk", ["none", "integers", "padded unit", "from frame 0", "a scale without channels"])
@pytest.mark.filterwarnings("ignore:No analog data")
def test_c3d_quirks_of_capture_systems(tmp_path, quirk):
    def prepare(writer):
        if quirk == "a scale without channels":
            writer.analog_group.set("STAND", "", 4, "<f", 1.0)  # the writer would refuse it under its name

    scale = 0.5 if quirk == "integers" else -1.0
    units = "mm\0\0" if quirk == "padded unit" else "mm  "
    path = independent_c3d(tmp_path / "a.c3d", np.array(POINTS), ["Hip", "Knee"], scale, units, prepare)
    data = path.read_bytes()
    if quirk == "a scale without channels":
        analog = data[data.index(b"STAND") - 1 :][:1]  # the group's number comes before each of its names
        path.write_bytes(data.replace(analog + b"SCALE", analog + b"SPARE").replace(b"STAND", b"SCALE"))
        with path.open("rb") as file, pytest.raises(AssertionError, match="SCALE"):
            list(c3d.Reader(file).read_frames())
    if quirk == "from frame 0":
        path.write_bytes(data[:6] + struct.pack("<HH", 0, 2) + data[10:])
    recording = read_poses(path, None)
    assert recording.names == ["Hip", "Knee"]
    np.testing.assert_allclose(recording.times, [0, 0.1, 0.2])
    np.testing.assert_allclose(recording.points, POINTS)


@pytest.mark.filterwarnings("ignore:No analog data")
def test_a_c3d_that_is_cut_anywhere_is_refused(tmp_path):
    points = np.random.default_rng(0).uniform(1, 900, (64, 2, 3))
    data = independent_c3d(tmp_path / "a.c3d", points, ["Hip", "Knee"]).read_bytes().rstrip(b"\0")
    for length in range(0, len(data) - 8, 13):
        (tmp_path / "a.c3d").write_bytes(data[:length])
        with pytest.raises(InputError, match=r"a\.c3d"):
            read_poses(tmp_path / "a.c3d", None)


def test_c3d_with_many_points_of_two_people(tmp_path):
    names = ["Ana:Hip", "Ben:Hip", "Ana:Knee", *(f"P{number}" for number in range(297))]
    points = np.random.default_rng(0).uniform(1, 900, (2, 300, 3))
    write_c3d(tmp_path / "a.c3d", names, points, 10)
    recording = read_poses(tmp_path / "a.c3d", None)
    assert recording.names == ["Ana:Hip", "Ben:Hip", "Knee", *names[3:]]
    np.testing.assert_allclose(recording.points, points, rtol=1e-6)


def test_c3d_from_another_library_keeps_its_clock_and_gaps(tmp_path):
    write_c3d(tmp_path / "a.c3d", ["Ana:Hip", "Ana:Knee"], np.array(POINTS) / 1000, 10, "m", first_frame=2)
    recording = read_poses(tmp_path / "a.c3d", None)
    assert recording.names == ["Hip", "Knee"]
    np.testing.assert_allclose(recording.times, [0.1, 0.2, 0.3])
    np.testing.assert_allclose(recording.points, POINTS)
    (tmp_path / "b.c3d").write_bytes((tmp_path / "a.c3d").read_bytes()[:600])
    with pytest.raises(InputError, match=r"b\.c3d"):
        read_poses(tmp_path / "b.c3d", None)
