"""The default device, on machines whose speeds are made up."""

import pytest
import torch
from routes import assert_agree, counted
from support import STORED

from rstv_lightning import PoseEstimator
from rstv_lightning.inference import device_choice, placed_model
from rstv_lightning.inference.device_choice import DeviceChoice
from rstv_lightning.runtime.lanes import can_fork

GPU = torch.device("cuda")


class Machine:
    """Its networks take so many milliseconds over a frame."""

    def __init__(self, monkeypatch, on_cpu, on_gpu):
        monkeypatch.setattr(device_choice, "_timed", lambda work: work())
        self.speeds = {None: on_cpu, GPU: on_gpu}
        self.rehearsed = []
        self.choice = DeviceChoice(GPU)

    def rehearsal(self, device, frames):
        self.rehearsed.append(device)
        if self.speeds[device] is None:
            raise RuntimeError("out of memory")
        return lambda: self.speeds[device] * frames / 1000

    def job(self, frames, videos=1):
        return self.choice.for_job(self.rehearsal, frames, videos, cores=8)


def test_a_short_job_never_starts_the_gpu(monkeypatch):
    machine = Machine(monkeypatch, on_cpu=4.5, on_gpu=0.1)
    assert machine.job(300) is None
    assert machine.rehearsed == []
    assert machine.job(1000) is None
    assert machine.rehearsed == [None]


def test_short_jobs_move_to_the_gpu_once_they_would_have_repaid_its_start(monkeypatch):
    machine = Machine(monkeypatch, on_cpu=4.5, on_gpu=0.1)  # 2.5 ms a frame against 0.5, so 2,000 frames repay 4 s
    assert [machine.job(300) for _ in range(8)] == [None] * 6 + [GPU] * 2
    assert machine.rehearsed == [None, GPU]


@pytest.mark.parametrize(("on_gpu", "videos", "expected"), [(0.1, 1, GPU), (3, 1, None), (1, 1, GPU), (1, 32, None)])
def test_a_long_job_takes_the_quicker_device(monkeypatch, on_gpu, videos, expected):
    assert Machine(monkeypatch, on_cpu=4.5, on_gpu=on_gpu).job(100_000, videos) == expected


@pytest.mark.skipif(not can_fork(), reason="needs fork")
def test_a_few_frames_of_each_of_many_videos_do_not_repay_their_processes(monkeypatch):
    machine = Machine(monkeypatch, on_cpu=4.5, on_gpu=0.1)
    assert machine.job(100_000, videos=32) == GPU
    assert machine.job(320, videos=32) is None


def test_a_gpu_that_cannot_run_the_model_is_left_alone(monkeypatch):
    machine = Machine(monkeypatch, on_cpu=4.5, on_gpu=None)
    with pytest.warns(UserWarning, match="out of memory"):
        assert [machine.job(100_000), machine.job(100_000)] == [None, None]
    assert machine.rehearsed == [None, GPU]


@pytest.mark.parametrize("name", [STORED / "model", "ready-fast"])
def test_a_model_rehearses_and_then_uses_the_accelerator_until_it_is_put_somewhere(monkeypatch, name):
    monkeypatch.setattr(placed_model, "accelerator", lambda: torch.device("cpu"))
    model = PoseEstimator.load(name)
    run = counted(model)
    expected = model.predict(STORED / "clip.mp4")
    assert not run.calls

    times = iter([1000, 0.001])
    monkeypatch.setattr(device_choice, "_timed", lambda work: work() or next(times))
    assert model.batch_device(lambda: 1000, videos=1) == torch.device("cpu")
    rehearsed = len(run.calls)
    assert_agree(model.predict(STORED / "clip.mp4"), expected)
    assert len(run.calls) > rehearsed > 0
    assert model.to("cpu").batch_device(lambda: 1000, videos=1) is None
