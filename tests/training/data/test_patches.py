import numpy as np
import pytest
import torch
from support import TINY, train_config

from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.geometry.boxes import shifted
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import Regions, cut_region
from rstv_lightning.training.data.patches import PatchDataModule, RegionBatch, cache_regions, cut_patches

SKELETON = Skeleton({"root": None, "left": "root", "right": "root"}, [("left", "right")])
JOINTS = torch.tensor([[100, 100], [124, 84], [88, 120]])  # drawn red, green and blue


@pytest.mark.parametrize("flip", [False, True])
def test_labels_follow_the_pixels_and_left_stays_left(flip):
    image = np.zeros((200, 200, 3), np.uint8)
    for channel, (u, v) in enumerate(JOINTS):
        image[v - 3 : v + 4, u - 3 : u + 4, channel] = 255
    shift = torch.tensor([[0.1, -0.05, 0.15]])
    batch = RegionBatch(
        Regions.stack([cut_region(Frame.of(image), (100, 100, 100), 1.9, 190)]),
        (JOINTS[None] - 100) / 100,
        shift,
        torch.tensor([0.3]),
        torch.tensor([flip]),
        torch.ones(1),
        torch.eye(3)[None],
    )
    patches, correction, landmarks = cut_patches(batch, 64, SKELETON)
    steps = (torch.arange(64) + 0.5) / 64 - 0.5
    seen = torch.stack([patches[0].sum(1) @ steps, patches[0].sum(2) @ steps], 1) / patches[0].sum((1, 2))[:, None]
    # In a mirror, the limb that was drawn as the right one is the left one.
    torch.testing.assert_close(landmarks[0], seen[[0, 2, 1]] if flip else seen, atol=0.004, rtol=0)
    assert landmarks[0, 1, 0] > landmarks[0, 2, 0]
    torch.testing.assert_close(correction[0, :2], seen[0], atol=0.004, rtol=0)

    plain = cut_patches(batch._replace(roll=torch.zeros(1), flip=torch.tensor([False])), 64, SKELETON)
    true = torch.tensor([[100.0, 100, 100]])
    torch.testing.assert_close(shifted(shifted(true, shift), plain.shift), true)


def test_batches_hold_people_and_nobody_and_are_cut_on_any_device(recordings, tmp_path):
    dataset = read_dataset(recordings)
    config = train_config(*TINY).motion
    regions = cache_regions(dataset, LabelBoxes.fit(dataset.skeleton, dataset.clips), config, Cache(tmp_path))
    data = PatchDataModule("coarse", lambda: regions, dataset.skeleton, config, 0)
    data.setup()
    batch = next(iter(data.train_dataloader()))
    nobody = data.on_after_batch_transfer(batch, 0).shift.isnan()
    assert 0 < nobody[:, 0].sum() < 20
    assert torch.equal(nobody.all(1), nobody.any(1))
    moved = data.transfer_batch_to_device(batch, torch.device("meta"), 0)
    assert all(part.is_meta for part in data.on_after_batch_transfer(moved, 0))
