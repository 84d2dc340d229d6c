"""How a sweep ends: a table, a CSV file and a plot of error against the swept keys."""

import math
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from rstv_lightning.io.files import written_whole
from rstv_lightning.io.tables import write_table
from rstv_lightning.reports.tables import COLUMNS, Rows, aligned, is_optimistic, labels_note, unit_note, validation_of

SPLITS = ("validation", "test")


class Job(NamedTuple):
    name: str  # its folder, within the sweep's
    settings: dict[str, str]  # the swept keys' values
    metrics: dict[str, Any] | None  # None unless it finished

    def error(self, split: str) -> float | None:
        """MPJPE on `validation`, or in the figures that the job reports."""
        figures = self.metrics and (self.metrics.get(split) if split == "validation" else self.metrics)
        return figures["mpjpe"] if figures else None

    @property
    def optimistic(self) -> bool:
        return is_optimistic(self.metrics and validation_of(self.metrics))


class Group(NamedTuple):
    """Finished jobs that differ only in their seed."""

    settings: dict[str, str]
    jobs: list[Job]

    def error(self, split: str) -> tuple[float | None, float | None]:
        """Mean and standard deviation."""
        errors = [error for job in self.jobs if (error := job.error(split)) is not None]
        return fmean(errors) if errors else None, stdev(errors) if len(errors) > 1 else None


def named(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items()) or "all"


def summarise(folder: Path, jobs: list[Job]) -> str:
    """Write `sweep.csv` and `sweep.png`, and return the text to print."""
    groups: dict[str, Group] = {}
    for job in (job for job in jobs if job.metrics):
        settings = {key: value for key, value in job.settings.items() if key != "seed"}
        groups.setdefault(named(settings), Group(settings, [])).jobs.append(job)
    ranked = [(error, name) for name, group in groups.items() if (error := group.error("validation")[0]) is not None]
    # Jobs that chose other clips were scored on other frames, so their errors do not rank them.
    comparable = len({_frames(job) for group in groups.values() for job in group.jobs}) == 1
    optimistic = any(job.optimistic for job in jobs)
    best = (
        min(groups[min(ranked)[1]].jobs, key=lambda job: job.error("validation") or 0)
        if ranked and comparable and not optimistic
        else None
    )
    write_table(folder / "sweep.csv", _rows(jobs, best))
    lines = [f"Job {job.name} ({named(job.settings)}) failed." for job in jobs if not job.metrics]
    if groups:
        _plot(folder / "sweep.png", list(groups.values()))
        first = next(job.metrics for job in jobs if job.metrics)
        rows = [["Settings", "Jobs", "Frames", "Validation MPJPE", f"{first['protocol']['split'].title()} MPJPE"]]
        for name, group in groups.items():
            frames = (group.jobs[0].metrics or {})["frames"]
            validation, final = map(_spread, map(group.error, SPLITS))
            if any(job.optimistic for job in group.jobs):
                validation += " (optimistic)"
            rows.append([name, ",".join(job.name for job in group.jobs), frames, validation, final])
        lines[:0] = filter(None, [unit_note(first), labels_note(first), aligned(rows)])
        if best:
            lines.append(f"Best on validation: job {best.name} ({named(best.settings)})")
        elif optimistic:
            lines.append(
                "Validation is part of a take that also trains. It is optimistic and can rank settings wrongly, "
                "so none is picked as the best; record another take or subject."
            )
        elif not comparable:
            lines.append("The jobs were scored on different frames, so none is picked as the best.")
    return "\n".join([*lines, f"Sweep: {folder / 'sweep.csv'}" + f", {folder / 'sweep.png'}" * bool(groups)])


def _frames(job: Job) -> Any:
    metrics = job.metrics or {}
    return tuple(
        (figures["frames"], *(clip["video"] for clip in figures["protocol"]["clips"]))
        for figures in filter(None, (metrics, metrics.get("validation")))
    )


def _spread(error: tuple[float | None, float | None]) -> str:
    mean, deviation = error
    return "-" if mean is None else f"{mean:.1f}" + ("" if deviation is None else f" +- {deviation:.1f}")


def _rows(jobs: list[Job], best: Job | None) -> Rows:
    keys = list(dict.fromkeys(key for job in jobs for key in job.settings))
    rows: Rows = [["job", *keys, "status", "best", "val_mpjpe", "val_optimistic", *COLUMNS]]
    for job in jobs:
        status = "finished" if job.metrics else "failed"
        figures = [(job.metrics or {}).get(key) for key in COLUMNS]
        validation = job.error("validation"), int(job.optimistic)
        rows.append([job.name, *map(job.settings.get, keys), status, int(job is best), *validation, *figures])
    return rows


def _plot(path: Path, groups: list[Group]) -> None:
    """The key with the most values runs along x, and the others make a line each."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    values = {key: list(dict.fromkeys(group.settings[key] for group in groups)) for key in groups[0].settings}
    across = max(values, key=lambda key: len(values[key]), default="")
    places = _places(values.get(across, [""]))
    lines: dict[str, list[Group]] = {}
    for group in sorted(groups, key=lambda group: places[group.settings.get(across, "")]):
        lines.setdefault(named({key: x for key, x in group.settings.items() if key != across}), []).append(group)
    with rc_context({"text.parse_math": False}), written_whole(path) as partial:
        figure = Figure((11, 4.2), layout="constrained")
        for axes, split in zip(figure.subplots(1, 2), SPLITS, strict=True):
            for name, own in lines.items():
                errors = [[math.nan if x is None else x for x in group.error(split)] for group in own]
                where = [places[group.settings.get(across, "")] for group in own]
                axes.errorbar(where, *zip(*errors, strict=True), marker="o", capsize=4, label=name)
            optimistic = split == "validation" and any(job.optimistic for group in groups for job in group.jobs)
            axes.set(title=split.title() + " (optimistic)" * optimistic, xlabel=across, ylabel="MPJPE")
            axes.set_xticks(list(places.values()), list(places), rotation=45 * (len(places) > 6))
            axes.grid(alpha=0.3)
        if len(lines) > 1:
            axes.legend()
        figure.savefig(partial, dpi=110)


def _places(values: list[str]) -> dict[str, float]:
    try:
        return {value: float(value) for value in values}
    except ValueError:
        return {value: place for place, value in enumerate(values)}
