import numpy as np
import pytest
import torch
from support import STORED

from rstv_lightning.inference.device_networks import DeviceNetworks
from rstv_lightning.io.video import read_frames
from rstv_lightning.ready.stored import StoredNetwork, shipped
from rstv_lightning.tracking.pose_tracker import PoseTracker

CPU = torch.device("cpu")


def pattern(height, width):
    y, x = np.mgrid[:height, :width]
    return torch.tensor(np.stack([np.sin(x / 9 + c) * np.cos(y / 13 - c) / 2 + 0.5 for c in range(3)])).float()[None]


# What the code that trained the weights answers: the left wrist, its expected error, and the presence.
@pytest.mark.parametrize(
    ("name", "expected"),
    [("small", [0.0311, 0.0098, 0.0244, 0.3429, -5.7198]), ("large", [0.1978, -0.0482, -0.0249, 0.4347, -6.2991])],
)
@torch.no_grad()
def test_a_pose_network_answers_as_it_did_in_training(name, expected):
    network = shipped(name).module()
    points, errors, presence = network(pattern(network.crop_size, network.crop_size))
    assert [*points[0, 13].tolist(), float(errors[0, 13]), float(presence)] == pytest.approx(expected, abs=1e-3)


@torch.no_grad()
def test_the_detector_answers_as_it_did_in_training():
    cells = shipped("detector").module()(pattern(96, 128))
    assert cells[0, :, 5, 7].tolist() == pytest.approx([-4.6406, 0.0016, 0.0199, -0.3897], abs=1e-3)


@pytest.mark.parametrize(("name", "pixels"), [("small", 0.01), ("large", 1.0)])
@torch.inference_mode()
def test_the_graph_answers_as_a_batch_in_pytorch_does(name, pixels):
    """PyTorch is the route on a GPU. A pixel is 13 mm, and the large network's graph is in 8 bits."""
    batched = DeviceNetworks({name: shipped(name).answers}, CPU)
    frames = list(read_frames(STORED / "clip.mp4"))[:3]
    boxes = torch.tensor([[128.0, 141, 160], [125, 139, 150], [135, 140, 170]], dtype=torch.float64)
    found, expected = (
        PoseTracker(shipped(name), run).step(frames, boxes, [False, True, False]) for run in (None, batched)
    )
    assert (found.landmarks - expected.landmarks).norm(dim=-1).mean() < pixels
    assert (expected.presence > 3).all()
    # A look at the mirror image is turned back, with left staying left.
    assert (expected.landmarks[1, :, :2] - expected.landmarks[0, :, :2]).norm(dim=-1).mean() < 5


def test_preparing_a_graph_leaves_the_random_state_alone_and_needs_no_cache(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RSTV_CACHE_DIR", str(tmp_path / "file" / "cache"))
    state = torch.get_rng_state()
    network = StoredNetwork("detector", shipped("detector").weights)
    network.prepare()
    assert torch.equal(torch.get_rng_state(), state)
    [cells] = network.step(None, (255 * pattern(96, 128)).round().byte().permute(0, 2, 3, 1).contiguous())
    assert cells[0, :, 5, 7].tolist() == pytest.approx([-4.6406, 0.0016, 0.0199, -0.3897], abs=0.05)
