import numpy as np
import pytest
import torch
from support import STORED

from rstv_lightning.io.video import read_frames


def steps_per_frame(model, box):
    calls, locate = [], model.follow(box)
    step = locate.tracker.step
    locate.tracker.step = lambda name, *rest: calls[-1].append(name) or step(name, *rest)
    with torch.inference_mode():
        for frame in read_frames(STORED / "clip.mp4"):
            calls.append([])
            locate(frame)
    return calls[1:]


def test_algorithm_1_takes_two_coarse_steps_then_two_fine(model, box):
    model.tracker.skip_coarse = False
    assert all(steps[:4] == ["coarse", "coarse", "fine", "fine"] for steps in steps_per_frame(model, box))


def test_a_locked_tracker_mostly_takes_one_step(model, box):
    assert np.mean([steps == ["fine"] for steps in steps_per_frame(model, box)]) > 0.8


@pytest.mark.parametrize(("right", "down", "size"), [(0.12, 0.1, 1), (-0.12, -0.1, 1), (0, 0, 1.3), (0, 0, 0.75)])
def test_rough_boxes_lead_to_the_same_track(model, box, right, down, size):
    left, top, width, height = box
    centre = np.array([left + width / 2 + right * height, top + height / 2 + down * height])
    rough = [*(centre - size * np.array([width, height]) / 2), size * width, size * height]
    tracks = [model.predict(STORED / "clip.mp4", start).boxes for start in (box, rough)]
    assert np.abs(tracks[0] - tracks[1])[5:].max() < 0.02 * tracks[0][0, 2]
