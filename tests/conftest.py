import json
import os
import shutil

import pytest
import torch
from support import STORED, TINY, rstv
from tube_people import write_assets

from rstv_lightning import PoseEstimator
from rstv_lightning.datasets.synthetic import write_synthetic

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers share out the cores
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
os.environ.update(WANDB_ERROR_REPORTING="false", HF_HUB_OFFLINE="1")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RSTV_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """A small folder dataset, which tests must not change."""
    root = tmp_path_factory.mktemp("data") / "recordings"
    write_synthetic(root, seed=5, bodies=3, views=1, frames=30)
    return root


@pytest.fixture(scope="session")
def assets(tmp_path_factory):
    """For pretraining: a tiny body, and drawings in place of photographs. Tests must not change it."""
    return write_assets(tmp_path_factory.mktemp("assets"))


@pytest.fixture
def folder(recordings, tmp_path):
    """A copy of it to spoil."""
    return shutil.copytree(recordings, tmp_path / "recordings")


@pytest.fixture
def model():
    return PoseEstimator.load(STORED / "model", "cpu")


@pytest.fixture(scope="session")
def box():
    return json.loads((STORED / "box.json").read_text())


@pytest.fixture(scope="session")
def run(recordings, tmp_path_factory):
    """A finished, very short training run from a cold cache, with the default logger, and what it printed."""
    out = tmp_path_factory.mktemp("runs") / "run"
    places = [f"data.root={recordings}", f"hydra.run.dir={out}", f"cache_dir={out.parent}/cache"]
    return out, rstv("train", "data=folder", *places, *TINY).stdout
