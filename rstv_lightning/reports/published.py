"""An experiment's figures beside those that Tekin et al. publish."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from rstv_lightning.reports.sweep import Job
from rstv_lightning.reports.tables import aligned


def beside_published(jobs: list[Job], table: Mapping[str, Any]) -> str:
    """`table` is an experiment's `published` setting. Jobs that differ only in data or seed fill one column."""
    ours: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        variant = _title({key: x for key, x in job.settings.items() if key != "seed" and not key.startswith("data.")})
        for row, value in _cells(job.metrics, table["by"]).items():
            ours[variant][row].append(value)
    measured = {variant: {row: fmean(own) for row, own in cells.items()} for variant, cells in ours.items()}
    paper = {_title(column.get("settings", {})): column["figures"] for column in table["columns"]}
    columns = {
        f"{variant} {source}".strip(): figures[variant]
        for variant in {**paper, **measured}
        for source, figures in (("ours", measured), ("paper", paper))
        if variant in figures
    }
    names = list(dict.fromkeys(row for figures in (measured, paper) for cells in figures.values() for row in cells))
    rows = [[name, *(cells.get(name) for cells in columns.values())] for name in names]
    if table["by"] == "per_action":
        rows.append(["Mean of actions", *(fmean(cells.values()) for cells in columns.values())])
    return f"{table['title']}\n{aligned([['', *columns], *rows])}"


def _title(settings: Mapping[str, Any]) -> str:
    return "+".join(str(settings[key]) for key in sorted(settings))


def _cells(metrics: Mapping[str, Any] | None, by: str | None) -> dict[str, float]:
    if not metrics or not metrics["frames"]:
        return {}
    if by == "pcp":
        return {part: 100 * share for part, share in metrics["pcp"].items() if share is not None}
    groups = metrics[by] if by else {"All": metrics}
    return {name: figures["mpjpe"] for name, figures in groups.items() if figures["mpjpe"] is not None}
