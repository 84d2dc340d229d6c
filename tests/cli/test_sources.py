import shutil

import pytest

from rstv_lightning import InputError
from rstv_lightning.cli.sources import claims

SETTINGS = {"model": "ready", "--box": "None"}


@pytest.fixture
def videos(tmp_path):
    for name in ("ana/walk.mp4", "ben/walk.mp4", "eve/WALK.mov"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(name)
    return sorted(tmp_path.glob("*/*"))


def write(videos, out, *kinds, settings=SETTINGS, full_at=None):
    """As `rstv predict` does. Each file holds its video's bytes."""

    def writer(path):
        if path.name == full_at:
            raise OSError("full")
        shutil.copy(video, path)

    written = []
    for video, claim in claims(videos, out, settings).items():  # noqa: B007
        written += claim.write({kind: {out / f"{claim.stem}.{kind}": writer} for kind in claim.missing(kinds)})
    return [path.name for path in written]


def test_a_name_stays_one_videos_over_any_commands(videos, tmp_path):
    ana, ben, eve = videos
    out = tmp_path / "out"
    assert write([ana, ben], out, "npz") == ["walk.npz", "walk-2.npz"]
    assert write([ben], out, "csv") == ["walk-2.csv"]
    assert write([eve, ben, ana], out, "csv") == ["WALK-3.csv", "walk.csv"]
    assert write([ben.rename(tmp_path / "walk.mp4")], out, "trc") == ["walk-2.trc"]
    assert {path.read_text() for path in out.glob("walk-2.*")} == {"ben/walk.mp4"}


def test_a_stopped_batch_finishes_what_is_missing(videos, tmp_path):
    with pytest.raises(OSError, match="full"):
        write(videos, tmp_path / "out", "npz", "csv", full_at="walk-2.csv")
    assert write(videos, tmp_path / "out", "npz", "csv") == ["walk-2.csv", "WALK-3.npz", "WALK-3.csv"]
    assert write(videos, tmp_path / "out", "npz", "csv") == []


def test_other_settings_are_refused_until_the_files_are_gone(videos, tmp_path):
    out = tmp_path / "out"
    other = SETTINGS | {"--box": "[1, 2, 3, 4]"}
    write(videos[:1], out, "npz")
    with pytest.raises(InputError, match="made with another --box"):
        write(videos[:1], out, "csv", settings=other)
    (out / "walk.npz").unlink()
    assert write(videos[:1], out, "csv", settings=other) == ["walk.csv"]


def test_a_file_of_unknown_origin_is_neither_replaced_nor_taken_for_done(videos, tmp_path):
    (tmp_path / "walk.csv").write_text("notes")
    with pytest.raises(InputError, match=r"walk\.csv already exists"):
        write(videos[:1], tmp_path, "npz", "csv")
    assert (tmp_path / "walk.csv").read_text() == "notes"
    assert not (tmp_path / "walk.npz").exists()
