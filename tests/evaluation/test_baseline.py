from dataclasses import replace

import pytest
import torch

from rstv_lightning import PoseEstimator
from rstv_lightning.config import Protocol
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.evaluation.baseline import ReadyEstimator, ready_baseline
from rstv_lightning.evaluation.protocol import Scoring
from rstv_lightning.evaluation.results import with_context, write_report
from rstv_lightning.evaluation.shared_joints import on_skeleton
from rstv_lightning.io.cache.entries import Cache

PROTOCOL = Protocol(seed=0, detector=None, trim=3)


@pytest.fixture(scope="module")
def dataset(recordings):
    return read_dataset(recordings, {"subject": ["S3"], "action": ["walk", "squat"]})


def test_the_baseline_is_what_evaluating_ready_gives_and_is_paid_for_once(model, dataset, tmp_path, monkeypatch):
    clips = [replace(clip, joints=clip.joints.index_fill(1, torch.tensor(2), torch.nan)) for clip in dataset.clips]
    dataset = replace(dataset, clips=clips)
    scoring = Scoring(model, dataset, PROTOCOL)
    evaluation = scoring.evaluate("test", tmp_path)
    cache = Cache(tmp_path / "cache")
    metrics = with_context(scoring, evaluation, cache, 3000)
    baseline = metrics["baseline"]
    ready = PoseEstimator.load("ready", "cpu")
    alone = Scoring(ready, on_skeleton(dataset, ready.skeleton), PROTOCOL).evaluate("test").metrics
    assert (baseline["frames"], len(baseline["joints"])) == (2 * 24, 14)
    for key in ("mpjpe", "pa_mpjpe", "mpjve"):
        assert baseline["ready"][key] == pytest.approx(alone[key], abs=1e-3)
        assert baseline["model"][key] == pytest.approx(metrics[key], abs=1e-3)
    write_report(scoring, evaluation, metrics, tmp_path)
    assert f"with no training</td><td>48</td><td>{alone['mpjpe']:.1f}" in (tmp_path / "report.html").read_text()

    monkeypatch.setattr(ReadyEstimator, "load", None)
    one = Scoring(model, replace(dataset, clips=clips[1:]), PROTOCOL.model_copy(update={"trim": 0}))
    assert ready_baseline(one, one.evaluate("test"), cache, 3000)["frames"] == 30


def test_of_a_large_split_both_models_are_scored_on_one_sample(model, dataset, tmp_path):
    scoring = Scoring(model, dataset, PROTOCOL)
    evaluation = scoring.evaluate("test")
    baseline = ready_baseline(scoring, evaluation, Cache(tmp_path), 10)
    assert (baseline["clips"], baseline["frames"]) == (2, 10)
    errors = torch.cat([outcome.errors()[3:8] for outcome in evaluation.outcomes])
    assert baseline["model"]["mpjpe"] == pytest.approx(float(errors.mean()), abs=1e-3)


def test_there_is_none_when_it_is_turned_off_or_the_subject_is_no_person(model, dataset, tmp_path):
    scoring = Scoring(model, dataset, PROTOCOL)
    evaluation = scoring.evaluate("test")
    assert ready_baseline(scoring, evaluation, Cache(tmp_path), 0) is None
    model.spec = model.spec.model_copy(update={"of_people": False, "height": 300.0})
    assert ready_baseline(scoring, evaluation, Cache(tmp_path), 3000) is None
