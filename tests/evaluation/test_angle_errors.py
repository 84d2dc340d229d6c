import numpy as np
import pytest
import torch
from bodies import jointed

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.evaluation.angle_errors import angle_errors
from rstv_lightning.geometry.camera import Camera


def test_errors_are_pooled_over_both_sides_and_ignore_what_has_no_label():
    true = jointed(4, knee_flexion=60, pelvis_rotation=178)
    found = jointed(4, left_knee_flexion=[70, 50, 70, 0], right_knee_flexion=60, pelvis_rotation=-178)
    true["left_ankle"][3] = true["spine"][:] = np.nan
    found["spine"] += 500
    poses = [torch.from_numpy(np.stack(list(own.values()), axis=1)) for own in (found, true)]
    clip = Clip("a.mp4", 0, torch.arange(4.0), poses[1], Camera.assumed((64, 64), 1), "test")
    errors = angle_errors([clip], [poses], list(true), "y")
    assert errors["knee_flexion"] == pytest.approx(30 / 7)
    assert errors["pelvis_rotation"] == pytest.approx(4)
    assert errors["hip_flexion"] == pytest.approx(0, abs=1e-6)
