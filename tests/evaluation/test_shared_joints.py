import pytest
import torch

from rstv_lightning import InputError
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.evaluation.shared_joints import on_skeleton
from rstv_lightning.geometry.skeleton import Skeleton

THEIRS = Skeleton({"Thorax": None, "RHip": "Thorax", "LHip": "Thorax"})
DATASET = Dataset(
    THEIRS, [Clip(None, 0, torch.zeros(1), torch.tensor([[[0.0, 9, 0], [2, 0, 0], [4, 2, 0]]]), None, "test")]
)


def test_a_missing_pelvis_is_between_the_hips_and_other_missing_joints_are_unlabelled():
    shared = on_skeleton(DATASET, Skeleton({"pelvis": None, "left_hip": "pelvis", "left_knee": "left_hip"}))
    expected = torch.tensor([[[3, 1, 0], [4, 2, 0], [torch.nan] * 3]])
    torch.testing.assert_close(shared.clips[0].joints, expected, equal_nan=True)
    assert shared.own_names == {"pelvis": "LHip and RHip", "left_hip": "LHip"}


@pytest.mark.parametrize(
    ("joints", "message"),
    [({"hub": None, "tip": "hub"}, "are not among the data's"), ({"hub": None, "l_hip": "hub"}, "root 'hub'")],
)
def test_too_little_in_common_is_named(joints, message):
    with pytest.raises(InputError, match=message):
        on_skeleton(DATASET, Skeleton(joints))
