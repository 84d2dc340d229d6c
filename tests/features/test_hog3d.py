from itertools import product

import numpy as np
import pytest
import torch
from support import DEVICES

from rstv_lightning.errors import InputError
from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.features.windows import windows

PHI = (1 + 5**0.5) / 2


def slow_descriptor(volume, hog, colour, soft, local):
    """Voxel by voxel, from the definition. Only the order of the axes is taken from the module."""
    axes = hog.axes.double().numpy()
    cosines = axes @ axes.T if hog.signed else np.abs(axes @ axes.T)
    threshold = np.sort(cosines[0])[-2]
    channels = volume if colour else np.einsum("tcyx,c->tyx", volume, [0.299, 0.587, 0.114])[:, None]
    frames = len(volume) - 2
    size = volume.shape[-1]
    grid = hog.levels[-1]
    padded = np.pad(channels, [(0, 0), (0, 0), (1, 1), (1, 1)], mode="edge")
    cells = np.zeros((frames // hog.temporal_cell, len(axes), grid, grid))
    for t, y, x in product(range(1, frames + 1), range(1, size + 1), range(1, size + 1)):
        dx = padded[t, :, y, x + 1] - padded[t, :, y, x - 1]
        dy = padded[t, :, y + 1, x] - padded[t, :, y - 1, x]
        g = max(np.stack([dx, dy, padded[t + 1, :, y, x] - padded[t - 1, :, y, x]], 1) / 2, key=np.linalg.norm)
        c = axes @ g / np.linalg.norm(g)
        q = np.maximum((c if hog.signed else np.abs(c)) - threshold, 0)
        for row, column in product(range(grid), repeat=2):
            if soft:
                offsets = [(pixel - 0.5) * grid / size - cell - 0.5 for pixel, cell in ((y, row), (x, column))]
                share = np.prod([max(0, 1 - abs(offset)) for offset in offsets])
            else:
                share = ((y - 1) * grid // size, (x - 1) * grid // size) == (row, column)
            cells[(t - 1) // hog.temporal_cell, :, row, column] += share * np.linalg.norm(g) * q / q.sum()
    if local:
        cells /= cells.mean((0, 1)) + 0.3 * cells.mean()
    levels = [cells.reshape(-1, n, grid // n, n, grid // n).sum((2, 4)).ravel() for n in hog.levels]
    return np.concatenate([np.sqrt(level / level.mean()) for level in levels])


@pytest.mark.parametrize("polyhedron", ["dodecahedron", "icosahedron"])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("extras", [False, True])
def test_equals_the_slow_reference(polyhedron, signed, extras):
    hog = HOG3D(8, (1, 2, 4), 2, polyhedron, signed, colour=extras, soft_cells=extras, local_contrast=extras)
    volume = torch.rand(6, 3, 8, 8)
    expected = slow_descriptor(volume.double().numpy(), hog, extras, extras, extras)
    np.testing.assert_allclose(hog(volume[None])[0], expected, atol=2e-3)


def test_the_worked_vote():
    hog = HOG3D(polyhedron="dodecahedron")
    votes = hog.votes(torch.tensor([1.0, 2, 3]).view(3, 1, 1)).flatten()
    expected = torch.zeros(6)
    for axis, vote in (((0, 1, PHI), 2.2301), ((1, PHI, 0), 0.6398), ((PHI, 0, 1), 0.8718)):
        expected[(hog.axes @ torch.tensor(axis)).argmax()] = vote
    np.testing.assert_allclose(votes, expected, atol=1e-4)


@pytest.mark.parametrize(("polyhedron", "faces", "neighbours"), [("dodecahedron", 12, 5), ("icosahedron", 20, 3)])
def test_axes_are_the_faces_of_a_regular_solid(polyhedron, faces, neighbours):
    hog = HOG3D(polyhedron=polyhedron, signed=True)
    assert ((hog.axes @ hog.axes.T - hog.threshold).abs() < 1e-5).sum(1).tolist() == [neighbours] * faces


def test_the_papers_descriptor_has_504_cells():
    assert HOG3D(32)(torch.rand(1, 26, 3, 32, 32)).shape == (1, 5040)


def test_per_frame_route_equals_per_volume_route():
    hog = HOG3D(16, (2, 4), colour=True, soft_cells=True, local_contrast=True)
    run = torch.rand(20, 3, 16, 16)
    volumes = torch.stack([run[i : i + 10] for i in range(11)])
    torch.testing.assert_close(hog.per_window(windows(hog.per_frame(run[None]), 8)), hog(volumes))


@pytest.mark.parametrize("polyhedron", ["dodecahedron", "icosahedron"])
@pytest.mark.parametrize("signed", [False, True])
def test_mirrored_cells_are_the_cells_of_mirrored_crops(polyhedron, signed):
    hog = HOG3D(16, (4,), 1, polyhedron, signed, colour=True, soft_cells=True)
    run = torch.rand(1, 5, 3, 16, 16)
    torch.testing.assert_close(hog.mirrored(hog.per_frame(run)), hog.per_frame(run.flip(-1)))


def test_gradients_are_right_and_finite_on_flat_pictures():
    hog = HOG3D(4, (1, 2), 2, colour=True, soft_cells=True, local_contrast=True).double()
    assert torch.autograd.gradcheck(hog, torch.rand(1, 4, 3, 4, 4, dtype=torch.float64, requires_grad=True), atol=1e-4)
    flat = torch.ones(1, 4, 3, 4, 4, dtype=torch.float64, requires_grad=True)
    hog(flat).sum().backward()
    assert flat.grad.isfinite().all()


def test_follows_its_device():
    assert HOG3D(16, colour=True).to("meta")(torch.empty(2, 6, 3, 16, 16, device="meta")).is_meta


@pytest.mark.parametrize("device", DEVICES)
def test_a_gpu_agrees_with_the_cpu(device):
    hog = HOG3D(32, colour=True)
    volumes = torch.rand(2, 10, 3, 32, 32)
    torch.testing.assert_close(hog(volumes), hog.to(device)(volumes.to(device)).cpu(), atol=1e-2, rtol=1e-2)


def test_impossible_shapes_are_refused():
    with pytest.raises(InputError, match="window 5 must be a multiple"):
        HOG3D(16)(torch.rand(1, 7, 3, 16, 16))
    with pytest.raises(InputError, match="volumes must be"):
        HOG3D(16)(torch.rand(6, 3, 16, 16))
    with pytest.raises(InputError, match=r"features\.levels"):
        HOG3D(16, (3, 8))


def test_the_layer_compiles_as_a_single_graph():
    hog = HOG3D(32, colour=True, soft_cells=True, local_contrast=True)
    volumes = torch.rand(2, 10, 3, 32, 32)
    torch.testing.assert_close(torch.compile(hog, fullgraph=True, backend="aot_eager")(volumes), hog(volumes))
