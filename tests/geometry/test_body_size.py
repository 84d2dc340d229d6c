from dataclasses import replace

import numpy as np
import pytest
import torch

from rstv_lightning.datasets.synthetic.rendering import ring_camera
from rstv_lightning.geometry.body_size import FloorSize, Stance, levels, measure_stance
from rstv_lightning.geometry.camera import Camera

UP = [0.0, 0, 1]
CAMERA = ring_camera(0.1, np.random.default_rng(0))
STANCE = Stance(1700, 80)


def jumper(frames=60):
    """An ankle, a pelvis and a crown in the world, which leave the floor for a third of the time."""
    world = torch.tensor([[0.0, 0, 80], [0, 0, 950], [50, 0, 1700]]).repeat(frames, 1, 1)
    world[20:40, :, 2] += 300
    world[:, :, 0] += torch.linspace(-800, 800, frames)[:, None]
    return world


def test_stance_is_measured_from_the_labels():
    world = jumper()
    heights = levels(CAMERA.from_world(world), CAMERA, UP).float()
    torch.testing.assert_close(heights, world[..., 2])
    assert measure_stance(heights, torch.ones(60)) == pytest.approx((1700, 80), abs=0.01)
    assert measure_stance(heights - 900, torch.ones(60)) == (pytest.approx(1620), None)


@pytest.mark.parametrize(
    ("size", "usual", "expected"), [(0.85, 1, 0.85), (1.12, 1, 1.12), (0.7, 0.75, 0.7), (0.7, 1, 1)]
)
def test_the_floor_gives_the_true_size_through_a_jump_if_that_is_likely(size, usual, expected):
    seen = CAMERA.from_world(jumper()).float() / size
    floor = FloorSize(CAMERA, UP, STANCE)
    floor.usual = usual
    np.testing.assert_allclose(floor(seen), expected, atol=1e-4)


def test_no_usable_floor_leaves_the_size_alone():
    seen = CAMERA.from_world(jumper()).float() / 1.1
    in_metres = replace(CAMERA, translation=CAMERA.translation * 1000)
    for camera, stance in ((Camera.assumed((9, 9), 1), STANCE), (in_metres, STANCE), (CAMERA, Stance(1700, None))):
        assert FloorSize(camera, UP, stance)(seen).tolist() == [1] * 60
