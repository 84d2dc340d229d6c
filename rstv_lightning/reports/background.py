"""What a reader needs beside the figures: the data, the settings, and what the terms mean."""

from collections.abc import Iterator, Mapping
from typing import Any

from rstv_lightning.datasets.clip import SPLITS, Dataset
from rstv_lightning.reports.tables import Rows

GLOSSARY = {
    "MPJPE": "Mean per-joint position error: the distance from the label, with both poses measured from the root.",
    "PA-MPJPE": "Procrustes-aligned MPJPE: after the best scale, rotation and shift for each frame. It judges shape.",
    "N-MPJPE": "Normalised MPJPE: after the best scale for each frame, so the person's size does not count.",
    "MPJVE": "Mean per-joint velocity error: that of the change from one frame to the next. Jitter raises it.",
    "PCK": "Percentage of correct keypoints: the share of joints within 150 mm. Higher is better.",
    "AUC": "Area under the curve of PCK, over limits of 0, 5, … 150 mm. Higher is better.",
    "PCP": "Percentage of correct parts: limbs whose ends are off by at most half the limb's length, on average.",
    "Tracked": "The share of labelled frames in which the person was found. The rest score as the mean training pose.",
    "HOG": "Histograms of oriented gradients, the features hog3d and hog2d.",
    "CNN": "Convolutional neural network.",
    "DN, KRR, KDE": "The regressors: a deep network, kernel ridge regression, and kernel dependency estimation.",
}
HEADLINE_SETTINGS = (
    "model",
    "init",
    "data.name",
    "data.root",
    "motion.name",
    "features.name",
    "regressor.name",
    "seed",
)
KINDS = {"Subjects": "subject", "Actions": "action", "Cameras": "camera_name"}
LISTED = 12  # names of a kind in a split


def split_rows(dataset: Dataset, with_names: bool = False) -> Rows:
    """A row for each split, with the number of its subjects, actions and cameras, or their names."""
    rows: Rows = [["Split", "Clips", "Frames", "Labelled", "Seconds", *KINDS]]
    for split, clips in ((split, clips) for split in SPLITS if (clips := dataset.split(split))):
        labelled = sum(int(clip.in_view(dataset.skeleton.root).sum()) for clip in clips)
        seconds = sum(clip.seconds for clip in clips)
        kinds = [list(filter(None, dict.fromkeys(getattr(clip, name) for clip in clips))) for name in KINDS.values()]
        cells = [
            (", ".join(names) or "-") if with_names and len(names) <= LISTED else str(len(names)) for names in kinds
        ]
        rows.append([split, str(len(clips)), sum(map(len, clips)), str(labelled), seconds, *cells])
    return rows


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting that has a value, under the key that overrides it."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", str(value).lower() if isinstance(value, bool) else str(value)
