"""Human3.6M, under the paper's protocol: S1, S5, S6, S7 and S8 train, and S9 and S11 test."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import cdflib
import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.published.common import HUMAN, lens_matrix, reading, require_reprojection, shaped
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.datasets.takes import Filters, Labelled, Listing, Problems, Take, selected
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera

SUBJECTS = {1: "train", 5: "train", 6: "train", 7: "train", 8: "train", 9: "test", 11: "test"}
CAMERAS = ("54138969", "55011271", "58860488", "60457274")
JOINTS = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]  # of its 32, in the order of `HUMAN`
SPELLINGS = {"TakingPhoto": "Photo", "WalkingDog": "WalkDog"}  # S1's own
CORRUPT = (11, "Directions", "54138969")
SHIFTED = {(9, "Greeting"), (9, "SittingDown 1"), (9, "Waiting 1")}  # labels that lie 200 mm off along the world's x
VIDEOS = 839
DOWNLOAD = (
    "From the Human3.6M site, download each subject's Videos, Poses D3_Positions and Poses D2_Positions, and unpack "
    "them into data.root as S1/Videos, S1/MyPoseFeatures and so on; put metadata.xml, from code-v1.2.zip, beside them"
)


def list_h36m(root: Path, filters: Filters, problems: Problems) -> Listing:
    top = root / "extracted" if (root / "extracted").is_dir() else root
    places = [folder / "metadata.xml" for folder in (root, root / "Release-v1.2", top)]
    cameras = read_cameras(next(filter(Path.exists, places), places[0]))
    takes = []
    for number, split in SUBJECTS.items():
        folder = top / f"S{number}"
        found = [*_features(folder, "D3_Positions").glob("*.cdf"), *folder.glob("Videos/*.mp4")]
        for stem in sorted({path.name.partition(".")[0] for path in found if not path.name.startswith(("_", "."))}):
            action = stem.partition(" ")[0]
            for name in (name for name in CAMERAS if (number, stem, name) != CORRUPT):
                label = partial(_label, folder, stem, name, cameras[number, name], (number, stem) in SHIFTED, problems)
                names = split, f"S{number}", SPELLINGS.get(action, action), name
                takes.append(Take(f"S{number} {stem}", folder / "Videos" / f"{stem}.{name}.mp4", *names, label))
    if not takes:
        raise InputError(f"{root} holds no Human3.6M recordings. {DOWNLOAD}")
    if len(takes) < VIDEOS and not any(filters.values()):
        problems.warnings.append(
            f"{root} has {len(takes)} of the {VIDEOS} videos, so its figures are not the benchmark's"
        )
    return Listing(Dataset(HUMAN, []), selected(takes, filters, DOWNLOAD), DOWNLOAD)


def read_cameras(path: Path) -> dict[tuple[int, str], Camera]:
    """By subject and name. Its lens model differs from OpenCV's in the tangential terms, by at most 0.2 pixels."""
    with reading(path, DOWNLOAD):
        words = (ElementTree.parse(path).findtext(".//w0") or "").strip().strip("[]").split()
        values = shaped(np.array(words, float), path, 300)
    cameras = {}
    for name, places, lens in zip(CAMERAS, values[:264].view(4, 11, 6), values[264:].view(4, 9), strict=True):
        for number in SUBJECTS:
            angles, centre = places[number - 1].split(3)
            rotation = torch.from_numpy(Rotation.from_euler("XYZ", angles.numpy()).as_matrix())
            matrix = lens_matrix(*lens[:4].tolist())
            distortion = lens[[4, 5, 7, 8, 6]]
            cameras[number, name] = Camera((1000, 1000), matrix, distortion, rotation, -rotation @ centre)
    return cameras


def _features(subject: Path, kind: str) -> Path:
    flattened = subject / f"Poses_{kind}"  # as h36m-fetch leaves it
    return flattened if flattened.is_dir() else subject / "MyPoseFeatures" / kind


def _poses(path: Path, dimensions: int) -> Tensor:
    with reading(path, DOWNLOAD):
        poses = shaped(np.asarray(cdflib.CDF(path).varget("Pose")), path, 1, -1, 32 * dimensions)
    return poses[0].unflatten(1, (32, dimensions))[:, JOINTS]


def _label(
    subject: Path, stem: str, name: str, camera: Camera, shifted: bool, problems: Problems, video: VideoFacts
) -> Labelled:
    world = _poses(_features(subject, "D3_Positions") / f"{stem}.cdf", 3)
    camera = replace(camera, size=video.size)
    if (flat := _features(subject, "D2_Positions") / f"{stem}.{name}.cdf").exists():
        require_reprojection(camera.project(camera.from_world(world)), _poses(flat, 2), 1.0, flat)
    elif (unchecked := f"{subject} has no D2_Positions, so its cameras are unchecked") not in problems.warnings:
        problems.warnings.append(unchecked)
    if len(video.times) < len(world) - 20:  # it is the video that usually lasts longer
        raise InputError(
            f"{subject.name} {stem}.{name} has {len(video.times)} frames for {len(world)} labels. {DOWNLOAD}"
        )
    return Labelled(0, camera.from_world(world - shifted * torch.tensor([200.0, 0, 0])), camera)
