import re

import numpy as np
import pytest
import torch
from support import STORED, rstv

from rstv_lightning import InputError
from rstv_lightning.datasets.clicks import calibrate, read_clicks
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.datasets.synthetic.animation import SKELETON, animate, random_body
from rstv_lightning.datasets.synthetic.rendering import ring_camera
from rstv_lightning.io.calibration import read_camera
from rstv_lightning.io.poses import Recording

VIDEO = VideoFacts((320, 256), torch.arange(50).double() / 50, None, None)
OFFSET = 0.734


def scene(seed, path, noise=0.7):
    """Mocap at 100 a second, a camera, and 40 clicks of which one is stray."""
    rng = np.random.default_rng(seed)
    times = torch.arange(300).double() / 100
    points = animate("walk", random_body(rng), times, rng)
    world = torch.stack([points[name] for name in SKELETON.names], 1)
    camera = ring_camera(rng.random(), rng)
    truth = camera.project(camera.from_world(world[73:173:2].lerp(world[74:174:2], 0.4)))
    lines = ["My clicks", "Frame;Joint;U;V"]
    for number, (frame, joint) in enumerate(rng.integers([50, 15], size=(40, 2))):
        u, v = truth[frame, joint].numpy() + noise * rng.normal(size=2) - 30 * (number == 7)
        lines.append(f"{frame};{SKELETON.names[joint].upper()};{u:.2f};{v:.2f}".replace(".", ","))
    path.write_text("\n".join(lines))
    return Recording(SKELETON.names, world, times), world[73:173:2].lerp(world[74:174:2], 0.4), truth


@pytest.mark.parametrize("seed", range(4))
def test_the_camera_and_offset_are_recovered(tmp_path, seed):
    recording, world, truth = scene(seed, tmp_path / "points.csv")
    camera, offset, residuals, _ = calibrate(read_clicks(tmp_path / "points.csv", recording, VIDEO), recording, VIDEO)
    assert offset == pytest.approx(OFFSET, abs=0.02)
    assert (camera.project(camera.from_world(world)) - truth).norm(dim=-1).mean() < 1
    assert residuals.argmax() == 7


@pytest.mark.parametrize("seed", [2, 15, 18])
def test_clicks_that_are_eight_pixels_off_in_a_large_picture_still_find_the_offset(tmp_path, seed):
    recording, world, truth = scene(seed, tmp_path / "points.csv", noise=1.4)
    clicks = read_clicks(tmp_path / "points.csv", recording, VIDEO)
    large = VideoFacts((1920, 1536), VIDEO.times, None, None)
    camera, offset, _, _ = calibrate(clicks._replace(pixels=6 * clicks.pixels + 2.5), recording, large)
    assert offset == pytest.approx(OFFSET, abs=0.05)
    assert (camera.project(camera.from_world(world)) - (6 * truth + 2.5)).norm(dim=-1).mean() < 8


def test_the_command_writes_a_calibration_and_names_the_stray_click(tmp_path):
    recording, world, truth = scene(0, tmp_path / "points.csv")
    np.savez(tmp_path / "poses.npz", joints=recording.points, joint_names=recording.names, fps=100, units="mm")
    printed = rstv("calibrate", STORED / "clip.mp4", "poses.npz", "points.csv", "--units", "m", cwd=tmp_path).stdout
    assert float(re.search(r"Offset: (\S+) s", printed)[1]) == pytest.approx(OFFSET, abs=0.02)
    assert "line 10, is 4" in printed
    camera = read_camera(tmp_path / "calibration.toml", "clip", "m")
    assert (camera.project(camera.from_world(world)) - truth).norm(dim=-1).mean() < 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3;nose;5;5", "line 43: the joint 'nose'"),
        ("50;head;5;5", "frames 0 to 49"),
        ("3;head;900;5", "not in the 320x256"),
    ],
)
def test_bad_clicks_are_named(tmp_path, row, message):
    recording = scene(0, path := tmp_path / "points.csv")[0]
    path.write_text(f"{path.read_text()}\n{row}")
    with pytest.raises(InputError, match=message):
        read_clicks(path, recording, VIDEO)
