import os
import shutil
import subprocess

import numpy as np
import pytest
from support import REPOSITORY, STORED, TINY, rstv


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_and_predicts_elsewhere(tmp_path, source):
    clone = tmp_path / "clone"
    site = tmp_path / "site"
    work = tmp_path / "work"
    for name in ("rstv_lightning", "conf"):
        shutil.copytree(REPOSITORY / name, clone / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, clone)
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        rstv("wheel", *offline, "--wheel-dir", tmp_path, clone, program=["-m", "pip"])
        [package] = tmp_path.glob("*.whl")
        assert package.stat().st_size < 60e6
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
            subprocess.run(git + words, cwd=clone, check=True)
        package = f"git+{clone.as_uri()}"
    rstv("install", *offline, "--target", site, package, program=["-m", "pip"])
    shutil.rmtree(clone)

    work.mkdir()
    there = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(site)}}
    found = rstv("from rstv_lightning.cli.hydra_apps import CONF; print(CONF)", program=["-c"], **there)
    assert found.stdout.startswith(str(site))
    there["program"] = [site / "bin/rstv"]
    rstv("train", "data.bodies=3", "data.views=1", "data.frames=12", "logger=csv", *TINY, **there)
    [trained] = work.glob("outputs/*/*/model")
    rstv("predict", STORED / "clip.mp4", "--format", "npz", "--out", "by_ready", **there)
    assert np.load(work / "by_ready/clip.npz")["tracked"].all()
    moved = shutil.move(trained, tmp_path / "moved")
    rstv("predict", moved, STORED / "clip.mp4", "--box", "100,40,100,180", "--format", "npz", **there)
    assert np.load(work / "predictions/clip.npz")["joints"].shape == (50, 15, 3)
