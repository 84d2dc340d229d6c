"""`report.html`: one file that needs no network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image as Pillow

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.io.files import write_text
from rstv_lightning.reports import tables
from rstv_lightning.reports.background import GLOSSARY, HEADLINE_SETTINGS, flattened, split_rows
from rstv_lightning.reports.drawing import LABEL, joint_colours
from rstv_lightning.reports.rendering import plain, render
from rstv_lightning.reports.tables import COLUMNS, action_rows, figure_rows, formatted, shown, summary, unit_note


class Still(NamedTuple):
    picture: Pillow.Image
    caption: str
    cloud: Float[np.ndarray, "points 6"]  # the labelled and predicted skeletons, z up


class Curve(NamedTuple):
    name: str
    times: Float[np.ndarray, " N"]
    errors: Float[np.ndarray, " N"]


class Playback(NamedTuple):
    name: str
    times: Float[np.ndarray, " N"]
    predicted: Float[np.ndarray, "N J 3"]  # mm from the root, y up
    truth: Float[np.ndarray, "N J 3"]


class Findings(NamedTuple):
    best: list[Still]
    worst: list[Still]
    curves: list[Curve]
    playback: Playback
    heat_maps: dict[str, Pillow.Image]
    heat_clip: str


def write_page(
    path: Path, metrics: dict[str, Any], findings: Findings, dataset: Dataset, settings: Mapping[str, Any]
) -> None:
    skeleton = dataset.skeleton
    _, times, predicted, truth = findings.playback
    data = {
        "curves": [{"name": c.name, "times": plain(c.times, 3), "errors": plain(c.errors, 1)} for c in findings.curves],
        "playback": {"times": plain(times, 3), "predicted": plain(predicted, 1), "truth": plain(truth, 1)},
        "bones": skeleton.bones,
        "colours": joint_colours(skeleton),
        "label": LABEL,
    }
    page = render(
        "report.html",
        metrics=metrics,
        note=unit_note(metrics) if metrics["frames"] else summary(metrics),
        headlines=[(title, shown(metrics[key], style)) for key, (title, style) in COLUMNS.items()],
        actions=formatted(action_rows(metrics)),
        cameras=formatted(figure_rows("Camera", metrics["per_camera"].items())),
        validation=_validation(metrics),
        baseline=_baseline(metrics),
        splits=formatted(split_rows(dataset, with_names=True)),
        joints=list((dataset.own_names or {}).values()) or skeleton.names,
        warnings=dataset.warnings,
        settings=dict(flattened(settings)),
        headline_settings=HEADLINE_SETTINGS,
        glossary=GLOSSARY,
        by_action={name: own["mpjpe"] for name, own in metrics["per_action"].items() if own["mpjpe"] is not None},
        by_joint={name: error for name, error in metrics["per_joint"].items() if error is not None},
        by_angle={name.replace("_", " "): error for name, error in metrics["per_angle"].items()},
        labels_note=tables.labels_note(metrics),
        findings=findings,
        data=data,
    )
    write_text(path, page)


def _validation(metrics: dict[str, Any]) -> dict[str, Any] | None:
    figures = tables.validation_of(metrics)
    if figures is None:
        return None
    optimistic = tables.is_optimistic(figures)
    return {
        "note": tables.hold_out_note(figures["hold_out"]) if "hold_out" in figures else "",
        "optimistic": optimistic,
        "rows": formatted(figure_rows("Split", [("val" + " (optimistic)" * optimistic, figures)])),
    }


def _baseline(metrics: dict[str, Any]) -> dict[str, Any] | None:
    if not (baseline := metrics.get("baseline")):
        return None
    rows = formatted(tables.baseline_rows(baseline))
    return {"note": tables.baseline_note(metrics), "joints": baseline["joints"], "rows": rows}
