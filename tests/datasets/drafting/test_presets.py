import pytest

from rstv_lightning.datasets.drafting.presets import draft_skeleton
from rstv_lightning.datasets.folder.description import Description
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.joint_names import sided


def both(names, sides="LR"):
    return [name.replace("?", side) for name in names.split() for side in sides]


LIMBS = both("?Hip ?Knee ?Ankle ?Shoulder ?Elbow ?Wrist")
POSE2SIM = ["Hip", "Neck", "Head", "Nose", *LIMBS, *both("?BigToe ?SmallToe ?Heel")]
AUGMENTED = "?_knee_study ?_mknee_study ?_ankle_study ?_mankle_study ?_calc_study ?_lelbow_study ?_melbow_study"
OPENCAP = ["Neck", "midHip", *LIMBS, *both(AUGMENTED, "Lr"), *both("?HJC_study")]
LAB = both("?.ASIS ?_knee ?_ankle ?_calc ?_toe ?_5meta", "Lr")
LAB += ["C7", *both("?_HJC ?_HJC_reg ?_Shoulder ?_elbow_lat ?_elbow_med ?_wrist_radius ?_wrist_ulna")]
LEGS = both("?ASI ?PSI ?THI ?KNE ?TIB ?ANK ?HEE ?TOE")
PLUG_IN_GAIT = [*LEGS, "C7", "T10", "CLAV", "STRN", *both("?FHD ?BHD ?SHO ?ELB ?WRA ?WRB ?FIN")]
H36M = ["Hip", "Spine", "Thorax", "Neck/Nose", "Head", *both("?Hip ?Knee ?Foot ?Shoulder ?Elbow ?Wrist")]
COCO = ["nose", *both("?_eye ?_ear ?_shoulder ?_elbow ?_wrist ?_hip ?_knee ?_ankle", ("left", "right"))]


@pytest.mark.parametrize(
    ("points", "title", "count", "parents", "recipes"),
    [
        (POSE2SIM, "Pose2Sim", 22, {"Hip": None, "Neck": "Hip", "RHeel": "RAnkle"}, {}),
        (OPENCAP, "OpenCap", 16, {"LWrist": "left_elbow"}, {"right_knee": {"r_knee_study": 0.5, "r_mknee_study": 0.5}}),
        (LAB, "OpenCap's laboratory markers", 20, {"left_wrist": "left_elbow"}, {"neck": {"C7": 1}}),
        (PLUG_IN_GAIT, "Plug-in Gait", 22, {"LSHO": "Neck"}, {"left_wrist": {"LWRA": 0.5, "LWRB": 0.5}}),
        (LEGS, "Plug-in Gait", 11, {"RKNE": "right_hip"}, {"right_hip": {"RASI": 2 / 3, "RPSI": 1 / 3}}),
        (LEGS + both("?HJC ?KJC"), "Plug-in Gait", 11, {"LKJC": "LHJC"}, {"Pelvis": {"LHJC": 0.5, "RHJC": 0.5}}),
        (H36M, "Human3.6M", 17, {"LShoulder": "Neck"}, {"Neck": {"Thorax": 1}, "left_ankle": {"LFoot": 1}}),
        (COCO, "COCO", 19, {"nose": "neck"}, {"neck": {"left_shoulder": 0.5, "right_shoulder": 0.5}}),
        ([*LIMBS[:-1], "Ball"], "common joint names", 12, {"LElbow": "LShoulder"}, {}),
    ],
)
def test_a_preset_is_recognised_and_makes_a_sound_skeleton(points, title, count, parents, recipes):
    preset, section, _ = draft_skeleton(points)
    description = Description({"skeleton": section}, "")
    skeleton = description.skeleton
    assert (preset.title, len(skeleton.names)) == (title, count)
    assert parents.items() <= skeleton.joints.items()
    assert all(description.recipes[joint] == pytest.approx(weights) for joint, weights in recipes.items())
    assert {point for name in skeleton.names for point in description.recipes.get(name, [name])} <= set(points)
    left, right = sided(skeleton.names, "ankle")
    assert skeleton.opposite[left] == right


def test_points_that_no_preset_knows_are_listed():
    with pytest.raises(InputError, match=r"snout, tail\. Write dataset\.yaml yourself"):
        draft_skeleton(["snout", "tail"])


def test_opencaps_markers_stand_for_joints_where_nothing_better_does():
    assert sided(both("?_knee_study", "Lr"), "knee") == (0, 1)
    assert sided(both("?_lelbow_study ?Elbow"), "elbow") == (2, 3)
