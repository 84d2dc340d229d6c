"""Leave-one-subject-out: each subject's figures, and all of them pooled."""

from pathlib import Path
from statistics import fmean
from typing import Any

from rstv_lightning.io.tables import write_table
from rstv_lightning.reports.sweep import Job, named
from rstv_lightning.reports.tables import COLUMNS, Rows, aligned, figure_rows, labels_note

FOLD = "leave_out"  # the swept key


def pool(folder: Path, jobs: list[Job]) -> str:
    """Write `pooled.csv`, and return the text to print. Jobs that differ only in subject or seed share a table."""
    tables: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for job in jobs:
        settings = named({key: value for key, value in job.settings.items() if key not in (FOLD, "seed")})
        finished = tables.setdefault(settings, {}).setdefault(job.settings[FOLD], [])
        finished += [job.metrics] if job.metrics and job.metrics["frames"] else []
    lines = []
    stored: Rows = [["settings", "subject", *COLUMNS]]
    for settings, subjects in tables.items():
        rows = _rows(subjects)
        stored += [[settings, *row] for row in rows[1:]]
        lines.append("Each subject, left out of training" + f", with {settings}" * (len(tables) > 1))
        lines.append(aligned(rows) + "\n")
    lines += {labels_note(job.metrics) for job in jobs if job.metrics} - {""}
    write_table(folder / "pooled.csv", stored)
    return "\n".join([*lines, f"Pooled: {folder / 'pooled.csv'}"])


def _rows(subjects: dict[str, list[dict[str, Any]]]) -> Rows:
    """A subject's seeds are averaged. Pooling weighs each subject by their frames."""
    scored = {
        name: _mean(seeds, [1] * len(seeds)) | {"frames": seeds[0]["frames"]}
        for name, seeds in subjects.items()
        if seeds
    }
    figures = list(scored.values())
    frames = [own["frames"] for own in figures]
    of = f" ({len(scored)} of {len(subjects)})" * (len(scored) < len(subjects))
    rows = [(name, scored.get(name, {})) for name in subjects]
    rows.append((f"Pooled{of}", _mean(figures, frames) | {"frames": sum(frames)}))
    rows.append((f"Mean of subjects{of}", _mean(figures, [1] * len(figures)) | {"frames": None}))
    return figure_rows("Subject", rows)


def _mean(figures: list[dict[str, Any]], weights: list[int]) -> dict[str, Any]:
    means = {}
    for key in COLUMNS:
        if known := [
            (own[key], weight) for own, weight in zip(figures, weights, strict=True) if own.get(key) is not None
        ]:
            means[key] = fmean(*zip(*known, strict=True))
    return means
