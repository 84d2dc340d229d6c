import csv
import os
import shutil
import signal
import stat
import sys

import pytest
from support import TINY, figures, rstv, started, train_here, wait_for, weights

ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def data(recordings):
    return ["data=folder", f"data.root={recordings}", "data.actions=[walk]", *TINY]


def rows(sweep):
    return list(csv.DictReader((sweep / "sweep.csv").read_text().splitlines()))


def entries(cache, kind):
    return [path for path in (cache / kind).iterdir() if path.is_dir()]


def test_jobs_at_once_share_each_stage_outlive_a_failure_and_equal_cold_runs(data, tmp_path):
    sweep = tmp_path / "sweep"
    cache = tmp_path / "cache"
    words = ["-m", *data, "window=8,6,4", "trim=half_window", f"hydra.sweep.dir={sweep}", f"cache_dir={cache}"]
    done = rstv("train", *words, "hydra/launcher=joblib", "hydra.launcher.n_jobs=3", fails=True, env=ONE_THREAD)
    assert "Job 1 (window=6) failed" in done.stdout
    assert [(row["window"], row["status"], row["frames"]) for row in rows(sweep)] == [
        ("8", "finished", "22"),
        ("6", "failed", ""),
        ("4", "finished", "22"),
    ]
    best = min("02", key=lambda job: figures(sweep / job)["validation"]["mpjpe"])
    assert [row["job"] for row in rows(sweep) if row["best"] == "1"] == [best]
    assert (sweep / "sweep.png").read_bytes().startswith(b"\x89PNG")

    counts = [len(entries(cache, kind)) for kind in ("trackers", "regions", "cells", "observations")]
    assert counts == [1, 2, 3, 2]
    assert sorted((sweep / job / "checkpoints/fine.ckpt").exists() for job in "02") == [False, True]
    for job in "02":
        [file] = (sweep / job).glob("wandb/offline-run-*/*.wandb")
        assert f"{tmp_path.name}/sweep".encode() in file.read_bytes()  # its group

    cold = ["window=4", "trim=4", "logger=csv", f"cache_dir={tmp_path}/other", f"hydra.run.dir={tmp_path}/cold"]
    rstv("train", *data, *cold, env=ONE_THREAD)
    assert figures(tmp_path / "cold")["mpjpe"] == pytest.approx(figures(sweep / "2")["mpjpe"], abs=1e-3)


def test_resuming_a_sweep_finishes_only_what_is_unfinished(data, tmp_path):
    sweep = tmp_path / "my sweep (1)"
    process = started("train", "-m", *data, "logger=csv", "seed=0,1", f"hydra.sweep.dir='{sweep}'")
    wait_for((sweep / "0/metrics.json").exists, process)
    process.terminate()
    assert process.wait() == 143
    before = (sweep / "0/metrics.json").stat().st_mtime_ns
    printed = rstv("train", f"resume={sweep}", cwd=tmp_path).stdout
    assert (sweep / "0/metrics.json").stat().st_mtime_ns == before
    assert weights(sweep / "0") != weights(sweep / "1")
    first, second = (figures(sweep / job)["mpjpe"] for job in "01")
    assert f"{(first + second) / 2:.1f} +- {abs(first - second) / 2**0.5:.1f}" in printed


SBATCH = """#!/bin/bash
# Runs a script of one job as SLURM would, again whenever it asks to be requeued.
export SLURM_JOB_ID=7 SLURM_NTASKS=1 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_JOB_NUM_NODES=1
here=$(dirname "$0"); cp "${@: -1}" "$here/script"; touch "$here/again"
while rm "$here/again"; do bash "$here/script"; done >"$here/log" 2>&1 </dev/null &
echo "Submitted batch job 7"
"""
SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do [[ $1 == --unbuffered || $1 == *=* ]] || shift; shift; done
echo $$ >"$(dirname "$0")/pid"; exec "$@"
"""


@pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("bash"), reason="the stand-in for SLURM is a shell script"
)
def test_the_slurm_preset_survives_requeueing(data, tmp_path):
    slurm = tmp_path / "slurm"
    sweep = tmp_path / "sweep"
    slurm.mkdir()
    scripts = {
        "sbatch": SBATCH,
        "srun": SRUN,
        "scontrol": '#!/bin/bash\ntouch "$(dirname "$0")/again"',
        "sacct": "#!/bin/bash",
    }
    for name, script in scripts.items():
        (slurm / name).write_text(script)
        (slurm / name).chmod(stat.S_IRWXU)
    settings = [*data, "trainer.max_epochs=8", "seed=3", "logger=csv"]
    environment = os.environ | {"PATH": f"{slurm}:{os.environ['PATH']}"}
    process = started("train", "-m", *settings, "hydra/launcher=slurm", f"hydra.sweep.dir={sweep}", env=environment)
    wait_for((sweep / "0/checkpoints/fine.ckpt").exists, process)
    first = int((slurm / "pid").read_text())
    os.kill(first, signal.SIGUSR2)
    assert process.wait(200) == 0
    assert int((slurm / "pid").read_text()) != first
    assert "--gpus-per-node=1" in (slurm / "script").read_text()
    train_here(tmp_path / "unbroken", *settings, f"cache_dir={tmp_path}/cache")
    assert weights(sweep / "0") == weights(tmp_path / "unbroken")


def test_an_experiment_of_the_paper_runs_on_a_folder_beside_the_published_table(folder, tmp_path):
    lines = (folder / "clips.csv").read_text().splitlines()
    (folder / "clips.csv").write_text(
        "\n".join(
            line.replace(",walk", ",=brisk walk")
            for line in lines
            if "squat" not in line and "jump" not in line and "punch" not in line
        )
    )
    small = [word for word in TINY if not word.startswith("window")]
    words = ["experiment=window", "data=folder", f"data.root={folder}", *small, "window=12", "logger=csv"]
    printed = rstv("train", *words, f"hydra.sweep.dir={tmp_path}/s").stdout
    metrics = figures(tmp_path / "s/0")
    table = printed[printed.index("MPJPE in mm by window") :].splitlines()
    assert metrics["frames"] == 30 - 12
    assert table[1].split()[:4] == ["12", "ours", "12", "paper"]
    assert table[2].split()[2:4] == [f"{metrics['mpjpe']:.1f}", "-"]
    assert table[3].split() == ["Walking", "-", "58.8", "55.1", "53.7", "54.4"]
    assert rows(tmp_path / "s")[0]["data.actions"] == "'=brisk walk"  # text, not a formula
