from pathlib import Path

import pytest
import torch

from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.reports.background import split_rows


def test_a_pause_is_not_counted_in_a_clips_seconds():
    times = torch.cat([torch.arange(11), 500 + torch.arange(21)]).double() / 10
    clip = Clip(Path("walk.mp4"), 0, times, torch.ones(32, 2, 3), Camera.assumed((64, 48), 1), "train")
    assert clip.seconds == pytest.approx(3)
    header, row = split_rows(Dataset(Skeleton({"a": None, "b": "a"}), [clip, clip]))
    assert row[header.index("Seconds")] == pytest.approx(6)
