import pytest
from routes import DEVICES, counted
from support import STORED

from rstv_lightning import PoseEstimator
from rstv_lightning.config import Protocol
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.evaluation.protocol import Scoring
from rstv_lightning.io.cache.entries import Cache


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("label_boxes", "mm"), [(False, 2), (True, 0.2)])
def test_the_batched_route_scores_as_the_cpu_does_and_keeps_its_own_cache(
    model, recordings, tmp_path, device, label_boxes, mm
):
    dataset = read_dataset(recordings, {"subject": ["S3"]})

    def scored(model):
        protocol = Protocol(seed=0, detector=None, trim=0)
        return Scoring(model, dataset, protocol, Cache(tmp_path), label_boxes).evaluate("test").metrics

    expected = scored(model)
    batched = PoseEstimator.load(STORED / "model", device)
    run = counted(batched)
    found = scored(batched)
    assert found["protocol"] == expected["protocol"]
    assert found["coverage"] == 1
    assert found["mpjpe"] == pytest.approx(expected["mpjpe"], abs=mm)
    assert run.rows("describe")

    run.calls.clear()
    assert scored(batched)["mpjpe"] == pytest.approx(found["mpjpe"], abs=0.01)
    assert {step for step, _ in run.calls} == {"regress"}
