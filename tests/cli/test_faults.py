import os
import resource
import shutil
import signal

import pytest
import torch
from support import REPOSITORY, TINY, TINY_CNN, figures, rstv, started, train_here, wait_for, weights

from rstv_lightning import InputError


def test_a_run_that_is_stopped_in_every_stage_ends_as_an_unbroken_one(recordings, tmp_path):
    run = tmp_path / "run"
    cache = tmp_path / "cache"
    settings = ["data=folder", f"data.root={recordings}", "data.actions=[walk]", *TINY, "trainer.max_epochs=8"]
    settings += ["volumes.mode=on_the_fly", "regressor.dropout=0.2"]
    words = [*settings, f"hydra.run.dir={run}", f"cache_dir={cache}"]
    for sign, stop in [
        ("config.yaml", lambda process: process.kill()),  # only the parent, before the data is even read
        ("checkpoints/fine.ckpt", lambda process: process.terminate()),
        ("checkpoints/coarse.ckpt", lambda process: os.killpg(process.pid, signal.SIGINT)),  # as Ctrl-C does
        ("checkpoints/regressor.ckpt", lambda process: os.killpg(process.pid, signal.SIGKILL)),
    ]:
        process = started("train", *words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        wait_for((run / sign).exists, process)
        stop(process)
        assert process.wait(60) != 0
        assert not (run / "metrics.json").exists()
        words = [f"resume={run}"]
    tracker = [(run / f"checkpoints/{name}.ckpt").stat().st_mtime_ns for name in ("fine", "coarse")]
    os.truncate(next(cache.glob("regions/*/pixels")), 100)
    rstv("train", f"resume={run}")
    assert tracker == [(run / f"checkpoints/{name}.ckpt").stat().st_mtime_ns for name in ("fine", "coarse")]
    assert len({path.name.rpartition("-")[2] for path in run.glob("wandb/offline-run-*")}) == 1
    assert "already finished" in rstv("train", f"resume={run}").stdout

    assert train_here(tmp_path / "unbroken", *settings, f"cache_dir={tmp_path}/other") == figures(run)
    assert weights(tmp_path / "unbroken") == weights(run)


STOPPER = """
import os, signal, time
from pytorch_lightning import Callback

class StopWhileLoading(Callback):
    def on_train_start(self, trainer, module):
        trainer.datamodule.draw = self.draw

    def draw(self, *arguments):
        try:
            os.killpg(0, signal.SIGTERM)
            time.sleep(60)
        except SystemExit:  # as C code may that calls back into Python
            raise ValueError("could not read the row")
"""


def test_sigterm_while_a_batch_loads_ends_with_a_line_about_resuming(recordings, tmp_path):
    (tmp_path / "stopper.py").write_text(STOPPER)
    settings = ["data=folder", f"data.root={recordings}", "data.actions=[walk]", *TINY, "logger=csv"]
    settings += ["+trainer.callbacks=[{_target_: stopper.StopWhileLoading}]", f"hydra.run.dir='{tmp_path}/my run'"]
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{REPOSITORY}"}
    done = rstv("train", *settings, fails=True, env=environment, start_new_session=True)
    assert done.returncode == 143
    assert done.stderr.splitlines()[-1] == f"Stopped. To carry on: rstv train 'resume={tmp_path}/my run'"


def test_a_run_that_resumes_on_another_kind_of_device_keeps_its_schedules(recordings, tmp_path):
    settings = ["data=folder", f"data.root={recordings}", "data.actions=[walk]", "motion=labels", "window=8"]
    settings += ["features.crop_size=16", "trainer.accelerator=cpu", "baseline_frames=0", "regressor.channels=4"]
    settings += ["regressor.schedule.min_epoch_steps={cpu:3,gpu:2}", "regressor.schedule.epochs=1"]
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints/tuned_for").write_text("gpu")
    train_here(tmp_path, *settings)
    assert torch.load(tmp_path / "checkpoints/regressor.ckpt")["global_step"] == 2


def test_the_encoder_and_scoring_resume_too_and_curves_are_kept(folder, tmp_path, monkeypatch):
    from rstv_lightning.training import job
    from rstv_lightning.training.stages import encoder

    settings = ["data=folder", f"data.root={folder}", "data.actions=[walk]", *TINY_CNN, "trainer.max_epochs=2"]
    unbroken = train_here(tmp_path / "unbroken", *settings, f"cache_dir={tmp_path}/a")
    measure = encoder.EncoderModule.measure

    def attempt():
        return train_here(tmp_path / "run", *settings, f"cache_dir={tmp_path}/b")

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            encoder.EncoderModule, "measure", lambda self, batch: 1 / (self.global_step - 8) and measure(self, batch)
        )
        attempt()
    shutil.rmtree(tmp_path / "b")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(job, "write_report", lambda *arguments: 1 / 0)
        attempt()
    monkeypatch.setattr(job, "fit_parts", None)
    assert attempt() == unbroken
    assert "fine/val_loss" in (tmp_path / "run/logs/metrics.csv").read_text()

    (tmp_path / "run/metrics.json").unlink()
    with (folder / "S1/walk.cam1.mp4").open("ab") as video:
        video.write(bytes(8))
    with pytest.raises(InputError, match="the data has changed"):
        attempt()


def test_a_disk_that_fills_up_leaves_nothing_half_written(recordings, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    settings = ["data=folder", f"data.root={recordings}", "data.actions=[walk]", *TINY, "regressor.hidden=[4000]"]
    done = rstv("train", *settings, "logger=csv", f"hydra.run.dir={tmp_path}/run", preexec_fn=small_disk, fails=True)
    assert "regressor.ckpt could not be written" in done.stderr
    assert not [*tmp_path.rglob(".partial*"), *tmp_path.rglob("regressor.ckpt"), *tmp_path.rglob("model")]
