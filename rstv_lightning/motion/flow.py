"""Weak stabilisation (Park et al., 2013): Lucas-Kanade flow so coarse that it follows the body but not its limbs.

Flows are in the units of `grid_sample`, in which a picture spans -1 to 1, so they hold at any resolution.
"""

import torch
from jaxtyping import Float
from kornia.filters import spatial_gradient
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate, normalize

from rstv_lightning.nn.heatmaps import unit_square

REDUCTIONS = (8, 4, 2)  # the pyramid, from coarse to fine
RADIUS = 0.25  # of the window that each flow vector is fitted in, in picture sides
DAMPING = 1e-5

Flow = Float[Tensor, "B 2 h h"]


def lucas_kanade(first: Float[Tensor, "B 1 S S"], second: Float[Tensor, "B 1 S S"]) -> Flow:
    """Where each place in the first grey picture has gone in the second, at half their resolution."""
    flow = first.new_zeros(len(first), 2, 1, 1)
    for size in (max(2, first.shape[-1] // reduction) for reduction in REDUCTIONS):
        early = _smoothed(first, 0, size)
        late = _smoothed(second, 0, size)
        flow = interpolate(flow, size, mode="bilinear")
        early = _smoothed(early, 1)
        late = _smoothed(warped(late, flow), 1)
        x, y = spatial_gradient(early, mode="diff")[:, 0].unbind(1)
        t = (late - early)[:, 0]
        products = torch.stack([x * x, x * y, y * y, x * t, y * t], dim=1)
        xx, xy, yy, xt, yt = _smoothed(products, max(2.0, RADIUS * size)).unbind(1)
        xx = xx + DAMPING
        yy = yy + DAMPING
        pixels = torch.stack([yy * xt - xy * yt, xx * yt - xy * xt], dim=1) / (xx * yy - xy * xy)[:, None]
        flow = flow - pixels * (2 / size)
    return flow


def stabilised(
    volumes: Float[Tensor, "B T C S S"],
    to_next: Float[Tensor, "B T 2 h h"],
    to_last: Float[Tensor, "B T 2 h h"],
    centre: int,
) -> Float[Tensor, "B T C S S"]:
    """Warp every frame onto frame `centre`, by chaining the flows between neighbours outwards from it."""
    chained = {centre: torch.zeros_like(to_next[:, 0])}
    for frame in range(centre, volumes.shape[1] - 1):
        chained[frame + 1] = chained[frame] + warped(to_next[:, frame], chained[frame])
    for frame in range(centre, 0, -1):
        chained[frame - 1] = chained[frame] + warped(to_last[:, frame], chained[frame])
    flows = torch.stack([chained[frame] for frame in sorted(chained)], dim=1).flatten(0, 1)
    return warped(volumes.flatten(0, 1), interpolate(flows, volumes.shape[-1], mode="bilinear")).view(volumes.shape)


def warped(pictures: Float[Tensor, "B C S S"], flow: Float[Tensor, "B 2 S S"]) -> Float[Tensor, "B C S S"]:
    """Read each pixel from where the flow points."""
    grid = (2 * unit_square(flow.shape[-1], flow.device) + flow).permute(0, 2, 3, 1)
    return grid_sample(pictures, grid, padding_mode="border", align_corners=False)


def _smoothed(pictures: Float[Tensor, "B C S S"], radius: float, size: int | None = None) -> Float[Tensor, "B C s s"]:
    """A triangle filter of this radius in pixels of the result, which is `size` across."""
    source = pictures.shape[-1]
    size = size or source
    places = [torch.arange(count, device=pictures.device) + 0.5 for count in (source, size)]
    weights = normalize((radius + 1 - (places[0] * size / source - places[1][:, None]).abs()).relu(), p=1, dim=1)
    return weights @ pictures @ weights.T
