"""Planned boxes, with a tracker that knows the true path but only sees what is near its box."""

import numpy as np
import pytest
import torch

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Detections
from rstv_lightning.tracking.foresight import TOLERANCE, Foresight
from rstv_lightning.tracking.pursuit import Pursuit
from rstv_lightning.tracking.turns import turns_at

SIDE = 40.0
TURNS = list(turns_at([Frame.of(np.zeros((400, 400, 3), np.uint8), row / 50) for row in range(100)], np.inf))


class Oracle:
    def __init__(self, *paths):
        self.paths = paths
        self.batches = []

    def scout(self, frames, boxes):
        self.batches.append(len(boxes))
        bodies = torch.tensor([[(*path(frame.time), SIDE) for path in self.paths] for frame in frames]).double()
        distances, nearest = (bodies - boxes[:, None]).norm(dim=-1).min(1)
        presence = torch.where(distances < 0.4 * SIDE, 5.0, -5.0)
        return Detections(bodies[range(len(boxes)), nearest], presence, distances, boxes, boxes, boxes)

    def follow_plan(self, frames, last, expected, mirrored):
        return self.scout(frames, expected)


def follow(oracle, paths):
    """Every answer must be on its own body, from a box near to where it was expected."""
    foresight = Foresight(oracle)
    foresight.show([TURNS[1:]])
    pursuits = {Pursuit((*path(0), SIDE), 0): path for path in paths}
    for frame, *_ in TURNS[1:]:
        for pursuit, found in foresight.follow(dict.fromkeys(pursuits, frame)).items():
            assert found.boxes[0, :2].tolist() == pytest.approx(pursuits[pursuit](frame.time))
            assert found.presence > 0
            assert (found.given[0] - torch.tensor(pursuit.expected_box(frame.time))).norm() < TOLERANCE[0] * SIDE
            pursuit.move_to(tuple(found.boxes[0].tolist()), frame.time, found)


def test_steady_walkers_share_a_few_batches():
    paths = [lambda time, row=row: (50 + 25 * time, 50 + 80 * row) for row in range(4)]
    follow(oracle := Oracle(*paths), paths)
    assert len(oracle.batches) <= 10
    assert sum(oracle.batches) < 1.5 * 4 * 100


@pytest.mark.parametrize("seed", range(10))
def test_a_body_that_darts_about_is_kept_from_a_neighbour(seed):
    steps = np.random.default_rng(seed).uniform(-10, 10, (2, 12)).cumsum(1)

    def darting(time):
        return [200 + np.interp(time, np.linspace(0, 2, 12), axis) for axis in steps]

    def neighbour(time):
        across, down = darting(time)
        return across + 0.5 * SIDE, down

    follow(oracle := Oracle(darting, neighbour), [darting])
    assert len(oracle.batches) < 70
