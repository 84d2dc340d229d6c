"""Two CPU processes on loopback stand in for two GPUs."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning_utilities.core.rank_zero import rank_zero_only as utilities_rank_zero_only
from pytorch_lightning.utilities import rank_zero_only
from support import DEVICES, TINY, TINY_CNN, TINY_TRACKER, figures, rstv, train_here

from rstv_lightning.cli.launch import outside_ranks
from rstv_lightning.training.trainers import make_trainer

TWO = ["trainer.accelerator=cpu", "trainer.devices=2"]
LOOPBACK = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "OMP_NUM_THREADS": "1"}


def test_a_sweep_on_two_ranks_scores_as_one_process_does(recordings, tmp_path):
    data = ["data=folder", f"data.root={recordings}", "data.actions=[walk]"]  # one test clip, for two ranks
    rstv("train", "-m", *data, *TINY, *TWO, "window=8,4", "hydra.sweep.dir=sweep", cwd=tmp_path, env=LOOPBACK)
    assert [path.name for path in tmp_path.iterdir()] == ["sweep"]
    assert sorted(path.name for path in (tmp_path / "sweep").iterdir() if path.is_dir()) == ["0", "1"]
    assert [len(list(tmp_path.glob(f"sweep/{job}/wandb/offline-run-*"))) for job in "01"] == [1, 1]
    rstv("evaluate", f"model={tmp_path}/sweep/1/model", f"hydra.run.dir={tmp_path}/alone")
    shared = figures(tmp_path / "sweep/1")
    alone = figures(tmp_path / "alone")
    assert shared["frames"] == alone["frames"] == 30
    for name in ("mpjpe", "pa_mpjpe", "mpjve"):
        assert shared[name] == pytest.approx(alone[name], abs=1e-3)


def test_two_nodes_under_torchrun_write_one_folder_and_the_same_kernel_sums(recordings, tmp_path):
    settings = ["data=folder", f"data.root={recordings}", "motion=labels", "features.crop_size=32", "window=8"]
    settings += ["features.levels=[4]", "regressor=krr", "regressor.features=300", "logger=csv"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--nproc-per-node=1",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    words = ["-m", "rstv_lightning", "train", *settings, "trainer.accelerator=cpu", "trainer.num_nodes=2"]
    with ThreadPoolExecutor() as nodes:
        list(
            nodes.map(lambda n: rstv(f"--node-rank={n}", *words, program=launcher, cwd=tmp_path, env=LOOPBACK), (0, 1))
        )
    [run] = tmp_path.glob("outputs/*/*")
    alone = train_here(tmp_path / "alone", *settings)
    assert figures(run)["frames"] == alone["frames"] == 120
    assert figures(run)["mpjpe"] == pytest.approx(alone["mpjpe"], abs=0.01)


def test_a_step_on_two_ranks_equals_one_process_on_the_same_batch(folder, tmp_path):
    for path in folder.glob("S1/*.npz"):
        arrays = dict(np.load(path))
        arrays["joints"][::2, 3:9] = np.nan
        np.savez(path, **arrays)
    program = [Path(__file__).with_name("one_step.py")]
    for devices in (1, 2):
        rstv(folder, tmp_path / str(devices), devices, program=program, env=LOOPBACK)
    for stage in ("fine", "coarse", "dn", "encoder", "temporal"):
        one, two = (torch.load(tmp_path / f"{devices}/{stage}.pt") for devices in (1, 2))
        assert one.abs().max() > 1e-4
        torch.testing.assert_close(two, one, atol=1e-5 * float(one.abs().max()), rtol=1e-3)


def test_slurm_and_torchrun_ranks_are_recognised(monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "0")
    monkeypatch.setenv("SLURM_NTASKS", "1")
    assert outside_ranks() == (0, False)
    monkeypatch.setenv("SLURM_PROCID", "5")
    monkeypatch.setenv("SLURM_NTASKS", "8")
    for name, value in (("NTASKS_PER_NODE", "4"), ("NODEID", "1"), ("LOCALID", "1"), ("NNODES", "2")):
        monkeypatch.setenv(f"SLURM_{name}", value)
    for module in (rank_zero_only, utilities_rank_zero_only):  # making a Trainer sets these for the whole process
        monkeypatch.setattr(module, "rank", 0)
    assert outside_ranks() == (5, True)
    assert (
        make_trainer({"accelerator": "cpu", "devices": 4, "num_nodes": 2}).strategy.cluster_environment.global_rank()
        == 5
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "settings",
    [TINY, TINY_CNN, [*TINY_TRACKER, "regressor=kde", "regressor.features=300", "regressor.pose_features=300"]],
    ids=["dn", "encoder", "kde"],
)
def test_every_gpu_trains_in_mixed_precision_and_agrees_with_the_cpu(recordings, tmp_path, settings, device):
    """A CPU takes a GPU's settings here, so that all of this test runs where there is none."""
    count = min(4, torch.cuda.device_count()) if device == "cuda" else 1
    trainer = [f"trainer.accelerator={device}", f"trainer.devices={count}", "trainer.precision=bf16-mixed"]
    data = ["data=folder", f"data.root={recordings}", "data.actions=[walk]", "logger=csv"]
    tuned = ["tuned_for=gpu"] if device == "cpu" else []
    rstv("train", *data, *settings, *trainer, *tuned, f"hydra.run.dir={tmp_path}/run", env=LOOPBACK)
    assert (tmp_path / "run/checkpoints/tuned_for").read_text() == "gpu"
    errors = []
    for name, own in (("reference", "cpu"), ("tried", device)):
        rstv("evaluate", f"model={tmp_path}/run", "motion=labels", f"device={own}", f"hydra.run.dir={tmp_path}/{name}")
        errors.append(figures(tmp_path / name)["mpjpe"])
    assert errors[1] == pytest.approx(errors[0], abs=0.5)
