"""Set the ready models beside MediaPipe on folder datasets, with no training and no box.

The figure is the error of the shoulders, elbows, wrists, hips, knees and ankles in mm, from the middle of the hips. A
frame in which nobody was found counts as the dataset's mean pose.
"""

import argparse
from pathlib import Path

import torch
from jaxtyping import Float
from peer import landmarks_of, limb_joints
from torch import Tensor

from rstv_lightning import PoseEstimator
from rstv_lightning.datasets.clip import SPLITS, Clip, Dataset
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.geometry.metrics import position_error
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.video import read_frames
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.runtime.parallel import parallel_map
from rstv_lightning.spec import READY_MODELS
from rstv_lightning.tracking.identity.person import Person

Limbs = Float[Tensor, "N 12 3"]  # the hips first


def predicted(model: PoseEstimator, clips: list[Clip], up: str | None) -> Limbs:
    """Like MediaPipe, it is given each whole video."""
    limbs = list(limb_joints(model.skeleton.names))

    def poses(clip: Clip) -> Limbs:
        records = model.pipeline().poses(model.tracks([Person()]).observe(read_frames(clip.video, fps=clip.fps)))
        joints = torch.from_numpy(model.assembly(clip.camera, up).whole(records).joints)
        return joints[clip.start : clip.start + len(clip), limbs]

    return torch.cat(parallel_map(poses, clips, None))


def figure(poses: Limbs, truth: Limbs) -> str:
    poses, truth = (joints - joints[:, :2].mean(1, keepdim=True) for joints in (poses, truth))
    found = poses.isfinite().flatten(1).all(1)
    error = position_error(poses.where(found[:, None, None], truth.nanmean(0)), truth).nanmean()
    return f"{error:.1f} ({found.float().mean():.1%})"


def row(dataset: Dataset, splits: list[str], arguments: argparse.Namespace) -> list[str]:
    clips = [clip for clip in dataset.clips if clip.split in splits]
    limbs = limb_joints(dataset.skeleton.names)
    truth = torch.cat([clip.joints[:, list(limbs)] for clip in clips])
    results = [torch.cat(landmarks_of(clips, 1, arguments.peer))[:, list(limbs.values())]]
    for name in arguments.models:
        results.append(predicted(PoseEstimator.load(name), clips, None if arguments.lens_only else dataset.up))
    return [figure(poses, truth) for poses in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", metavar="DATASET[:SPLIT,...]", help="by default, all its splits")
    parser.add_argument("--models", nargs="+", default=READY_MODELS)
    parser.add_argument("--lens-only", action="store_true", help="use neither gravity nor the floor")
    parser.add_argument("--peer", type=Path, default=Path("outputs/mediapipe"), help="for MediaPipe's environment")
    arguments = parser.parse_args()
    rows: Rows = [["Limb joints, mm (frames found)", "MediaPipe", *arguments.models]]
    for word in arguments.datasets:
        root, _, splits = word.partition(":")
        dataset = read_dataset(Path(root), cache=Cache(None))
        rows.append([Path(word).name, *row(dataset, splits.split(",") if splits else list(SPLITS), arguments)])
    print(aligned(rows))


if __name__ == "__main__":
    main()
