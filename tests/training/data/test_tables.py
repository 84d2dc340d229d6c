import math
import os
import threading

import pytest
import torch
from support import DEVICES, TINY, context_for

from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.training.data.tables import Table, prefetched
from rstv_lightning.training.data.volumes import VolumeDataModule

TABLES = "rstv_lightning.training.data.tables"


@pytest.fixture
def arrays():
    return [torch.randn(length, 3, 2).half() for length in (5, 1, 40, 7)]


@pytest.fixture
def entries(arrays, tmp_path):
    return [Cache(tmp_path).entry("kind", str(key), lambda own=own: [{"x": own}]) for key, own in enumerate(arrays)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("room", "open_files"), [(math.inf, 1024), (0, 1024), (0, 16)])
def test_a_table_gives_the_rows_that_indexing_would(arrays, entries, monkeypatch, device, room, open_files):
    monkeypatch.setattr(f"{TABLES}.spare_bytes", lambda device: room)
    monkeypatch.setattr(f"{TABLES}.BLOCK", 50)
    monkeypatch.setattr("rstv_lightning.io.cache.rows._open_files", lambda: open_files)
    table = Table(entries, "x", torch.device(device))
    assert table.streamed == (room == 0)
    numbers = torch.randint(4, (200, 1))
    rows = torch.randint(-3, 42, (200, 1)) + torch.arange(3)
    expected = [
        arrays[number][own.clamp(0, len(arrays[number]) - 1)] for number, own in zip(numbers, rows, strict=True)
    ]
    found = table.at(numbers, rows)
    assert found.device.type == device
    assert torch.equal(found.cpu(), torch.stack(expected))
    across = table.at(torch.tensor([0, 1, 2]), torch.tensor([4, 0, 0]))  # neighbours, in three files
    assert torch.equal(across.cpu(), torch.cat(arrays)[4:7])


def test_a_file_that_is_cut_short_under_a_table_is_named(entries, monkeypatch):
    monkeypatch.setattr(f"{TABLES}.spare_bytes", lambda device: 0)
    table = Table(entries, "x")
    os.truncate(entries[2].folder / "x", 100)
    with pytest.raises(OSError, match="2/x was cut short"):
        table.at(torch.tensor([2]), torch.tensor([8]))


def test_workers_read_ahead_at_once_but_not_far_and_keep_the_order():
    together = threading.Barrier(2, timeout=30)
    asked = []

    def read(number):
        together.wait()
        return -number

    results = prefetched(read, (asked.append(number) or number for number in range(20)), workers=2)
    assert next(results) == 0
    assert asked == [0, 1, 2, 3, 4]
    assert list(results) == [-number for number in range(1, 20)]


@pytest.mark.parametrize("mode", ["cached", "on_the_fly"])
def test_streamed_batches_equal_held_ones_and_the_cache_is_built_in_prepare_data(
    recordings, tmp_path, monkeypatch, mode
):
    context = context_for(read_dataset(recordings, {"action": ["walk"]}), tmp_path, *TINY, f"volumes.mode={mode}")
    config = context.config
    data = VolumeDataModule(
        lambda: context.clips, context.model, config.volumes, config.regressor.schedule, context.cache, 0
    )
    assert not (context.cache.root / "regions").exists()
    data.prepare_data()
    built = sorted(context.cache.root.glob("*/*"))
    data.setup()
    held = list(data.batches("train", 20, 0, 0))
    monkeypatch.setattr(f"{TABLES}.spare_bytes", lambda device: 0)
    for module in ("batches", "fresh"):
        monkeypatch.setattr(f"rstv_lightning.training.data.{module}.readers_for", lambda device: 3)
    data.setup()
    assert data.sources["train"].streamed
    torch.testing.assert_close(list(data.batches("train", 20, 0, 0)), held, atol=0, rtol=0)
    assert sorted(context.cache.root.glob("*/*")) == built
