import pytest
import torch
from support import TINY, train_config

from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.training.data.rectified_clips import Run
from rstv_lightning.training.data.volumes import VolumeDataModule
from rstv_lightning.training.new_model import new_model

PLAIN = [f"volumes.{key}=0" for key in ("shift", "scale", "roll", "recolour", "gain", "erase")]


@pytest.fixture
def setting(recordings, tmp_path):
    def build(*overrides):
        config, cache = train_config(*TINY, *PLAIN, *overrides), Cache(tmp_path)
        dataset = read_dataset(recordings, {"subject": ["S1"], "action": ["walk"]})
        boxes = LabelBoxes.fit(dataset.skeleton, dataset.clips)
        model = new_model(config, dataset, boxes).eval()
        run = Run.of(dataset.clips[0], boxes, model, cache)
        data = VolumeDataModule(
            {"train": [run], "val": [run]}, model, config.volumes, config.regressor.schedule, cache, 0
        )
        return model, run, data

    return build


def lone_volumes(run):
    """Each frame's own volume for a window of 8, with its halo, from the definition."""
    crops = sample_crops(Regions(**run.regions.read_all()), 32)
    return torch.stack([crops[torch.arange(i - 4, i + 6).clamp(0, len(run) - 1)] for i in range(len(run))])


@pytest.mark.parametrize("mode", ["cached", "on_the_fly"])
def test_both_modes_pair_each_volume_with_its_pose_and_left_stays_left(setting, mode):
    model, run, data = setting(f"volumes.mode={mode}")
    volumes = lone_volumes(run)
    descriptors = model.features(torch.cat([volumes, volumes.flip(-1)]))
    poses, met = torch.cat([run.poses(), model.skeleton.mirrored(run.poses())]), set()
    for _, raw in zip(range(80), data.train_dataloader(), strict=False):
        batch = data.prepare(raw, training=True)
        which = torch.cdist(batch.poses.flatten(1), poses.flatten(1)).argmin(1)
        torch.testing.assert_close(batch.poses, poses[which])
        assert (batch.descriptors - descriptors[which]).abs().mean(1).max() < 2e-3
        met |= set(which.tolist())
    assert {0, 29, 30, 59} <= met  # both ends, plain and mirrored


def test_prediction_describes_the_same_volumes(setting):
    model, run, _ = setting("volumes.flips=false")
    torch.nn.init.normal_(model.regressor.output.weight)
    regions = [Regions(*own) for own in zip(*run.regions.read_all().values(), strict=True)]
    expected = model.skeleton.relative(model.regressor(model.features(lone_volumes(run))))
    pipeline = model.pipeline()
    torch.testing.assert_close(
        torch.cat(list(pipeline.regress(pipeline.describe(regions)))), expected, atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("mode", ["cached", "on_the_fly"])
def test_batches_are_built_on_any_device(setting, mode):
    model, _, data = setting(f"volumes.mode={mode}")
    model.to("meta")
    batch = data.transfer_batch_to_device(next(iter(data.train_dataloader())), torch.device("meta"), 0)
    assert all(part.is_meta for part in data.prepare(batch, training=True))


def test_cells_are_shared_between_windows_but_not_between_features(setting):
    def key(*overrides):
        return setting(*overrides)[2].sources["val"].entries[0].key

    assert key() == key("window=12", "features.temporal_cell=2")
    changes = ["features.signed=true", "features.levels=[4]", "features.colour=false", "frame_rate=25"]
    assert len({key(), *map(key, changes)}) == 5


def test_the_smallest_batch_passes_through_the_pool(setting):
    _, run, data = setting("volumes.mode=on_the_fly", "regressor.schedule.batch_size=2", "volumes.flips=false")
    for _, raw in zip(range(5), data.train_dataloader(), strict=False):
        poses = data.prepare(raw, training=True).poses
        assert len(poses) == 2
        assert (poses[:, None] - run.poses()).abs().amax((2, 3)).amin(1).max() < 0.01
