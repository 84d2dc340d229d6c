"""Figures as text."""

from collections.abc import Mapping
from typing import Any

_COLUMNS = {
    "frames": ("Frames", "d"),
    "mpjpe": ("MPJPE", ".1f"),
    "pa_mpjpe": ("PA-MPJPE", ".1f"),
    "n_mpjpe": ("N-MPJPE", ".1f"),
    "mpjve": ("MPJVE", ".1f"),
    "pck": ("PCK", ".1%"),
    "auc": ("AUC", ".1%"),
    "coverage": ("Tracked", ".1%"),
}


def _shown(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def action_table(metrics: Mapping[str, Any]) -> str:
    """The content of `metrics.json`, by action."""
    actions = [] if list(metrics["per_action"]) == ["unnamed"] else list(metrics["per_action"].items())
    rows = [["Action", *(title for title, _ in _COLUMNS.values())]]
    for name, figures in [*actions, ("All", metrics)]:
        rows.append([name, *(_shown(figures[key], style) for key, (_, style) in _COLUMNS.items())])
    width = max(len(row[0]) for row in rows)
    protocol, tracker = metrics["protocol"], metrics["tracker"]
    lines = [f"Errors in mm (MPJVE: mm a frame). Split: {protocol['split']}. Boxes: {protocol['boxes']}."]
    lines += [row[0].ljust(width) + "".join(cell.rjust(10) for cell in row[1:]) for row in rows]
    lines.append(f"The mean training pose scores {_shown(metrics['mean_pose_mpjpe'], '.1f')} mm.")
    if protocol["boxes"] == "tracked":
        centre, scale, held = (_shown(tracker[key], ".2%") for key in ("centre_error", "scale_error", "held"))
        lines.append(f"The tracker's median error is {centre} in centre and {scale} in scale; it holds {held}.")
    return "\n".join(lines)
