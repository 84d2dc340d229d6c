"""Videos of several of the built-in figures, with the column of each one's pelvis."""

from functools import cache

import numpy as np
import torch

from rstv_lightning.datasets.synthetic.animation import animate, random_body
from rstv_lightning.datasets.synthetic.rendering import SIZE, random_room, render, ring_camera

RATE = 25
CAMERA = ring_camera(0, np.random.default_rng(1))
BASE = {"skin": (230, 180, 145), "hair": (30, 25, 20), "shoes": (40, 40, 40)}
CLOTHES = {
    "red": BASE | {"shirt": (200, 50, 50), "trousers": (50, 60, 140)},
    "green": BASE | {"shirt": (60, 190, 80), "trousers": (220, 200, 70)},
    "white": BASE | {"shirt": (235, 235, 235), "trousers": (130, 50, 150)},
}


@cache
def _room(seed):
    return random_room(CAMERA, np.random.default_rng(seed))


def room(seed=0):
    return np.asarray(_room(seed).resize(SIZE))


def figure(clothes, path, seed=0, action="walk", further=0):
    """Each frame's world points. `path` is the pelvis's place across the view in mm, or NaN for an absence."""
    rng = np.random.default_rng(seed)
    points = animate(action, random_body(rng), torch.arange(len(path), dtype=torch.float64) / RATE, rng)
    shift = torch.zeros_like(points["pelvis"])
    shift[:, :2] = torch.from_numpy(np.c_[np.full(len(path), -further), path]) - points["pelvis"][:, :2]
    return CLOTHES[clothes], {name: point + shift for name, point in points.items()}


def filmed(*figures, seed=0):
    """The pictures, and the columns (frames, figures). Later figures are in front."""
    pictures = []
    for row in range(len(figures[0][1]["pelvis"])):
        picture = room(seed)
        for clothes, points in figures:
            if points["pelvis"][row].isfinite().all():
                pose = {name: point[row, None] for name, point in points.items()}
                [drawn] = render(pose, clothes, CAMERA, _room(seed))
                picture = np.where((drawn != np.asarray(_room(seed).reduce(2))).any(-1, keepdims=True), drawn, picture)
        pictures.append(picture)
    pelvises = torch.stack([points["pelvis"] for _, points in figures], dim=1)
    return pictures, CAMERA.project(CAMERA.from_world(pelvises))[..., 0].numpy()


def crossing(behind, in_front, frames=60):
    way = np.linspace(-1200, 1200, frames)
    return filmed(figure(behind, way, seed=1, further=500), figure(in_front, -way, seed=2, further=-300))


def columns(prediction):
    return prediction.boxes[..., 0] + prediction.boxes[..., 2] / 2


def keeps_to(prediction, true_columns, share=0.75):
    """It is never elsewhere, nor tracked while the person is absent, and is tracked in this share of their frames."""
    tracked = prediction.tracked
    never_elsewhere = (np.abs(columns(prediction) - true_columns)[tracked] < 15).all()
    return never_elsewhere and tracked.sum() >= share * np.isfinite(true_columns).sum()
