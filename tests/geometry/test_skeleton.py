import pytest
import torch

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.skeleton import Skeleton


def test_any_tree_in_any_order():
    skeleton = Skeleton({"left": "body", "body": None, "right": "body"}, [("left", "right")])
    pose = torch.tensor([[4.0, 5, 1], [1, 1, 1], [1, 1, 3]])
    assert skeleton.bone_lengths(pose).tolist() == [5, 2]
    assert skeleton.mirrored(skeleton.relative(pose)).tolist() == [[0, 0, 2], [0, 0, 0], [-3, 4, 0]]


@pytest.mark.parametrize(
    ("joints", "mirror", "message"),
    [
        ({"a": None, "b": None}, [], "exactly one"),
        ({"a": None, "b": "c"}, [], "'c', is not one of the joints"),
        ({"a": None, "b": "c", "c": "b"}, [], "loop"),
        ({"a": None, "b": "a"}, [("b", "x")], "'x' must be one of the joints"),
        ({"a": None, "l": "a", "r": "a", "hand": "l"}, [("l", "r")], "'hand' needs a partner"),
    ],
)
def test_faults_are_named(joints, mirror, message):
    with pytest.raises(InputError, match=message):
        Skeleton(joints, mirror)
