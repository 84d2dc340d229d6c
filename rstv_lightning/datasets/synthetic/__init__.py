"""The built-in data: a seeded, procedurally animated figure, written as an ordinary folder dataset."""

import csv
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
import yaml

from rstv_lightning.config import Data, SyntheticData
from rstv_lightning.datasets.synthetic.animation import ACTIONS, SKELETON, animate, random_body
from rstv_lightning.datasets.synthetic.rendering import random_clothes, random_room, render, ring_camera
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.io.calibration import write_cameras
from rstv_lightning.io.video import write_video
from rstv_lightning.runtime.parallel import parallel_map

RATE = 50.0


def cached_synthetic(data: SyntheticData, cache: Cache) -> Path:
    settings = data.model_dump(exclude=set(Data.model_fields))
    key = fingerprint(code_of(write_synthetic), settings)
    return cache.folder("synthetic", key, partial(write_synthetic, **settings))


def write_synthetic(root: Path, seed: int = 0, bodies: int = 12, views: int = 3, frames: int = 64) -> None:
    """Every body performs every action before `views` cameras. A sixth of the bodies validate, and a sixth test."""

    def generator(*names: int) -> np.random.Generator:
        return np.random.default_rng([seed, *names])

    root.mkdir(parents=True)
    cameras = {f"cam{view + 1}": ring_camera(view / views, generator(0, view)) for view in range(views)}
    held_out = max(1, bodies // 6)
    splits = ["train"] * (bodies - 2 * held_out) + ["val"] * held_out + ["test"] * held_out
    times = torch.arange(frames, dtype=torch.float64) / RATE

    def record(take: tuple[int, int]) -> list[list[str]]:
        body, number = take
        subject = f"S{body + 1}"
        action = list(ACTIONS)[number]
        rows = []
        points = animate(action, random_body(generator(1, body)), times, generator(2, body, number))
        (root / subject).mkdir(exist_ok=True)
        poses = f"{subject}/{action}.npz"
        joints = torch.stack([points[name] for name in SKELETON.names], dim=1).float().numpy()
        np.savez(root / poses, joints=joints, joint_names=SKELETON.names, fps=RATE, units="mm")
        for view, (name, camera) in enumerate(cameras.items()):
            video = f"{subject}/{action}.{name}.mp4"
            room = random_room(camera, generator(3, body, view))
            pictures = render(points, random_clothes(generator(4, body, number)), camera, room)
            write_video(root / video, zip(times.tolist(), pictures, strict=True), RATE)
            rows.append([video, poses, "calibration.toml", name, splits[body], subject, action])
        return rows

    takes = parallel_map(record, list(product(range(bodies), range(len(ACTIONS)))), "Rendering the built-in data")
    with (root / "clips.csv").open("w", newline="") as file:
        header = ["video", "poses", "calibration", "camera", "split", "subject", "action"]
        csv.writer(file).writerows([header, *(row for rows in takes for row in rows)])
    write_cameras(root / "calibration.toml", cameras)
    skeleton = {"joints": SKELETON.joints, "mirror": [list(pair) for pair in SKELETON.mirror]}
    description = {"calibration_units": "mm", "up": "z", "skeleton": skeleton}
    (root / "dataset.yaml").write_text(yaml.safe_dump(description, sort_keys=False))
