import errno
import os

import pytest
import torch
from support import edit, train_config

from rstv_lightning.datasets.synthetic import cached_synthetic
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.cache.keys import fingerprint
from rstv_lightning.io.files import write_text, written_whole


@pytest.mark.parametrize(
    "spoil",
    [
        lambda folder: os.truncate(folder / "x", 10),
        lambda folder: (folder / "x").write_bytes(bytes(48)),
        lambda folder: (folder / "x").write_bytes((folder / "x").read_bytes()[:-1] + b"\0"),
        lambda folder: (folder / "x").unlink(),
        lambda folder: edit(folder / "layout.json", "[6, 2]", "[4, 3]"),
        lambda folder: (folder / "layout.json").write_text("{}"),
        lambda folder: [path.write_bytes(bytes(path.stat().st_size)) for path in folder.iterdir()],
    ],
)
def test_an_entry_is_built_once_and_again_when_damaged(tmp_path, spoil):
    builds = []
    rows = torch.arange(12.0).view(6, 2)

    def build():
        builds.append(1)
        return ({"x": part} for part in rows.split(4))

    entry = Cache(tmp_path).entry("kind", "key", build)
    assert Cache(tmp_path).entry("kind", "key", build).read("x", torch.tensor([5, 0])).tolist() == [[10, 11], [0, 1]]
    assert len(builds) == 1
    spoil(entry.folder)
    assert torch.equal(Cache(tmp_path).entry("kind", "key", build).read("x"), rows)


def test_the_built_in_data_is_made_again_when_damaged(tmp_path):
    data = train_config("data.bodies=3", "data.views=1", "data.frames=4").data
    video = cached_synthetic(data, Cache(tmp_path)) / "S1/walk.cam1.mp4"
    sound = video.read_bytes()
    video.write_bytes(bytes(len(sound)))
    cached_synthetic(data, Cache(tmp_path))
    assert video.read_bytes() == sound


def test_the_fingerprint_that_stored_runs_hold_of_their_data_stays_the_same():
    assert fingerprint([("train", 0, torch.arange(6.0).view(1, 2, 3), 1234)]) == "7a320d7845ebfd69d432fce98e5f3299"


def test_a_failed_build_leaves_nothing(tmp_path):
    def build():
        yield {"x": torch.zeros(3)}
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        Cache(tmp_path).entry("kind", "key", build)
    assert not [path for path in (tmp_path / "kind").iterdir() if path.is_dir()]


def test_a_replaced_file_or_changed_tensor_has_a_new_key(tmp_path):
    path = tmp_path / "video"
    path.write_text("one")
    key = fingerprint(path, torch.zeros(2))
    assert key == fingerprint(path, torch.zeros(2)) != fingerprint(path, torch.ones(2))
    path.write_text("other")
    assert key != fingerprint(path, torch.zeros(2))


def test_a_full_disk_harms_no_earlier_file(tmp_path):
    write_text(tmp_path / "a", "earlier")
    with pytest.raises(OSError, match="free some space"), written_whole(tmp_path / "a") as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "earlier"}


def test_any_rows_are_read_as_indexing_would(tmp_path):
    rows = torch.randn(3000, 7)
    entry = Cache(tmp_path).entry("kind", "key", lambda: [{"x": rows}])
    for wanted in (2999, torch.randint(1000, 3000, (40,)), torch.arange(0)):
        assert torch.equal(entry.read("x", wanted), rows[wanted])
