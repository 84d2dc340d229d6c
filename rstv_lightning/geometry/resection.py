"""Fitting a camera to points whose places in the picture are known."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from torch import Tensor

from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera

FEWEST_POINTS = 10
STARTS = 6  # of the best offsets on the grid, each refined
LEAST_NOISE = 3.0  # pixels; residuals beyond the clicks' noise count less, so that one stray click does little
LARGEST_LOG = 10  # of the focal length or the distance, over its start. From a wrong offset they can grow without end


class Resection(NamedTuple):
    camera: Camera
    offset: float  # seconds
    residuals: Float[Tensor, " N"]  # pixels; NaN for a point that has no 3D position
    rival: tuple[float, float] | None  # a clearly different offset that fits nearly as well, and its median residual


def fit_lens(points: Float[Tensor, "N 3"], pixels: Float[Tensor, "N 2"], size: tuple[int, int]) -> Camera:
    """The focal lengths, centre and distortion for points that are already in the camera's frame."""
    points, pixels = (rows[:: 1 + len(rows) // 2000] for rows in (points, pixels))

    def camera(values: np.ndarray) -> Camera:
        fx, fy, cx, cy = max(size) * values[:4]
        matrix = torch.tensor([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], dtype=torch.float64)
        return Camera(size, matrix, torch.tensor(values[4:]))

    def residuals(values: np.ndarray) -> np.ndarray:
        # The penalty keeps the distortion mild where the points say nothing of it.
        return np.append((camera(values).project(points) - pixels).nan_to_num().flatten().numpy(), 10 * values[4:])

    return camera(least_squares(residuals, np.array([1, 1, 0.5, 0.5, 0, 0, 0, 0.0])).x)


def resect(
    points_at: Callable[[float], Float[Tensor, "N 3"]],
    pixels: Float[Tensor, "N 2"],
    size: tuple[int, int],
    offsets: Float[Tensor, " K"],
) -> Resection:
    """The camera and time offset under which `points_at(offset)`, world mm with NaN where unknown, meet the pixels.

    A linear fit ranks the evenly spaced `offsets`. The camera has square pixels about the picture's centre and no
    distortion, which is all that a few dozen points on one body can tell.
    """
    counts, costs = torch.tensor([_linear_fit(points_at(offset), pixels, size)[1:] for offset in offsets.tolist()]).T
    if counts.max() < FEWEST_POINTS:
        raise InputError(
            f"only {counts.max():.0f} of the points have a 3D position; {FEWEST_POINTS} or more are needed"
        )
    costs[counts < max(FEWEST_POINTS, 0.7 * counts.max())] = torch.inf
    padded = torch.nn.functional.pad(costs, (1, 1), value=torch.inf)
    dips = ((costs <= padded[:-2]) & (costs <= padded[2:]) & costs.isfinite()).nonzero()[:, 0]
    step = float(offsets[1] - offsets[0]) if len(offsets) > 1 else 1e-3
    starts = offsets[dips[costs[dips].argsort()[:STARTS]]].tolist()
    noise = max(LEAST_NOISE, float(costs.min()))
    cost = partial(_cost, noise=noise)
    fits = sorted((_refined(points_at, pixels, size, start, step, noise) for start in starts), key=cost)
    best = fits[0]
    rivals = [fit for fit in fits if abs(fit.offset - best.offset) > 6 * step and cost(fit) < 1.2 * cost(best)]
    return best._replace(rival=(rivals[0].offset, float(rivals[0].residuals.nanmedian())) if rivals else None)


def _cost(fit: Resection, noise: float) -> float:
    """A point with no 3D position counts too. Else a walk would fit as well a stride later, on fewer points."""
    return float(fit.residuals.nan_to_num(2 * noise).clamp_max(10 * noise).mean())


def _linear_fit(points: Tensor, pixels: Tensor, size: tuple[int, int]) -> tuple[np.ndarray, int, float]:
    """The direct linear transform onto the centred picture, how many points it had, and their median residual."""
    known = points.isfinite().all(1)
    if known.sum() < FEWEST_POINTS:
        return np.zeros((3, 4)), int(known.sum()), np.inf
    world = points[known].numpy()
    flat = (pixels[known].numpy() - (np.array(size) - 1) / 2) / max(size)
    centre = world.mean(0)
    spread = world.std() + 1e-9
    rows = np.c_[(world - centre) / spread, np.ones(len(world))]
    weights = np.ones((len(world), 1))
    system = np.block([[rows, 0 * rows, -flat[:, :1] * rows], [0 * rows, rows, -flat[:, 1:] * rows]])
    for _ in range(3):
        matrix = np.linalg.svd(system * np.tile(weights, (2, 1)), full_matrices=False)[2][-1].reshape(3, 4)
        seen = rows @ matrix.T
        errors = max(size) * np.linalg.norm(seen[:, :2] / seen[:, 2:] - flat, axis=1, keepdims=True)
        weights = 1 / (1 + errors / (2 * np.median(errors) + 1e-9)) ** 2
    return matrix * np.sign(matrix[2, 3]), len(world), float(np.median(errors))


def _refined(
    points_at: Callable[[float], Tensor],
    pixels: Tensor,
    size: tuple[int, int],
    offset: float,
    step: float,
    noise: float,
) -> Resection:
    world = points_at(offset)
    centre = world[world.isfinite().all(1)].mean(0)
    matrix = _linear_fit(world, pixels, size)[0]
    # The linear fit knows the picture's two axes well and the perspective poorly, so start from an ordinary lens.
    middle = matrix[:2, 3] / matrix[2, 3]
    left, zooms, right = np.linalg.svd(matrix[:2, :3] - middle[:, None] * matrix[2, :3], full_matrices=False)
    x, y = left @ right
    depth = float(world[world.isfinite().all(1)].numpy().std()) * matrix[2, 3] / zooms.mean()
    turn = Rotation.from_matrix([x, y, np.cross(x, y)])

    def camera(values: np.ndarray) -> Camera:
        rotation = torch.from_numpy((Rotation.from_rotvec(values[:3]) * turn).as_matrix())
        focal, farther = np.exp(values[3:5].clip(-LARGEST_LOG, LARGEST_LOG))
        distance = depth * focal * farther
        place = torch.tensor([*(distance * values[5:7] / focal), distance])
        return replace(Camera.assumed(size, float(focal)), rotation=rotation, translation=place - rotation @ centre)

    def misses(values: np.ndarray) -> Tensor:
        lens = camera(values)
        return lens.project(lens.from_world(points_at(offset + step * values[7]))) - pixels

    start = np.array([0, 0, 0, 0, 0, *middle, 0])
    values = least_squares(
        lambda values: misses(values).nan_to_num(noise).flatten().numpy(),
        start,
        loss="cauchy",
        f_scale=2 * noise,
        max_nfev=60,
    ).x
    return Resection(camera(values), offset + step * float(values[7]), misses(values).norm(dim=1), None)
