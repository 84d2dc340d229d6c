from dataclasses import replace

import numpy as np
import pytest
import torch
from support import TINY, context_for, encode, train_config

from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.tracking.observation import at_given_boxes
from rstv_lightning.training.data.fresh import FreshVolumes
from rstv_lightning.training.data.rectified_clips import RectifiedClip
from rstv_lightning.training.data.volumes import VolumeDataModule
from rstv_lightning.training.new_model import new_model

PLAIN = [f"volumes.{key}=0" for key in ("shift", "scale", "roll", "recolour", "gain", "erase")]


@pytest.fixture
def setting(recordings, tmp_path):
    def build(*overrides):
        config = train_config(*TINY, *PLAIN, *overrides)
        cache = Cache(tmp_path)
        dataset = read_dataset(recordings, {"subject": ["S1"], "action": ["walk"]})
        boxes = LabelBoxes.fit(dataset.skeleton, dataset.clips)
        model = new_model(config, dataset, boxes).eval()
        clip = RectifiedClip.of(dataset.clips[0], boxes, model, cache)
        data = VolumeDataModule(
            lambda: {"train": [clip], "val": [clip]}, model, config.volumes, config.regressor.schedule, cache, 0
        )
        data.setup()
        return model, clip, data

    return build


def lone_volumes(clip, window=8):
    """Each frame's own volume, with its halo, from the definition."""
    crops = sample_crops(Regions(**clip.regions.read_all()), 32)
    lags = torch.arange(-((window - 1) // 2) - 1, window // 2 + 2)
    return torch.stack([crops[(i + lags).clamp(0, len(clip) - 1)] for i in range(len(clip))])


@pytest.mark.parametrize("mode", ["cached", "on_the_fly"])
def test_both_modes_pair_each_volume_with_its_pose_and_left_stays_left(setting, mode):
    model, clip, data = setting(f"volumes.mode={mode}")
    volumes = lone_volumes(clip)
    descriptors = model.features(torch.cat([volumes, volumes.flip(-1)]))
    poses = torch.cat([clip.poses(), model.skeleton.mirrored(clip.poses())])
    met = set()
    for _, raw in zip(range(80), data.train_dataloader(), strict=False):
        batch = data.prepare(raw, training=True)
        which = torch.cdist(batch.poses.flatten(1), poses.flatten(1)).argmin(1)
        torch.testing.assert_close(batch.poses, poses[which])
        assert (batch.descriptors - descriptors[which]).abs().mean(1).max() < 2e-3
        met |= set(which.tolist())
    assert {0, 29, 30, 59} <= met  # both ends, plain and mirrored


@pytest.mark.parametrize(("sequence", "pool_bytes"), [(64, 2**29), (16, 2**29), (16, 10**5)])
def test_fresh_volumes_hold_each_labelled_window_once_in_a_pass(setting, monkeypatch, sequence, pool_bytes):
    monkeypatch.setattr("rstv_lightning.training.data.fresh.SEQUENCE", sequence)
    monkeypatch.setattr("rstv_lightning.training.data.fresh.POOL_BYTES", pool_bytes)
    model, clip, _ = setting("volumes.mode=on_the_fly")
    rows = torch.arange(0, 30, 3)
    source = FreshVolumes([replace(clip, labelled=rows)], model, None, torch.device("cpu"))
    steps = 5 if pool_bytes > 10**5 else 40
    cells, poses = map(torch.cat, zip(*source.batches(steps, 2, torch.Generator().manual_seed(0)), strict=True))
    which = torch.cdist(poses.flatten(1), clip.poses().flatten(1)).argmin(1)
    assert len(which) == 2 * steps
    assert which.unique().tolist() == rows.tolist()
    assert (model.features.per_window(cells) - model.features(lone_volumes(clip))[which]).abs().mean(1).max() < 2e-3


def test_fresh_volumes_differ_between_epochs_and_turn_their_poses_with_them(setting):
    _, clip, data = setting("volumes.mode=on_the_fly", "volumes.roll=0.2")
    first, again, second = (next(data.batches("train", 3, 0, epoch)) for epoch in (0, 0, 1))
    assert torch.equal(first.cells, again.cells)
    assert not torch.equal(first.cells, second.cells)
    plain = clip.poses()[torch.cdist(first.poses[..., 2], clip.poses()[..., 2]).argmin(1)]
    torch.testing.assert_close(first.poses.norm(dim=-1), plain.norm(dim=-1), atol=0.5, rtol=0)
    assert (first.poses - plain).abs().max() > 5


@pytest.mark.parametrize("window", [1, 2, 3, 8])
def test_prediction_describes_the_same_volumes(setting, recordings, window):
    model, clip, _ = setting(
        "volumes.flips=false", f"window={window}", f"features.temporal_cell={4 if window == 8 else 1}"
    )
    torch.nn.init.normal_(model.regressor.output.weight)
    expected = model.skeleton.relative(model.regressor(model.features(lone_volumes(clip, window))))
    dataset = read_dataset(recordings, {"subject": ["S1"], "action": ["walk"]})
    boxes = LabelBoxes.fit(dataset.skeleton, dataset.clips).of(dataset.clips[0])
    records = model.pipeline().poses(at_given_boxes(dataset.clips[0].frames(), boxes.tolist()))
    torch.testing.assert_close(torch.cat([record.poses for record in records]), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("mode", ["cached", "on_the_fly"])
def test_batches_are_built_on_any_device(setting, mode):
    model, _, data = setting(f"volumes.mode={mode}")
    model.to("meta")
    data.device = torch.device("meta")
    data.setup()
    batch = data.transfer_batch_to_device(next(iter(data.train_dataloader())), torch.device("meta"), 0)
    assert all(part.is_meta for part in data.prepare(batch, training=True))


def test_cells_are_shared_between_windows_but_not_between_features(setting):
    def key(*overrides):
        return setting(*overrides)[2].stored["val"].entries[0].key

    assert key() == key("window=12", "features.temporal_cell=2")
    changes = ["features.signed=true", "features.levels=[4]", "features.colour=false", "frame_rate=25"]
    assert len({key(), *map(key, changes)}) == 5


def test_the_smallest_batch_passes_through_the_pool(setting):
    _, clip, data = setting("volumes.mode=on_the_fly", "regressor.schedule.batch_size=2", "volumes.flips=false")
    for _, raw in zip(range(5), data.train_dataloader(), strict=False):
        poses = data.prepare(raw, training=True).poses
        assert len(poses) == 2
        assert (poses[:, None] - clip.poses()).abs().amax((2, 3)).amin(1).max() < 0.01


def test_a_pause_in_a_training_clip_is_not_filled_with_frames(folder, tmp_path):
    dataset = read_dataset(folder, {"subject": ["S1"], "action": ["walk"]})
    [clip] = dataset.clips
    times = np.arange(30) / 50 + 60 * (np.arange(30) >= 18)
    video = encode(tmp_path / "paused.mkv", [frame.image for frame in clip.frames()], times=times)
    paused = replace(dataset, clips=[replace(clip, video=video, times=torch.from_numpy(times))])
    assert list(map(len, context_for(paused, tmp_path, *TINY).rectify("train"))) == [18, 12]
