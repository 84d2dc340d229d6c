"""HumanEva-I, whose validation frames are our test split as they are the paper's, and the unlabelled HumanEva-II."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import torch

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.published.common import HUMAN_15, lens_matrix, numbers_in
from rstv_lightning.datasets.published.humaneva_markers import joints_from_markers
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.datasets.takes import Filters, Labelled, Listing, Problems, Take, selected
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.timeline import interpolate_within

COLOUR = ("C1", "C2", "C3")
GREY = ("BW1", "BW2", "BW3", "BW4")
FIRST = 6  # synchronised frames count from 1, and the first five are the codec's duplicates
# The last validation frame, the last training frame, and C1's known offset. S3's ThrowCatch has damaged mocap.
TRIALS = {
    "S1": {
        "Walking": (590, 1203, 82),
        "Jog": (367, 740, 51),
        "ThrowCatch": (473, 945, 61),
        "Gestures": (395, 801, 45),
        "Box": (385, 789, 57),
    },
    "S2": {
        "Walking": (438, 876, 115),
        "Jog": (398, 795, 100),
        "ThrowCatch": (550, 1128, 127),
        "Gestures": (500, 901, 122),
        "Box": (382, 734, 119),
    },
    "S3": {"Walking": (448, 939, 80), "Jog": (401, 842, 65), "Gestures": (533, 1102, 83), "Box": (512, 1021, 1)},
}
COMBOS = {"S2": ("Combo_1", 1, 1202), "S4": ("Combo_4", 2, 1258)}  # HumanEva-II's trials, and their frames
DOWNLOAD_1 = (
    "From the HumanEva site, download HumanEva-I's subjects and unpack them into data.root as S1/Image_Data, "
    "S1/Mocap_Data and so on, then unpack Critical_Update_OFS_files.zip over each Sync_Data"
)
DOWNLOAD_2 = "From the HumanEva site, download HumanEva-II and unpack it into a data.root of its own, as S2 and S4"


class Sync(NamedTuple):
    """Where synchronised frame 1 is. Everything counts from 1."""

    offsets: dict[str, int]  # each camera's video frame
    row: float  # of the mocap
    ratio: float  # mocap rows for each frame


def synchronise(folder: Path, trial: str, cameras: Sequence[str], download: str) -> Sync:
    """Every camera's file takes part, even if only one camera is used."""
    frame, row, ratio = torch.stack([numbers_in(folder / f"{trial}_({c}).ofs", download, 3) for c in cameras]).T
    offsets = frame + (row[0] - row) / ratio
    mean = float(ratio.mean())
    lead = float(offsets.min()) - 1
    first = float(row[0]) - mean * lead
    offsets = offsets - lead + max(0.0, (1 - first) / mean)
    return Sync({c: math.floor(x + 0.5) for c, x in zip(cameras, offsets.tolist(), strict=True)}, max(first, 1.0), mean)


def read_camera(path: Path, size: tuple[int, int], download: str) -> Camera:
    values = numbers_in(path, download, 22)
    rotation = values[10:19].view(3, 3)
    if not torch.allclose(rotation @ rotation.T, torch.eye(3).double(), atol=1e-2):
        raise InputError(f"{path}: numbers 11 to 19 are not a rotation. {download}")
    return Camera(size, lens_matrix(*values[:4].tolist()), values[5:10], rotation, values[19:])


def list_humaneva1(root: Path, filters: Filters, problems: Problems) -> Listing:
    joints = lru_cache(1)(joints_from_markers)
    takes = []

    def label(subject: str, action: str, name: str, first: int, last: int, video: VideoFacts) -> Labelled:
        sync = synchronise(root / subject / "Sync_Data", f"{action}_1", COLOUR + GREY, DOWNLOAD_1)
        stale = (
            f"{subject} {action}: C1 starts at frame {sync.offsets['C1']}; is Critical_Update_OFS_files.zip unpacked?"
        )
        if sync.offsets["C1"] != TRIALS[subject][action][2] and stale not in problems.warnings:
            problems.warnings.append(stale)
        world = joints(root / subject / "Mocap_Data" / f"{action}_1.c3d", subject, DOWNLOAD_1)
        rows = sync.row - 1 + sync.ratio * torch.arange(first - 1, last, dtype=torch.float64)
        poses = interpolate_within(world, torch.arange(len(world), dtype=torch.float64), rows, snap=0)
        camera = read_camera(root / subject / "Calibration_Data" / f"{name}.cal", video.size, DOWNLOAD_1)
        return Labelled(sync.offsets[name] + first - 2, camera.from_world(poses), camera)

    for subject, action in [(name, own) for name in TRIALS for own in TRIALS[name]]:
        videos = {name: root / subject / "Image_Data" / f"{action}_1_({name}).avi" for name in COLOUR + GREY}
        if not any(map(Path.exists, [*videos.values(), root / subject / "Mocap_Data" / f"{action}_1.c3d"])):
            continue
        middle, last, _ = TRIALS[subject][action]
        for name in videos if filters.get("camera") else COLOUR:
            for split, span in (("test", (FIRST, middle)), ("train", (middle + 1, last))):
                names = (split, subject, action, name)
                where = f"{subject} {action} {name}"
                takes.append(Take(where, videos[name], *names, partial(label, subject, action, name, *span)))
    if not takes:
        raise InputError(f"{root} holds no HumanEva-I recordings. {DOWNLOAD_1}")
    return Listing(Dataset(HUMAN_15, []), selected(takes, filters, DOWNLOAD_1), DOWNLOAD_1)


def list_humaneva2(root: Path, filters: Filters, problems: Problems) -> Listing:
    cameras = (*COLOUR, "C4")
    takes = []

    def label(subject: str, name: str, video: VideoFacts) -> Labelled:
        trial, first, last = COMBOS[subject]
        start = synchronise(root / subject / "Sync_Data", trial, cameras, DOWNLOAD_2).offsets[name] + first - 2
        camera = read_camera(root / subject / "Calibration_Data" / f"{name}.cal", video.size, DOWNLOAD_2)
        return Labelled(start, torch.full((last - first + 1, len(HUMAN_15.names), 3), torch.nan), camera)

    for subject in (name for name in COMBOS if (root / name).is_dir()):
        for name in cameras:
            video = root / subject / "Image_Data" / f"{COMBOS[subject][0]}_({name})"
            names = ("test", subject, "Combo", name)
            takes.append(
                Take(f"{subject} Combo {name}", video, *names, partial(label, subject, name), 60.0, withheld=True)
            )
    if not takes:
        raise InputError(f"{root} holds no HumanEva-II recordings. {DOWNLOAD_2}")
    dataset = Dataset(HUMAN_15, [], training_advice="train with experiment=humaneva2")
    return Listing(dataset, selected(takes, filters, DOWNLOAD_2), DOWNLOAD_2)
