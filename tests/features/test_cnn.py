import json

import pytest
import safetensors.torch
import timm
import torch

from rstv_lightning.config import architecture_of
from rstv_lightning.datasets.synthetic.animation import SKELETON
from rstv_lightning.errors import InputError
from rstv_lightning.features.backbones import TimmBackbone
from rstv_lightning.features.cnn import Encoder
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.regressors.temporal import TemporalNetwork


@pytest.mark.parametrize("backbone", ["small", "resnet18", "mobilenetv3_small_100", "mobilenetv3_large_100"])
def test_every_backbone_gives_grids_at_an_eighth_and_a_sixteenth_with_no_idle_weights(backbone):
    encoder = Encoder(SKELETON, backbone, 64, 8, True)
    crops = torch.rand(2, 3, 64, 64)
    grids = encoder.backbone(crops)
    assert [grid.shape[1:] for grid in grids] == [
        (c, n, n) for c, n in zip(encoder.backbone.channels, (8, 4), strict=True)
    ]
    encoder(crops).points.sum().backward()
    assert all(weight.grad is not None for weight in encoder.parameters())


def test_soft_argmax_reads_the_cell_that_is_hot():
    encoder = Encoder(Skeleton({"a": None, "b": "a"}), "small", 32, 8, True).eval()
    votes = torch.zeros(1, 10, 4, 4)
    votes[0, 0, 1, 2] = votes[0, 5, 3, 0] = 50  # a is in row 1, column 2; b in row 3, column 0
    votes[0, 6:10, 3, 0] = torch.tensor([0.5, 0, 2, -1])
    encoder.output.forward = lambda grid: votes
    expected = torch.tensor([[0, 0, 0, 0], [-0.5 + 0.05, 0.5, 0.2, -1]])
    torch.testing.assert_close(encoder.per_frame(torch.rand(1, 1, 3, 32, 32))[0, 0], expected)


def test_left_stays_left_when_both_ways_are_averaged():
    encoder = Encoder(SKELETON, "small", 32, 8, True).eval()
    run = torch.rand(1, 3, 3, 32, 32)
    torch.nn.init.normal_(encoder.output.weight)
    plain = encoder.per_frame(run)[0]
    flipped = encoder.per_frame(run.flip(-1))[0]
    left = SKELETON.names.index("left_wrist")
    right = SKELETON.names.index("right_wrist")
    torch.testing.assert_close(flipped[:, left], plain[:, right] * torch.tensor([-1, 1, 1, 1]))


def test_pretrained_weights_come_from_a_folder(tmp_path):
    source = timm.create_model("resnet18")
    safetensors.torch.save_file(source.state_dict(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": {}}))
    backbone = TimmBackbone(str(tmp_path), pretrained=True)
    assert torch.equal(backbone.model.layer3[1].conv2.weight, source.layer3[1].conv2.weight)
    early = {id(layer) for layer in backbone.early_layers()}
    assert id(backbone.model.layer1[1].bn2) in early
    assert id(backbone.model.layer2[0].conv1) not in early
    assert architecture_of(str(tmp_path)) == architecture_of("timm/resnet18.a1_in1k") == "resnet18"


def test_an_unknown_backbone_is_named():
    with pytest.raises(InputError, match=r"features\.backbone 'resnet19'"):
        TimmBackbone("resnet19")


@pytest.mark.parametrize("window", [1, 5, 24])
def test_the_temporal_network_starts_as_a_filter_without_lag_that_ignores_doubtful_frames(window):
    network = TemporalNetwork(window, 2, 1000.0, [4])
    centre = (window - 1) // 2
    windows = torch.zeros(1, window, 2, 4)
    windows[0, :, 1, 0] = 0.01 * torch.arange(window)  # 10 mm a frame
    steady = network(windows)[0, 1].detach()
    assert float(steady[0]) == pytest.approx(10 * centre, abs=0.2)
    if window > 1:
        windows[0, centre, 1] = torch.tensor([0.4, 0.4, 0.4, 8])
        assert (network(windows)[0, 1, :3] - steady[:3]).abs().max() < 0.2
    windows[..., 3] += 1
    assert network(windows)[0, 1, 3] > 1.5 * steady[3]
