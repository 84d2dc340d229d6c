"""Every stage on the meta device, which stands in for a GPU: no step waits for it, opens a file or mixes devices."""

import math
import sys
from copy import deepcopy

import pytest
import torch
from support import REPOSITORY, TINY, TINY_CNN, context_for

from rstv_lightning import PoseEstimator
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.training.data.volumes import cached_sources
from rstv_lightning.training.stages import kernels

sys.path.insert(0, str(REPOSITORY / "benchmarks"))
from meta_device import META, for_each_stage, trace_stage, traced

LABELS = ["motion=labels", "features.crop_size=32", "window=8", "features.levels=[4]"]
ROUTES = {
    "default": (TINY, ["fine", "coarse", "regressor"]),
    "cached": ([*LABELS, "volumes.mode=cached"], ["regressor"]),
    "dense": ([*LABELS, "regressor.channels=0", "regressor.dropout=0.2", "features.colour=false"], ["regressor"]),
    "hog2d": (["motion=labels", "features=hog2d", "features.crop_size=32"], ["regressor"]),
    "flow": ([*TINY, "motion=flow"], ["fine", "coarse", "regressor"]),
    "encoder": (TINY_CNN, ["fine", "coarse", "encoder", "regressor"]),
    "ready": (["features=ready", "init=ready-fast", "features.max_crops=16"], ["heads", "layers"]),
}


@pytest.fixture(scope="module")
def dataset(recordings):
    return read_dataset(recordings, {"action": ["walk"]})


@pytest.mark.parametrize(
    "work",
    [
        lambda x: x.sum().item(),
        lambda x: x.tolist(),
        lambda x: x.cpu(),
        lambda x: x[[0, 1]],
        lambda x: x[torch.arange(2)],
        lambda x: x.new_tensor([1.0]),
        lambda x: torch.tensor([1.0], device=x.device),
        lambda x: torch.ones(3).to(x.device),
    ],
)
def test_the_trace_sees_each_kind_of_wait(work):
    with traced() as trace:
        work(torch.ones(3, device=META))
    assert len(trace.waits) == 1


@pytest.mark.parametrize(("route", "room"), [*((route, math.inf) for route in ROUTES), ("default", 0), ("cached", 0)])
def test_no_step_waits_for_the_device_or_opens_a_file(dataset, tmp_path, monkeypatch, route, room):
    overrides, expected = ROUTES[route]
    monkeypatch.setattr("rstv_lightning.runtime.transfer.HOST_BYTES", room)
    monkeypatch.setattr("rstv_lightning.training.data.tables.READERS", 0)  # a trace sees one thread
    earlier = PoseEstimator.load("ready-fast", "cpu") if route == "ready" else None
    context = context_for(dataset, tmp_path, *overrides, "tuned_for=gpu", earlier=earlier)
    traces = {}
    for_each_stage(context, lambda stage, data: traces.update({stage.stage: trace_stage(stage, data, 3, 1)}))
    assert list(traces) == expected
    for name, trace in traces.items():
        assert (name, trace.waits, trace.faults, trace.files) == (name, [], [], 0)
        assert trace.launches > 100


@pytest.mark.parametrize("route", ["default", "encoder"])
def test_each_stage_compiles_as_one_graph_with_the_same_loss(dataset, tmp_path, route):
    def compare(stage, data):
        data.setup()
        batch = data.prepare(next(iter(data.train_dataloader())), training=True)
        compiled = torch.compile(stage.measure, backend="eager", fullgraph=True, dynamic=False)
        torch.testing.assert_close(compiled(batch)["loss"], stage.measure(batch)["loss"])
        compared.append(stage.stage)

    compared = []
    for_each_stage(context_for(dataset, tmp_path, *ROUTES[route][0]), compare)
    assert compared == ROUTES[route][1]


@pytest.mark.parametrize("regressor", [["regressor=krr"], ["regressor=kde", "regressor.pose_features=64"]])
def test_the_kernels_ask_nothing_of_a_device_that_apple_lacks_and_describe_without_waiting(
    dataset, tmp_path, regressor
):
    context = context_for(dataset, tmp_path, *LABELS, *regressor, "regressor.features=64")
    volumes = cached_sources(context.clips, context.model, context.config.volumes, context.cache, 0)
    sources = {split: own.open(META) for split, own in volumes.items()}
    model = deepcopy(context.model).to(META)
    config = context.config.regressor

    def choose_more(*arguments):
        return kernels._choose_pose_width(model.regressor, config, *arguments) if config.name == "kde" else {}

    with traced() as trace:
        assert "ridge" in kernels._solve(model.regressor, model, sources, config, choose_more)
    assert trace.faults == []
    with traced() as trace:
        projected, _ = kernels._sample(model.regressor, model, sources["train"], 1000)
    assert (projected.shape, trace.waits, trace.files) == ((60, 64), [], 0)
