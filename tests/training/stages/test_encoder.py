from dataclasses import replace

import pytest
import torch
from support import TINY, TINY_CNN, context_for, train_config

from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.errors import InputError
from rstv_lightning.features.backbones import TimmBackbone
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.motion.crops import Regions
from rstv_lightning.training.data.crops import CropDataModule
from rstv_lightning.training.data.rectified_clips import RectifiedClip
from rstv_lightning.training.losses import error_likelihood
from rstv_lightning.training.new_model import new_model
from rstv_lightning.training.stages.encoder import EncoderModule, fit_encoder
from rstv_lightning.training.trainers import fast_precision


@pytest.fixture
def dataset(recordings):
    return read_dataset(recordings, {"subject": ["S1"], "action": ["star_jump"]})


def build(dataset, overrides, earlier=None):
    config = train_config(*overrides)
    boxes = LabelBoxes.fit(dataset.skeleton, dataset.clips)
    return config, boxes, new_model(config, dataset, boxes, earlier)


def test_targets_lie_on_the_joint_in_augmented_crops_and_left_stays_left(dataset, tmp_path):
    plain = ["features.recolour=0", "features.crop_size=96", "features.shift=0.04", "features.roll=0.3"]
    config, boxes, model = build(dataset, TINY_CNN + plain)
    clip = RectifiedClip.of(dataset.clips[0], boxes, model, Cache(tmp_path))
    data = CropDataModule(lambda: {"train": [clip]}, model, config.features, 0)
    data.setup()
    batch = data.draw("train", torch.Generator().manual_seed(1))
    assert 0 < batch.flip.sum() < len(batch.flip)

    # Replace each picture by a spot on the left knee.
    left = model.skeleton.names.index("left_knee")
    right = model.skeleton.names.index("right_knee")
    place = batch.regions.placement
    size = batch.regions.pixels.shape[1]
    spot = place[:, :2] + place[:, 2:] * batch.poses[:, left, :2] / model.spec.crop_span
    near = (-((((torch.arange(size) + 0.5) * 2 / size - 1) - spot[..., None]) ** 2) / 0.002).exp()
    pixels = (255 * near[:, 1, :, None] * near[:, 0, None, :]).byte()[..., None].expand(-1, -1, -1, 3)
    crops, points = data.prepare(batch._replace(regions=Regions(pixels, place)), training=False)
    steps = (torch.arange(96) + 0.5) / 96 - 0.5
    mass = crops[:, 0] / crops[:, 0].sum((1, 2), keepdim=True)
    seen = torch.stack([mass.sum(1) @ steps, mass.sum(2) @ steps], dim=1)
    torch.testing.assert_close(
        points[:, right, :2].where(batch.flip[:, None], points[:, left, :2]), seen, atol=3e-3, rtol=0
    )

    moved = data.transfer_batch_to_device(batch, torch.device("meta"), 0)
    module = EncoderModule(model.features, config.features.schedule, False, model.spec.crop_span).to("meta")
    assert module.measure(data.prepare(moved, training=True))["loss"].is_meta


def test_missing_joints_leave_the_encoders_gradients_finite(dataset, tmp_path):
    dataset.clips[0].joints[5:, 3] = torch.nan
    config, boxes, model = build(dataset, TINY_CNN)
    clip = RectifiedClip.of(dataset.clips[0], boxes, model, Cache(tmp_path))
    data = CropDataModule(lambda: {"train": [clip]}, model, config.features, 0)
    data.setup()
    module = EncoderModule(model.features, config.features.schedule, False, model.spec.crop_span)
    module.measure(data.prepare(next(iter(data.train_dataloader())), training=True))["loss"].backward()
    assert all(weight.grad.isfinite().all() for weight in module.parameters())


def test_the_expected_error_is_trained_towards_the_mean_error():
    truth = torch.tensor([[1.0, 0], [0, 3], [torch.nan, 0]])
    guesses = torch.linspace(0.5, 4, 351)
    losses = torch.stack([error_likelihood(guess.log().expand(3), torch.zeros(3, 2), truth) for guess in guesses])
    assert float(guesses[losses.argmin()]) == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(("ability", "precision"), [("avx2", "32-true"), ("avx512_bf16", "bf16-mixed")])
def test_bfloat16_only_where_the_hardware_has_it(monkeypatch, ability, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {ability: True})
    assert fast_precision(torch.device("cpu"), on_cpu=True) == precision


@pytest.mark.parametrize(("backbone", "precision"), [("small", "bf16-mixed"), ("mobilenetv3_small_050", "32-true")])
def test_a_cpu_trains_no_depthwise_backbone_in_bfloat16(monkeypatch, dataset, tmp_path, backbone, precision):
    context = context_for(dataset, tmp_path, *TINY_CNN, f"features.backbone={backbone}", "features.pretrained=false")
    used = []
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    monkeypatch.setattr("rstv_lightning.training.context.fit", lambda _, __, trainer, *___: used.append(trainer))
    fit_encoder(context, context.model.features, context.config.features)
    assert [trainer["precision"] for trainer in used] == [precision]


@pytest.mark.parametrize(("overrides", "head", "rows"), [(TINY, "regressor", 3), (TINY_CNN, "features", 5)])
def test_init_carries_weights_to_another_skeleton_by_joint_name(dataset, overrides, head, rows):
    earlier = build(dataset, overrides)[2]
    for weight in earlier.parameters():
        torch.nn.init.normal_(weight)
    joints = [dataset.skeleton.names.index(name) for name in ("head", "pelvis", "left_knee")]
    clips = [replace(clip, joints=clip.joints[:, joints]) for clip in dataset.clips]
    other = replace(dataset, skeleton=Skeleton({"Head": "root", "root": None, "paw": "root"}), clips=clips)
    old = earlier.state_dict()
    new = build(other, overrides, earlier)[2].state_dict()
    for name in old:
        if name.startswith(("tracker", "features")) and "output" not in name:
            assert torch.equal(new[name], old[name])
    source = joints[0]
    name = "tracker.networks.fine.output.weight"
    assert torch.equal(new[name][:6], old[name][[0, 1, 2, 3, 4 + 2 * source, 5 + 2 * source]])
    assert torch.equal(new[f"{head}.output.weight"][:rows], old[f"{head}.output.weight"][rows * source :][:rows])

    with pytest.raises(InputError, match=r"init: that model has motion\.width=4, not 6"):
        build(other, [*overrides, "motion.width=6"], earlier)


def test_fixed_early_layers_answer_as_before_and_keep_their_names():
    backbone = TimmBackbone("mobilenetv3_small_100").eval()
    crops = torch.rand(6, 3, 64, 64)
    names = list(backbone.state_dict())
    expected = backbone(crops)
    with backbone.tuning():
        torch.testing.assert_close(backbone(crops), expected, atol=1e-4, rtol=1e-3)
    assert list(backbone.state_dict()) == names
