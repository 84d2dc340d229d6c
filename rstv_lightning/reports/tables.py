"""Figures as text."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

Rows = list[list[Any]]  # a header, then values

COLUMNS = {
    "frames": ("Frames", "d"),
    "mpjpe": ("MPJPE", ".1f"),
    "pa_mpjpe": ("PA-MPJPE", ".1f"),
    "n_mpjpe": ("N-MPJPE", ".1f"),
    "mpjve": ("MPJVE", ".1f"),
    "pck": ("PCK", ".1%"),
    "auc": ("AUC", ".1%"),
    "coverage": ("Tracked", ".1%"),
}
PLANES = ("flexion", "abduction", "rotation")
SAME_PLANE = {
    "pelvis_tilt": "pelvis_flexion",
    "pelvis_obliquity": "pelvis_abduction",
    "trunk_lateral_flexion": "trunk_abduction",
}
OPTIMISTIC = "The rest of the same take trains, so the figure is optimistic."


def shown(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def figure_rows(title: str, groups: Iterable[tuple[str, Mapping[str, Any]]]) -> Rows:
    """A row for each name and its figures."""
    rows = ([name, *map(figures.get, COLUMNS)] for name, figures in groups)
    return [[title, *(heading for heading, _ in COLUMNS.values())], *rows]


def action_rows(metrics: Mapping[str, Any]) -> Rows:
    actions = [] if list(metrics["per_action"]) == ["unnamed"] else list(metrics["per_action"].items())
    return figure_rows("Action", [*actions, ("All", metrics)])


def baseline_rows(baseline: Mapping[str, Any]) -> Rows:
    models = (("This model", "model"), ("Ready, with no training", "ready"))
    rows = figure_rows("Model", ((name, baseline[key] | {"frames": baseline["frames"]}) for name, key in models))
    return [row[:-1] for row in rows]  # without the share tracked


def baseline_note(metrics: Mapping[str, Any]) -> str:
    baseline = metrics["baseline"]
    frames = "the same frames"
    if baseline["frames"] < metrics["frames"]:
        frames = f"a sample of {baseline['frames']} frames from {baseline['clips']} clips"
    ready, own = (shown(baseline[key]["mpjpe"], ".1f") for key in ("ready", "model"))
    return (
        f"On {len(baseline['joints'])} shared joints and {frames}, the ready model scores {ready} and this one {own}."
    )


def joint_rows(metrics: Mapping[str, Any]) -> Rows:
    return [["Joint", "MPJPE"], *map(list, metrics["per_joint"].items())]


def angle_rows(metrics: Mapping[str, Any]) -> Rows:
    """A row for each joint, with its mean absolute errors in degrees."""
    errors = {SAME_PLANE.get(name, name): error for name, error in metrics["per_angle"].items()}
    joints = dict.fromkeys(name.partition("_")[0] for name in errors)
    rows = ([joint, *(errors.get(f"{joint}_{plane}") for plane in PLANES)] for joint in joints)
    return [["Degrees", *map(str.title, PLANES)], *rows]


def labels_note(metrics: Mapping[str, Any]) -> str:
    """Empty unless a model made some of the labels."""
    protocol = metrics["protocol"]
    splits = protocol.get("model_labelled")
    if not splits:
        return ""
    scored = protocol["split"] in (*splits, "all")
    meaning = " These figures measure agreement with that model, and not accuracy." * scored
    return (
        f"The {' and '.join(splits)} clips are model-labelled: their labels are estimates, not measurements.{meaning}"
    )


def formatted(rows: Rows) -> list[list[str]]:
    """Numbers as their column's title asks, or to one decimal."""
    styles = [dict(COLUMNS.values()).get(title, ".1f") for title in rows[0]]
    return [
        [x if isinstance(x, str) else shown(x, style) for x, style in zip(row, styles, strict=True)] for row in rows
    ]


def aligned(rows: Rows) -> str:
    cells = formatted(rows)
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in cells)


def markdown(rows: Rows) -> str:
    header, *body = (
        [re.sub(r"[^\w .%-]", lambda m: f"&#{ord(m[0])};", cell) for cell in row] for row in formatted(rows)
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def unit_note(metrics: Mapping[str, Any]) -> str:
    if metrics["protocol"]["units"] == "mm":
        return "Errors in mm (MPJVE: mm a frame)."
    return "This dataset's unit is unknown: errors are nominal, not mm, so compare by PCP."


def validation_of(metrics: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The validation figures of a run, or of an evaluation on that split."""
    return metrics if metrics["protocol"]["split"] == "val" else metrics.get("validation")


def is_optimistic(validation: Mapping[str, Any] | None) -> bool:
    return bool(validation and validation.get("hold_out", {}).get("optimistic"))


def hold_out_note(hold_out: Mapping[str, Any] | None) -> str:
    if hold_out is None:
        return "There is no validation: the training clips are too short to spare any."
    return f"Validation is on {hold_out['description']}." + f" {OPTIMISTIC}" * hold_out["optimistic"]


def summary(metrics: Mapping[str, Any]) -> str:
    """The content of `metrics.json`, by action."""
    protocol = metrics["protocol"]
    tracker = metrics["tracker"]
    if not metrics["frames"]:
        cause = (
            "is trimmed to nothing" if tracker["held"] is not None else "has no labels, as HumanEva-II's are withheld"
        )
        return f"The {protocol['split']} split {cause}, so it cannot be scored locally. Its predictions are written."
    lines = [
        f"{unit_note(metrics)} Split: {protocol['split']}. Boxes: {protocol['boxes']}.",
        aligned(action_rows(metrics)),
    ]
    if metrics["per_angle"]:
        lines.append(f"\n{aligned(angle_rows(metrics))}\n")
    if note := labels_note(metrics):
        lines.append(note)
    lines.append(f"The mean training pose scores {shown(metrics['mean_pose_mpjpe'], '.1f')}.")
    if metrics.get("baseline"):
        lines.append(baseline_note(metrics))
    if protocol["units"] != "mm" and metrics["pcp"]:
        lines.append("PCP: " + ", ".join(f"{part} {shown(x, '.0%')}" for part, x in metrics["pcp"].items()))
    if protocol["boxes"] == "tracked":
        centre, scale, held = (shown(tracker[key], ".2%") for key in ("centre_error", "scale_error", "held"))
        lines.append(f"The tracker's median error is {centre} in centre and {scale} in scale; it holds {held}.")
    if (validation := validation_of(metrics)) and "hold_out" in validation:
        lines.append(f"{hold_out_note(validation['hold_out'])} Its MPJPE is {shown(validation['mpjpe'], '.1f')}.")
    return "\n".join(lines)
