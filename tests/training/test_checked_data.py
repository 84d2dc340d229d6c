import re
import shutil

import pytest
from labels import listed
from support import TINY, train_here

from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.errors import InputError
from rstv_lightning.io.cache.keys import fingerprint
from rstv_lightning.training import job
from rstv_lightning.training.data_record import require_same_data

WALK = "S1/walk.cam1.mp4,S1/walk.npz,calibration.toml,cam1,train"
QUICK = ["motion=labels", *(word for word in TINY if not word.startswith("motion."))]


def test_a_changed_lens_is_noticed_and_a_run_that_recorded_none_resumes(folder, tmp_path):
    dataset = read_dataset(folder)
    (tmp_path / "checkpoints").mkdir()
    stored = fingerprint([(clip.split, clip.start, clip.joints, clip.video_bytes()) for clip in dataset.clips])
    (tmp_path / "checkpoints/data").write_text(stored)
    for _ in range(2):
        require_same_data(tmp_path, read_dataset(folder))
    calibration = folder / "calibration.toml"
    calibration.write_text(re.sub(r"distortions = \[\s*[^,]+", "distortions = [0.01", calibration.read_text()))
    with pytest.raises(InputError, match="a camera's lens has changed"):
        require_same_data(tmp_path, read_dataset(folder))


def test_a_shared_take_trains_only_if_it_is_meant_or_the_run_has_begun(folder, tmp_path):
    other = shutil.copytree(folder, tmp_path / "other")
    listed(folder, WALK, WALK.replace("walk", "squat"))
    listed(other, WALK.replace("train", "test"), WALK.replace("walk", "squat").replace("train", "test"))
    words = ["data=folder", f"data.root={folder}", "data@test_data=folder", f"test_data.root={other}", *QUICK]
    with pytest.raises(InputError, match="the same moments are in two splits"):
        train_here(tmp_path / "run", *words)
    meant = train_here(tmp_path / "run", *words, "data.ignore=[takes]")
    assert "the same moments are in two splits" in meant["warnings"][0]
    assert "the same moments are in two splits" in (tmp_path / "run/report.html").read_text()
    (tmp_path / "run/metrics.json").unlink()
    assert train_here(tmp_path / "run", *words)["warnings"] == meant["warnings"]


def test_labels_on_another_clock_do_not_train(folder, tmp_path, monkeypatch):
    listed(folder, f"{WALK},,,0.12", WALK.replace("walk", "squat").replace("train", "test"))
    monkeypatch.setattr(job, "fit_parts", None)
    with pytest.raises(InputError, match="in the column offset"):
        train_here(tmp_path / "run", "data=folder", f"data.root={folder}", *QUICK)
