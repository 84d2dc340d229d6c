import numpy as np
import pytest
import torch
from support import STORED, tracks_of

from rstv_lightning.io.video import read_frames
from rstv_lightning.motion.shift_cnn import ShiftEstimate
from rstv_lightning.motion.tracker import Patches


def steps_per_frame(model, box):
    calls = []
    tracks = tracks_of(model, box)
    step = tracks.tracker.step
    tracks.tracker.step = lambda name, *rest: calls[-1].append(name) or step(name, *rest)
    for frame in read_frames(STORED / "clip.mp4"):
        calls.append([])
        tracks.step({0: frame})
    return calls[1:]


def test_a_step_moves_each_box_by_its_own_answer(model):
    answers = torch.tensor([[0.1, -0.05, 0], [0, 0, 0.3], [2, 0, 0], [0, 0, 0]])
    model.tracker.estimate = lambda name, patches: ShiftEstimate(answers, torch.arange(4.0), torch.zeros(4, 15, 2))
    # The fine patch is 0.8 box sides, or 40 pixels. The last box lies 0.4 pixels to the right of its patch.
    boxes = torch.tensor([[199.5, 99.5, 50]] * 3 + [[199.9, 99.5, 50]], dtype=torch.float64)
    patches = model.tracker.cut("fine", [next(read_frames(STORED / "clip.mp4"))] * 4, boxes)
    found = model.tracker.step("fine", patches, boxes)
    expected = [[203.5, 97.5, 50], [199.5, 99.5, 50 * np.exp(0.3)], [219.5, 99.5, 50], [199.5, 99.5, 50]]
    np.testing.assert_allclose(found.boxes, expected, rtol=1e-6)  # the third goes no further than the patch's edge
    np.testing.assert_allclose(found.last_step[:2], [0.08 / 0.06, 0.3 / 0.15], rtol=1e-6)


def test_a_step_reads_no_value_from_its_device(model):
    boxes = torch.zeros(5, 3, dtype=torch.float64, device="meta")
    patches = Patches(torch.zeros(5, 40, 40, 3, dtype=torch.uint8, device="meta"), boxes, boxes)
    found = model.tracker.to("meta").step("coarse", patches, boxes)
    assert found.boxes.shape == (5, 3)
    assert all(field.is_meta for field in found)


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
