"""A dataset of `SPLIT/NAME.mp4`, each beside `NAME.npy`: every frame's joints in mm, in the camera's frame."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from rstv_lightning.datasets.clip import SPLITS, Dataset
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.datasets.takes import Filters, Labelled, Listing, Problems, Take, selected
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.files import require_file

SKELETON = Skeleton(
    {"pelvis": None, "head": "pelvis", "left_ankle": "pelvis", "right_ankle": "pelvis"},
    mirror=[("left_ankle", "right_ankle")],
)


def list_pairs(root: Path, filters: Filters, problems: Problems, relative_focal: float = 1.2) -> Listing:
    takes = []
    for split in SPLITS:
        for video in sorted(root.glob(f"{split}/*.mp4")):
            label = partial(_label, video.with_suffix(".npy"), relative_focal)
            takes.append(Take(str(video), video, split, subject="", action=video.stem, camera="", label=label))
    return Listing(Dataset(SKELETON, [], up="-y"), selected(takes, filters))


def _label(path: Path, relative_focal: float, video: VideoFacts) -> Labelled:
    require_file(path, "pose file")
    return Labelled(start=0, joints=torch.from_numpy(np.load(path)), camera=Camera.assumed(video.size, relative_focal))
