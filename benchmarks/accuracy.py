"""Compare the presets with MediaPipe on the test split of any folder dataset.

Each preset trains from a cold cache into OUT/<preset>. Runs and MediaPipe results already in OUT are reused.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from peer import limb_joints, mediapipe_poses
from torch import Tensor

from rstv_lightning import PoseEstimator
from rstv_lightning.config import FolderData, Protocol
from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.sources import load_dataset
from rstv_lightning.evaluation.protocol import Scoring
from rstv_lightning.features.windows import window_extent
from rstv_lightning.geometry import metrics
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.files import write_text
from rstv_lightning.regressors.regressor import Regressor

PRESETS = {"paper": ["experiment=paper"], "default": [], "encoder": ["experiment=encoder"]}
Poses = list[Float[Tensor, "N J 3"]]  # for each test clip


class CentralFrame(Regressor):
    """Stands in for the temporal network, to show the encoder alone."""

    def __init__(self, crop_span: float) -> None:
        super().__init__()
        self.crop_span = crop_span

    def forward(self, windows: Float[Tensor, "B T J 4"]) -> Float[Tensor, "B J 3"]:
        return self.crop_span * windows[:, window_extent(windows.shape[1])[0], :, :3]


def train(preset: str, root: Path, run: Path) -> None:
    cache = run.with_name(f"{preset}-cache")
    start = time.perf_counter()
    places = [f"data.root='{root}'", f"hydra.run.dir='{run}'", f"cache_dir='{cache}'"]
    subprocess.run(
        [sys.executable, "-m", "rstv_lightning", "train", "data=folder", *places, *PRESETS[preset]], check=True
    )
    (run / "minutes.txt").write_text(f"{(time.perf_counter() - start) / 60:.1f}")
    shutil.rmtree(cache)


def stored(run: Path, dataset: Dataset, name: str) -> list[Tensor]:
    """One array of a run's predictions, with a row for every frame of each test clip."""
    records = json.loads((run / "metrics.json").read_text())["protocol"]["clips"]
    arrays = []
    for clip, record in zip(dataset.split("test"), records, strict=True):
        rows = torch.from_numpy(np.load(run / record["predictions"])[name])
        arrays.append(torch.cat([torch.full((len(clip) - len(rows), *rows.shape[1:]), torch.nan), rows]))
    return arrays


def single_frames(run: Path, dataset: Dataset) -> Poses:
    out = run.with_name(f"{run.name}-single-frames")
    if not (out / "metrics.json").exists():
        model = PoseEstimator.load(run)
        model.add_module("regressor", CentralFrame(model.spec.crop_span))
        scoring = Scoring(model, dataset, Protocol(seed=0, detector=None, trim=0))
        write_text(out / "metrics.json", json.dumps(scoring.evaluate("test", out).metrics))
    return stored(out, dataset, "joints")


def row(name: str, poses: Poses, dataset: Dataset, minutes: str = "") -> str:
    """A lost frame counts as the mean training pose. Limbs are measured from the middle of the hips."""
    skeleton = dataset.skeleton
    limbs = list(limb_joints(dataset.skeleton.names))
    truth = [skeleton.relative(clip.joints) for clip in dataset.split("test")]
    mean = torch.cat([skeleton.relative(clip.joints) for clip in dataset.split("train")]).nanmean(0)
    poses = [own.where(own.isfinite().flatten(1).any(1)[:, None, None], mean) for own in poses]
    pairs = list(zip(poses, truth, strict=True))
    predicted = torch.cat(poses)
    true = torch.cat(truth)
    from_hips = [joints[:, limbs] - joints[:, limbs[:2]].mean(1, keepdim=True) for joints in (predicted, true)]
    cells = ["", f"{metrics.position_error(*from_hips).nanmean():.1f}", "", "", ""]
    if predicted.isfinite().all():
        delayed = {lag: [metrics.position_error(p.roll(-lag, 0), t)[3:-3] for p, t in pairs] for lag in range(-3, 4)}
        cells[0] = f"{metrics.position_error(predicted, true).nanmean():.1f}"
        cells[2] = f"{metrics.procrustes_error(predicted, true).nanmean():.1f}"
        cells[3] = f"{torch.cat([metrics.velocity_error(p, t) for p, t in pairs]).nanmean():.2f}"
        cells[4] = str(min(delayed, key=lambda lag: float(torch.cat(delayed[lag]).nanmean())))
    return f"| {' | '.join([name, *cells, minutes])} |"


def confidence(run: Path, dataset: Dataset) -> str:
    truth = torch.cat([dataset.skeleton.relative(clip.joints) for clip in dataset.split("test")])
    errors = metrics.position_error(torch.cat(stored(run, dataset, "joints")), truth)
    known = errors.isfinite()
    ranked = errors[known][torch.cat(stored(run, dataset, "confidence"))[known].argsort()]
    doubtful = ranked[: len(ranked) // 10].mean()
    rest = ranked[len(ranked) // 10 :].mean()
    return f"The least confident tenth of joints is off by {doubtful:.1f} mm, and the rest by {rest:.1f} mm."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--presets", nargs="*", choices=PRESETS, default=list(PRESETS))
    arguments = parser.parse_args()
    data = FolderData(name="folder", root=arguments.dataset, subjects=None, actions=None, cameras=None, stride=1)
    dataset = load_dataset(data, Cache(None))
    out = arguments.out.resolve()
    lines = ["| Method | MPJPE | Limb joints | PA-MPJPE | MPJVE | Lag, frames | Training, minutes |", "|---" * 7 + "|"]
    lines += [row(name, poses, dataset) for name, poses in mediapipe_poses(dataset, out / "mediapipe").items()]
    for preset in arguments.presets:
        run = out / preset
        if not (run / "metrics.json").exists():
            train(preset, arguments.dataset.resolve(), run)
        minutes = (run / "minutes.txt").read_text() if (run / "minutes.txt").exists() else ""
        lines.append(row(preset, stored(run, dataset, "joints"), dataset, minutes))
    if "encoder" in arguments.presets:
        lines.append(row("its encoder on single frames", single_frames(out / "encoder", dataset), dataset))
        lines += ["", confidence(out / "encoder", dataset)]
    print("\n".join(lines))


if __name__ == "__main__":
    main()
