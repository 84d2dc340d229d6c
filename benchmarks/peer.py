"""MediaPipe as a user would try it: as it comes, and with a ridge regression onto the dataset's skeleton."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.geometry.camera import virtual_camera
from rstv_lightning.geometry.joint_names import sided
from rstv_lightning.io.cache.keys import fingerprint

REQUIREMENT = "mediapipe==0.10.14"
LEFT_LANDMARKS = {"shoulder": 11, "elbow": 13, "wrist": 15, "hip": 23, "knee": 25, "ankle": 27}  # right is the next
FITTING_STRIDE = 4  # neighbouring frames teach the ridge regression little
RIDGE = 1e-4  # of the mean variance of the landmarks, for each frame


def limb_joints(names: list[str]) -> dict[int, int]:
    """The skeleton's index of each limb joint that MediaPipe has too, and its landmark. Hips come first."""
    found: dict[int, int] = {}
    for part in sorted(LEFT_LANDMARKS, key=lambda part: part != "hip"):
        if (pair := sided(names, part)) is None:
            raise SystemExit(f"the skeleton has no joints named like left_{part}, so limbs cannot be compared")
        found |= {joint: LEFT_LANDMARKS[part] + step for step, joint in enumerate(pair)}
    return found


def mediapipe_poses(dataset: Dataset, folder: Path) -> dict[str, list[Float[Tensor, "N J 3"]]]:
    """Poses in mm for each test clip. They are NaN where nobody was found, or MediaPipe has no such joint."""
    skeleton = dataset.skeleton
    test = dataset.split("test")
    train = dataset.split("train")
    fitted = random.Random(0).sample(train, max(1, len(train) // 4))
    found = landmarks_of(test, 1, folder) + landmarks_of(fitted, FITTING_STRIDE, folder)

    # Like our own crops, MediaPipe's cannot tell where in the picture they lie. The fit may use the true direction.
    inputs = torch.cat(found[len(test) :]).flatten(1).double()
    targets = torch.cat([skeleton.relative(c.joints) @ virtual_camera(c.joints[:, skeleton.root]) for c in fitted])
    known = inputs.isfinite().all(1) & targets.isfinite().flatten(1).all(1)
    inputs = inputs[known]
    targets = targets[known].flatten(1).double()
    centred = inputs - inputs.mean(0)
    penalty = RIDGE * len(inputs) * centred.var(0).mean() * torch.eye(inputs.shape[1])
    weights = torch.linalg.solve(centred.T @ centred + penalty, centred.T @ targets)

    limbs = limb_joints(skeleton.names)
    plain = []
    adapted = []
    for clip, points in zip(test, found, strict=False):
        plain.append(torch.full_like(clip.joints, torch.nan))
        plain[-1][:, list(limbs)] = points[:, list(limbs.values())]
        poses = ((points.flatten(1) - inputs.mean(0)) @ weights + targets.mean(0)).float().unflatten(1, (-1, 3))
        adapted.append(poses @ virtual_camera(clip.joints[:, skeleton.root]).mT)
    return {"MediaPipe": plain, "MediaPipe, adapted": adapted}


def run_mediapipe(wanted: dict[str, tuple[str, int]], folder: Path) -> float:
    """Run `mediapipe_landmarks.py` in an environment under `folder`, and return its frames a second."""
    python = folder / "venv" / "bin" / "python"
    installed = folder / "installed"
    if not installed.exists():
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", REQUIREMENT], check=True)
        installed.touch()
    script = Path(__file__).with_name("mediapipe_landmarks.py")
    return float(subprocess.check_output([python, script], input=json.dumps(wanted), text=True).split()[-1])


def landmarks_of(clips: list[Clip], stride: int, folder: Path) -> list[Float[Tensor, "N 33 3"]]:
    files = {str(clip.video): folder / f"{fingerprint(clip.video, stride)}.npy" for clip in clips}
    if wanted := {str(file): (video, stride) for video, file in files.items() if not file.exists()}:
        run_mediapipe(wanted, folder)
    return [torch.from_numpy(np.load(files[str(c.video)])[c.start : c.start + len(c)]) for c in clips]
