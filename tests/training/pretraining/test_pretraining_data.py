import math
import sys

import pytest
import torch
from support import DEVICES, REPOSITORY, pretrain_config
from tube_people import DOTS, tube_people

from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.ready.skeleton import OUTPUT_SKELETON
from rstv_lightning.training.pretraining.data.crops import photographed
from rstv_lightning.training.pretraining.data.cuttings import LENGTHS, Portraits, crop_box
from rstv_lightning.training.pretraining.data.mix import Mix
from rstv_lightning.training.pretraining.data.module import PretrainingData
from rstv_lightning.training.pretraining.data.photographs import Shelf, cached_cuttings
from rstv_lightning.training.pretraining.data.stock import Stock
from rstv_lightning.training.pretraining.detector_stage import focal_loss, targets
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.job import stage_for
from rstv_lightning.training.pretraining.networks import starting_networks

sys.path.insert(0, str(REPOSITORY / "benchmarks"))
from meta_device import META, trace_stage

CPU = torch.device("cpu")
WRIST = OUTPUT_SKELETON.names.index("left_wrist")
SMALL = ["assets=unused", "pool=2", "pretrained=false", "validation_pictures=16"]


@pytest.fixture(scope="module")
def cuttings(assets):
    return cached_cuttings([assets / "photos.pkl"], Cache(None))


def data_for(cuttings, network, *overrides, device=CPU, dtype=None):
    stock = Stock(tube_people(), cuttings, torch.device(device), dtype)
    data = PretrainingData(stock, network, pretrain_config(*SMALL, *overrides))
    data.setup()
    return data


def redness(pictures):
    return pictures[:, 0] - pictures[:, 1:].amax(1)


def test_the_batches_of_the_ready_models_are_the_default_on_a_gpu():
    config = pretrain_config("assets=unused").for_device(gpu=True)
    recipes = {name: (config.schedule(name), config.recipe(name)) for name in ("small", "large", "detector")}
    mixes = [Mix.of(schedule.batch_size, own.photographed, own.empty) for schedule, own in recipes.values()]
    assert mixes == [(448, 128, 32), (167, 128, 33), (56, 104, 0)]
    assert Mix.of(2, 0.21, 0.05) == (1, 1, 0)
    assert Mix.of(4, 0, 0.05) == (3, 0, 1)


def test_a_crop_is_sized_by_the_bones_that_are_seen_whole():
    side = 200
    marks = {"left_hip": [10.0, 100], "right_hip": [-10.0, 100]}
    marks |= {"left_knee": [10.0, 100 + 0.2 * side], "right_knee": [-10.0, 100 + 0.2 * side]}
    marks |= {"left_ankle": [10.0, 105 + 0.2 * side], "right_ankle": [-10.0, 900]}  # foreshortened, and mislabelled
    assert LENGTHS["left_hip", "left_knee"] == 0.2
    box = crop_box({name: torch.tensor(place) for name, place in marks.items()})
    assert box.tolist() == pytest.approx([0, 100, 0.94 * side])
    assert crop_box({"left_hip": torch.zeros(2)}).isnan().all()


def test_a_photographs_labels_follow_its_crop(cuttings):
    portraits = Shelf(cuttings, "train", Portraits, CPU).draw(12, Dice(CPU))
    shifts = torch.tensor([0.05, 0.05, 0.15]) * torch.randn(12, 3)
    pictures, points = photographed(portraits, shifts, torch.ones(12, 3, 192, 192), Dice(CPU))
    for red, labels in zip(redness(pictures) > 0.5, points, strict=True):
        assert (red.nonzero().float().mean(0).flip(0) + 0.5 - 192 * (labels[WRIST, :2] + 0.5)).norm() < 0.6
    known = [name for name, point in zip(OUTPUT_SKELETON.names, points[0], strict=True) if point[0].isfinite()]
    assert set(known) == {name.replace("_hip", "_labelled_hip") for name in DOTS}
    assert points[..., 2].isnan().all()
    assert 0 < (pictures == 1).all(1).flatten(1).any(1).sum() < 12  # some show the scenery beyond their edge


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_has_its_kinds_in_order_and_labels_that_survive_the_augmentation(cuttings, device):
    batch = data_for(cuttings, "small", "batch_size=40", "small.photographed=0.7", device=device).batch(0, 0)
    assert batch.mix == (10, 28, 2)
    assert batch.points.isfinite().sum((1, 2)).tolist() == [90] * 10 + [2 * len(DOTS)] * 28 + [0] * 2
    assert 0 <= batch.pictures.min() <= batch.pictures.max() <= 1
    wrists = batch.points[10:38, [WRIST, OUTPUT_SKELETON.opposite[WRIST]], None, :2]
    grid = 2 * wrists.to(batch.pictures.dtype)
    reds = torch.nn.functional.grid_sample(redness(batch.pictures[10:38])[:, None], grid, align_corners=False) > 0.15
    left, right = reds[:, 0, :, 0].sum(0).tolist()  # the red wrist is the right one in a mirror
    assert min(left, right) >= 6
    assert left + right >= 20  # the others are hidden, cut off or grey


def test_the_people_in_a_scene_are_where_its_labels_say(cuttings):
    data = data_for(cuttings, "detector", "batch_size=96", "detector.photographed=0.5")
    data.maker.people.pool.move_to(0)
    data.maker.people.pool.figures.looks[..., :3] = torch.tensor([0.0, 1, 0])
    data.maker.camera.filmed = lambda pictures, dice: pictures
    pictures, people, _ = data.batch(0, 0)
    green = pictures[:, 1] - pictures[:, [0, 2]].amax(1) > 0.1
    assert green.flatten(1).any(1).sum() > 8
    for own, red, labels in zip(green, redness(pictures) > 0.3, people, strict=True):
        for mask, listed in ((own, labels[1:]), (red, labels[:1])):
            places = mask.nonzero().flip(1)[:, None] + 0.5
            spare = 2 + 0.03 * listed[:, 6:]
            assert ((places > listed[:, :2] - spare) & (places < listed[:, 2:4] + spare)).all(-1).any(1).all()


def test_the_detectors_targets_and_loss_are_as_computed_by_hand():
    nobody = [math.nan] * 7
    barely_in_view = [-100, 0, 5, 60, -50, 30, 100]
    heat, boxes, weights = targets(torch.tensor([[[10.0, 4, 30, 64, 22, 40, 50], nobody, barely_in_view]]), 8)
    assert (heat[0] == 1).nonzero().tolist() == [[4, 2]]
    assert float(heat[0, 5, 2]) == pytest.approx(math.exp(-((8 / 7.8) ** 2) / 2))
    assert boxes[0, :, 4, 2].tolist() == pytest.approx([(22 - 20) / 50, (40 - 36) / 50, math.log(0.5)])
    assert (float(weights[0, 4, 2]), float(weights[0, 0, 7])) == (1, 0)
    even, wanted = torch.zeros(1, 1, 2), torch.tensor([[[1.0, 0]]])
    for complete, alarms in ((True, 1), (False, 0.15)):
        assert float(focal_loss(even, wanted, torch.tensor([complete]))) == pytest.approx(
            (1 + alarms) * math.log(2) / 4
        )


def test_a_batch_depends_only_on_its_seed_and_step_and_validation_on_neither(cuttings):
    one, same, other = (data_for(cuttings, "small", f"seed={seed}", "batch_size=4") for seed in (0, 0, 1))
    earlier = one.batch(0, 0)
    assert torch.equal(one.batch(9, 0).pictures, same.batch(9, 0).pictures)
    assert not torch.equal(earlier.pictures, one.batch(1, 0).pictures)
    assert not torch.equal(earlier.pictures, other.batch(0, 0).pictures)
    assert torch.equal(one.validation[0].pictures, other.validation[0].pictures)


@pytest.mark.parametrize("network", ["small", "detector"])
def test_half_precision_as_on_a_gpu_draws_the_same_pictures(cuttings, network):
    full, half = (data_for(cuttings, network, dtype=dtype).batch(0, 0) for dtype in (torch.float32, torch.float16))
    assert half.pictures.dtype == torch.float16
    torch.testing.assert_close(half[1], full[1], equal_nan=True)
    assert (half.pictures - full.pictures).abs().mean() < 0.015  # the grain is drawn differently


def test_without_photographs_all_is_rendered_on_generated_backgrounds():
    batch = data_for(cached_cuttings([], Cache(None)), "small").batch(0, 0)
    assert batch.mix == (15, 0, 1)
    assert batch.pictures.std((2, 3)).mean() > 0.05


@pytest.mark.parametrize("name", ["large", "small", "detector"])
@pytest.mark.parametrize("room", [math.inf, 0])
def test_no_step_waits_for_the_device_or_opens_a_file(cuttings, monkeypatch, name, room):
    """Five steps include dressing someone new."""
    monkeypatch.setattr("rstv_lightning.runtime.transfer.HOST_BYTES", room)
    config = pretrain_config(*SMALL, "init=ready")
    data = PretrainingData(Stock(tube_people(), cuttings, META, torch.float16), name, config)
    trace = trace_stage(stage_for(name, starting_networks(config), config), data, 5, 1, gradient_clip_val=3)
    assert (trace.waits, trace.faults, trace.files) == ([], [], 0)
    assert trace.launches > 5000


def test_what_is_compiled_is_one_graph_each_with_the_same_result(cuttings, monkeypatch):
    config = pretrain_config(*SMALL, "batch_size=4", "init=ready")
    compile_ = torch.compile
    monkeypatch.setattr(torch, "compile", lambda work, **options: compile_(work, backend="eager", fullgraph=True))
    stock = Stock(tube_people(), cuttings, CPU)
    for name in ("small", "detector"):
        plain, compiled = (PretrainingData(stock, name, config, compiled=choice) for choice in (False, True))
        plain.setup()
        compiled.setup()
        batch = plain.batch(0, 0)
        torch.testing.assert_close(compiled.batch(0, 0).pictures, batch.pictures)
        stage = stage_for(name, starting_networks(config), config)
        torch.testing.assert_close(torch.compile(stage.measure)(batch)["loss"], stage.measure(batch)["loss"])
