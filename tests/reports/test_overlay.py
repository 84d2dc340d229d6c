import numpy as np
import pytest
from support import STORED

from rstv_lightning.export.world import World
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.io.frames import Frame
from rstv_lightning.io.video import read_frames
from rstv_lightning.reports.overlay import write_overlay


def test_each_pose_is_drawn_on_the_frame_of_its_time_and_a_long_pause_is_shortened(model, tmp_path):
    poses = model.predict(STORED / "clip.mp4", detector="scan", end=0.2).at(np.array([0, 1, 5, 6, 8]))
    poses.time[-1] = 36000
    frames = [Frame.of(np.full((256, 320, 3), 20 * n, np.uint8), n / 50) for n in range(10) if n != 6]
    frames.append(Frame.of(np.full((256, 320, 3), 240, np.uint8), 36000))
    world = World(Camera.assumed((320, 256), 1.0), "-y", False)
    write_overlay(tmp_path / "a.mp4", frames, [poses], model.skeleton, world)
    drawn = list(read_frames(tmp_path / "a.mp4"))
    assert [50 * frame.time for frame in drawn] == pytest.approx([0, 1, 5, 3006])
    assert [frame.image[2, 2, 1] for frame in drawn] == pytest.approx([0, 20, 100, 240], abs=4)
