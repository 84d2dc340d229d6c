import numpy as np
import pytest
from bodies import SIDES, jointed, movement, turn
from scipy.spatial.transform import Rotation

from rstv_lightning.analysis.angles import joint_angles, supported_angles
from rstv_lightning.geometry.rotations import about, cardan

RANGES = {
    "hip_flexion": (-25, 130),
    "hip_abduction": (-25, 50),
    "hip_rotation": (-40, 40),
    "knee_flexion": (31, 150),
    "ankle_flexion": (-45, 25),
    "ankle_abduction": (-20, 25),
    "shoulder_rotation": (-80, 80),
    "elbow_flexion": (31, 145),
}


def angles_of(count=1, **given):
    return joint_angles(movement(jointed(count, **given)))


def test_rotations_agree_with_scipy():
    turns = Rotation.random(50, rng=0)
    np.testing.assert_allclose(about(turns.as_rotvec(degrees=True)), turns.as_matrix(), atol=1e-9)
    for order in ("zxy", "yxz"):
        np.testing.assert_allclose(cardan(turns.as_matrix(), order), turns.as_euler(order.upper(), degrees=True))
    locked = turn("ZXY", [20, -70], [90, -90], 35).as_matrix()
    np.testing.assert_allclose(turn("ZXY", *cardan(locked, "zxy").T).as_matrix(), locked, atol=1e-6)


@pytest.mark.parametrize("raised", ["shoulder_flexion", "shoulder_abduction"])
def test_random_bodies_give_back_the_angles_that_they_were_built_with(raised):
    rng = np.random.default_rng(0)
    ranges = RANGES | {raised: (-40, 170)}
    given = {f"{side}_{name}": rng.uniform(*ends, 300) for side in SIDES for name, ends in ranges.items()}
    given |= {name: rng.uniform(-40, 40, 300) for name in ("pelvis_tilt", "pelvis_obliquity", "trunk_rotation")}
    found = angles_of(300, **given, pelvis_rotation=rng.uniform(-180, 180, 300), lumbar_flexion=20)
    for name, values in given.items():
        np.testing.assert_allclose(found[name], values, atol=1e-6, err_msg=name)


def test_signs_by_where_the_joints_are():
    points = jointed()
    points["right_knee"] = points["right_hip"] + [[300, -300, 0]]  # forward
    points["left_knee"] = points["left_hip"] + [[0, -300, -300]]  # outwards
    for name in ("left_shoulder", "right_shoulder"):
        points[name] = points[name] + [[500, 0, 0]]
    found = joint_angles(movement(points))
    assert [found[name][0] for name in ("right_hip_flexion", "left_hip_abduction", "trunk_flexion")] == pytest.approx(
        [45, 45, 45]
    )
    leaning = angles_of(lumbar_bending=15)
    assert jointed(lumbar_bending=15)["neck"][0, 2] > 0
    assert leaning["trunk_lateral_flexion"] == pytest.approx(15)


def test_a_knee_passes_smoothly_into_hyperextension_and_shows_abduction_while_straight():
    bend = np.linspace(-9, 90, 100)
    found = angles_of(100, knee_flexion=bend, hip_rotation=25)
    np.testing.assert_allclose(found["left_knee_flexion"], bend, atol=1e-6)
    np.testing.assert_allclose(found["right_hip_rotation"], 25, atol=1e-6)
    valgus = angles_of(2, knee_abduction=[6, 0], knee_flexion=[0, 60])
    np.testing.assert_allclose([valgus[f"{side}_knee_abduction"] for side in SIDES], [[6, np.nan]] * 2)


def test_two_full_turns_change_only_the_heading():
    heading = np.linspace(0, 720, 200)
    found = angles_of(
        200, pelvis_rotation=heading, pelvis_tilt=12, hip_flexion=40, knee_flexion=50, shoulder_abduction=90
    )
    np.testing.assert_allclose(found.pop("pelvis_rotation"), heading, atol=1e-6)
    assert all(np.ptp(values) < 1e-6 or np.isnan(values).all() for values in found.values())


def test_a_somersault_leaves_the_limbs_angles_alone():
    points = jointed(90, hip_flexion=100, knee_flexion=120)
    spin = turn("Z", np.linspace(0, 360, 90))
    found = joint_angles(movement({name: spin.apply(point) for name, point in points.items()}))
    np.testing.assert_allclose(found["left_hip_flexion"], 100)


def test_what_is_unsure_or_undetermined_is_empty_and_nothing_else():
    points = jointed(2, knee_flexion=40)
    confidence = np.full((2, len(points)), 0.5)
    confidence[1, list(points).index("left_ankle")] = 0.05
    found = joint_angles(movement(points, confidence=confidence))
    lost = {name for name, values in found.items() if np.isfinite(values[0]) and np.isnan(values[1])}
    assert lost == {"left_knee_flexion", "left_hip_rotation", "left_ankle_flexion", "left_ankle_abduction"}
    assert np.isnan(found["right_shoulder_rotation"]).all()  # under a straight elbow


def test_a_skeleton_gets_the_angles_that_its_joints_support_under_any_spelling():
    points = jointed(knee_flexion=70, hip_flexion=30)
    legs = {f"{side[0].upper()}{part.title()}": points[f"{side}_{part}"] for side in SIDES for part in ("hip", "knee")}
    legs |= {"LFoot": points["left_ankle"], "RFoot": points["right_ankle"]}
    found = joint_angles(movement(legs))
    assert set(found) == {f"{side}_knee_{name}" for side in SIDES for name in ("flexion", "abduction")}
    assert found["left_knee_flexion"] == pytest.approx(70)
    assert joint_angles(movement(legs | {"Neck": points["neck"]}))["right_hip_flexion"] == pytest.approx(30)
    assert supported_angles(["snout", "tail"]) == []
