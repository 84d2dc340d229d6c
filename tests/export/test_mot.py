import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from bodies import SHANK, THIGH, jointed, movement, turn

from rstv_lightning.export.mot import write_mot

READ = """
import json, sys, opensim
table = opensim.TimeSeriesTable(sys.argv[1])
columns = {name: table.getDependentColumn(name).to_numpy().tolist() for name in table.getColumnLabels()}
facts = {"time": table.getIndependentColumn(), "degrees": table.getTableMetaDataAsString("inDegrees")}
print(json.dumps(columns | facts))
"""


@pytest.fixture
def written(tmp_path):
    sweep = np.linspace(0, 1, 120)
    points = jointed(
        120,
        np.c_[3000 * sweep, 900 + 0 * sweep, -500 * sweep],
        pelvis_rotation=500 * sweep,
        pelvis_tilt=15,
        lumbar_flexion=20,
        trunk_rotation=-15,
        hip_flexion=80 * sweep,
        left_hip_abduction=20,
        hip_rotation=15,
        knee_flexion=100 * sweep,
        ankle_flexion=10,
        shoulder_abduction=175 * sweep,
        shoulder_rotation=20,
        elbow_flexion=60,
    )
    for point in points.values():
        point[7] = np.nan
    write_mot(tmp_path / "a.mot", movement(points))
    return tmp_path / "a.mot", {name: np.delete(point, 7, axis=0) for name, point in points.items()}


def test_the_coordinates_put_a_model_with_opensims_joints_on_the_poses(written):
    path, points = written
    table = np.genfromtxt(path, skip_header=6, names=True, delimiter="\t")
    pelvis = turn("ZXY", table["pelvis_tilt"], table["pelvis_list"], table["pelvis_rotation"])
    torso = pelvis * turn("ZXY", table["lumbar_extension"], table["lumbar_bending"], table["lumbar_rotation"])
    origin = 1000 * np.c_[table["pelvis_tx"], table["pelvis_ty"], table["pelvis_tz"]]
    for side, sign in (("left", -1), ("right", 1)):
        own = {name[:-2]: table[name] for name in table.dtype.names if name.endswith(f"_{side[0]}")}
        femur = pelvis * turn("ZXY", own["hip_flexion"], sign * own["hip_adduction"], sign * own["hip_rotation"])
        tibia = femur * turn("Z", -own["knee_angle"])
        ankle = origin + pelvis.apply([-56, -78, 90 * sign]) + femur.apply([0, -THIGH, 0]) + tibia.apply([0, -SHANK, 0])
        toe = ankle + (tibia * turn("Z", own["ankle_angle"])).apply([180, -70, 0])
        np.testing.assert_allclose(toe, points[f"{side}_big_toe"], atol=0.01)
        humerus = torso * turn("ZXY", own["arm_flex"], sign * own["arm_add"], sign * own["arm_rot"])
        arm = humerus.apply([0, -290, 0]) + (humerus * turn("Z", own["elbow_flex"])).apply([0, -250, 0])
        np.testing.assert_allclose(arm, points[f"{side}_wrist"] - points[f"{side}_shoulder"], atol=0.01)
    assert max(np.abs(np.diff(table[name])).max() for name in table.dtype.names) < 10


@pytest.mark.skipif(not find_spec("opensim"), reason="OpenSim has no package for this platform")
def test_opensim_reads_it(written):
    done = subprocess.run(
        [sys.executable, "-c", READ, written[0]], capture_output=True, check=True, cwd=written[0].parent
    )
    read = json.loads(done.stdout.splitlines()[-1])
    assert read["degrees"] == "yes"
    np.testing.assert_allclose(read["time"], np.delete(np.arange(120), 7) / 50)
    np.testing.assert_allclose(read["knee_angle_r"], np.delete(np.linspace(0, 100, 120), 7), atol=1e-5)
    np.testing.assert_allclose(read["hip_adduction_l"], -20, atol=1e-5)
