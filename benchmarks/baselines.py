"""Set a finished run beside two answers that need no pictures. Usage: baselines.py RUN_DIR"""

import json
import sys
from pathlib import Path

import torch
import yaml

from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.geometry.metrics import position_error


def main(run: Path) -> None:
    metrics = json.loads((run / "metrics.json").read_text())
    dataset = read_dataset(Path(yaml.safe_load((run / "config.yaml").read_text())["data"]["root"]))
    skeleton = dataset.skeleton
    errors = []
    for clip in dataset.split("test"):
        before = [own for own in dataset.split("train") if own.video == clip.video and own.start < clip.start]
        if not before:
            raise SystemExit(f"{clip.video} has no training frames before its test frames")
        last = max(before, key=lambda own: own.start)
        pose = skeleton.relative(last.joints[last.in_view(skeleton.root)][-1])
        errors.append(position_error(pose, skeleton.relative(clip.joints)))
    print(f"The model:                       {metrics['mpjpe']:.1f} mm, with {metrics['coverage']:.1%} tracked")
    print(f"The mean training pose:          {metrics['mean_pose_mpjpe']:.1f} mm")
    print(f"Each video's last training pose: {torch.cat(errors).nanmean():.1f} mm")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
