"""The files that end a run or an evaluation."""

import json
from pathlib import Path
from typing import Any

from rstv_lightning.evaluation.baseline import ready_baseline
from rstv_lightning.evaluation.findings import find
from rstv_lightning.evaluation.protocol import Evaluation, Scoring
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.files import write_text
from rstv_lightning.io.run_folder import METRICS, REPORT
from rstv_lightning.reports.page import Findings, write_page
from rstv_lightning.reports.tables import summary


def score(scoring: Scoring, split: str, out: Path | None) -> Evaluation:
    """Validation figures also say how their clips were held out."""
    metrics, outcomes = scoring.evaluate(split, out)
    if split == "val" and scoring.dataset.hold_out:
        metrics |= {"hold_out": scoring.dataset.hold_out._asdict()}
    return Evaluation(metrics, outcomes)


def with_context(scoring: Scoring, evaluation: Evaluation, cache: Cache, baseline_frames: int) -> dict[str, Any]:
    """The figures, the ready model's beside them, and the checks' warnings. Every rank must call it."""
    baseline = ready_baseline(scoring, evaluation, cache, baseline_frames)
    return evaluation.metrics | {"baseline": baseline, "warnings": list(scoring.dataset.warnings)}


def write_report(scoring: Scoring, evaluation: Evaluation, metrics: dict[str, Any], out: Path) -> Findings:
    """The page lists `scoring.protocol`, which for a run or an evaluation is all its settings."""
    findings = find(scoring, evaluation, out)
    write_page(out / REPORT, metrics, findings, scoring.dataset, scoring.protocol.model_dump(mode="json"))
    return findings


def write_metrics(metrics: dict[str, Any], out: Path) -> None:
    write_text(out / METRICS, json.dumps(metrics, indent=2, allow_nan=False) + "\n")
    print(f"\n{summary(metrics)}\n\nFigures: {out / METRICS}\nReport: {out / REPORT}")
