import pytest

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.joint_names import match_joints


@pytest.mark.parametrize(
    "name", ["LKnee", "left_knee", "Left Knee", "knee.L", "KneeLeft", "L_KNEE", "LKNE", "Ann:LKJC"]
)
def test_common_spellings_match_and_the_other_side_does_not(name):
    assert match_joints(["left_knee", "right_knee", "left_ankle"], [name, "other"]) == {"left_knee": name}


def test_a_joint_centre_comes_before_its_marker_and_an_unsided_hip_is_the_pelvis():
    assert match_joints(["pelvis", "left_knee", "left_hip"], ["LKNE", "Hip", "LKJC"]) == {
        "pelvis": "Hip",
        "left_knee": "LKJC",
    }


def test_given_pairs_win_and_none_leaves_a_joint_out():
    given = {"head_top": "Head", "neck": None}
    assert match_joints(["neck", "head", "head_top"], ["Neck", "Head"], given) == {"head_top": "Head"}
    with pytest.raises(InputError, match="the data has no joint 'Hed'; its joints are Neck, Head"):
        match_joints(["head"], ["Neck", "Head"], {"head": "Hed"})
    with pytest.raises(InputError, match="the model has no joint 'Head'"):
        match_joints(["head"], ["Neck", "Head"], {"Head": "head"})
