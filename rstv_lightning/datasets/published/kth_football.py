"""KTH Multiview Football II. As in the paper, the first half of a sequence trains and the second tests.

Its pictures follow the player, so each frame has an affine camera of its own, and its unit of length is unknown. Both
end here: poses are scaled to an adult's size, and each is placed before one fixed, very long lens so that it appears
where its own camera shows it.
"""

import re
from functools import partial
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.published.common import HUMAN_15, numbers_in, require_reprojection
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.datasets.takes import Filters, Labelled, Listing, Problems, Take, selected
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera

JOINTS = [2, 1, 0, 3, 4, 5, 12, 13, 9, 10, 11, 8, 7, 6]  # after the pelvis, which is between the hips
SKELETON_LENGTH = 4200.0  # mm, the sum of an adult's bones
RELATIVE_FOCAL = 100.0
DOWNLOAD = (
    "From KTH's Multiview Football II page, download the 3D part's player2sequence1.zip and unpack it into "
    "data.root/player2sequence1, so that it holds 'Sequence 1' with 'Camera 1' and three text files"
)


def list_kth_football(root: Path, filters: Filters, problems: Problems) -> Listing:
    takes = []
    for folder in sorted({path.parent for path in root.rglob("Camera [123]") if "__MACOSX" not in path.parts}):
        players = re.findall(r"player[ _]?(\d+)", str(folder.absolute()).lower())
        subject = f"player{players[-1]}" if players else folder.parent.name
        action = folder.name
        for view, split in ((view, split) for view in range(3) for split in ("train", "test")):
            name = f"Camera {view + 1}"
            label = partial(_label, folder, view, split)
            takes.append(Take(f"{subject} {action} {name}", folder / name, split, subject, action, name, label, 25.0))
    if not takes:
        raise InputError(f"{root} holds no KTH sequence. {DOWNLOAD}")
    return Listing(Dataset(HUMAN_15, [], up="-y", metric=False), selected(takes, filters, DOWNLOAD), DOWNLOAD)


def _label(folder: Path, view: int, split: str, video: VideoFacts) -> Labelled:
    points = numbers_in(folder / "positions3d.txt", DOWNLOAD, -1, 14, 3)
    pixels = numbers_in(folder / "positions2d.txt", DOWNLOAD, len(points), 3, 14, 2)[:, view]
    affine = numbers_in(folder / "cameras.txt", DOWNLOAD, len(points), 3, 4, 2)[:, view].mT
    if len(video.times) != len(points):
        raise InputError(f"{folder} has {len(points)} poses, but Camera {view + 1} has {len(video.times)} pictures")
    require_reprojection(points @ affine[..., :3].mT + affine[:, None, :, 3], pixels, 12.0, folder / "positions2d.txt")
    camera = Camera.assumed(video.size, RELATIVE_FOCAL)
    half = len(points) // 2
    joints = before_long_lens(
        torch.cat([points[:, 2:4].mean(1, keepdim=True), points[:, JOINTS]], dim=1), affine, camera
    )
    return Labelled(0, joints[:half], camera) if split == "train" else Labelled(half, joints[half:], camera)


def before_long_lens(joints: Float[Tensor, "N 15 3"], affine: Float[Tensor, "N 2 4"], camera: Camera) -> Tensor:
    """The joints in `camera`'s frame. The affine cameras' pixels count from 1."""
    left, zooms, right = torch.linalg.svd(affine[..., :3], full_matrices=False)
    x, y = (left @ right).unbind(1)  # the nearest perpendicular axes
    unit = SKELETON_LENGTH / HUMAN_15.bone_lengths(joints).sum(1).median()
    centre = (affine[..., :3] @ joints[:, 0, :, None])[..., 0] + affine[..., 3] - 1
    root = camera.rays(centre) * (camera.matrix[0, 0] * unit / zooms.mean(1, keepdim=True))
    return root[:, None] + unit * HUMAN_15.relative(joints) @ torch.stack([x, y, torch.linalg.cross(x, y)], dim=2)
