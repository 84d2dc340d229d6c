import numpy as np
import pytest
import torch

from rstv_lightning.geometry.boxes import shifted
from rstv_lightning.geometry.timeline import ticks
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import Regions, cut_region, sample_crops
from rstv_lightning.motion.rectify import Resampler

# Red is each pixel's x and green its y, so a crop tells where it was read.
RAMP = np.stack([*np.meshgrid(np.arange(240), np.arange(200)), np.zeros((200, 240))], -1).astype(np.uint8)


def expected_crop(box, size):
    steps = ((np.arange(size) + 0.5) / size - 0.5) * box[2]
    return np.stack(np.meshgrid((box[0] + steps).clip(0, 239), (box[1] + steps).clip(0, 199)))


@pytest.mark.parametrize("seed", range(25))
def test_crops_are_read_where_the_box_is_even_past_the_edge(seed):
    rng = np.random.default_rng(seed)
    box = torch.tensor([rng.uniform(-20, 260), rng.uniform(-20, 220), rng.uniform(15, 150)]).float()
    shift = torch.tensor(rng.uniform(-0.08, 0.08, (1, 3))).float()
    crop = sample_crops(Regions.stack([cut_region(Frame.of(RAMP), box.tolist(), 1.5, 96)]), 32, shift)[0, :2] * 255
    error = crop.numpy() - expected_crop(shifted(box, shift[0]).tolist(), 32)
    assert np.abs(error).max() < 1.6


def test_crops_have_no_half_pixel_bias():
    box = (120.3, 99.6, 77.7)
    crop = sample_crops(Regions.stack([cut_region(Frame.of(RAMP), box, 1.3, 57)]), 32)[0, :2] * 255
    np.testing.assert_allclose(crop.mean((1, 2)), box[:2], atol=0.1)


def test_fine_stripes_do_not_alias():
    stripes = np.zeros((400, 400, 3), np.uint8)
    stripes[:, ::2] = 255
    assert (
        sample_crops(Regions.stack([cut_region(Frame.of(stripes), (200, 200, 251), 1.2, 48)]), 32) - 0.5
    ).abs().max() < 0.03


@pytest.mark.parametrize("rate", [10, 29.97, 50, 120])
@pytest.mark.parametrize("count", [1, 2, 23])
def test_other_frame_rates_are_blended_by_time(rate, count):
    times = torch.arange(count).double() / rate + 3
    regions = [Regions(torch.full((2, 2, 3), 10 * i).byte(), torch.full((4,), t)) for i, t in enumerate(times.tolist())]
    resampler = Resampler(50)
    blends = [blend for pair in zip(times.tolist(), regions, strict=True) for blend in resampler.add(*pair)]
    result = Regions.stack(blends + resampler.finish())
    expected = ticks(times, 50).clamp(max=times[-1])
    np.testing.assert_allclose(result.placement[:, 0], expected, atol=0.051 / rate)
    np.testing.assert_allclose(result.pixels[:, 0, 0, 0], 10 * (expected - 3) * rate, atol=1.01)
