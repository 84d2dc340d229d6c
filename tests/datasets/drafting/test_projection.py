import pytest
import torch

from rstv_lightning.datasets.drafting.projection import Sighting, evident_up, settle
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera

LENS = Camera.assumed((640, 480), 1.0)
LOOKING_ALONG_Y = torch.tensor([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]).double()
IN_METRES = Camera(LENS.size, LENS.matrix, rotation=LOOKING_ALONG_Y, translation=torch.tensor([0.3, 1, 4]).double())


def sighting(world, labels, noise=1.0):
    x, y, z = world.unbind(-1)
    pixels = 640 * torch.stack([x + 300, 1000 - z], -1) / (y + 4000)[..., None] + torch.tensor([319.5, 239.5])
    return Sighting(labels, pixels + noise * torch.randn_like(pixels), IN_METRES)


def body(width=500):
    return torch.rand(5, 12, 3) * torch.tensor([width, width, 1700])


def test_a_bystander_in_one_view_does_not_mislead():
    world = body()
    labels = world[..., [1, 2, 0]]
    views = [sighting(world, labels), sighting(body() - 900, labels), sighting(world, labels)]
    reading, errors = settle(views, None, None, None)
    assert tuple(reading) == (("z", "x", "y"), "m", "world")
    assert max(errors[::2]) < 0.02 < 0.5 < errors[1]


@pytest.mark.parametrize(
    ("width", "spoil", "message"),
    [
        (2, lambda world: world, "does not settle axes and units"),  # a pole at the origin looks alike from all sides
        (500, lambda world: world + 1500, "no axes and units put the labels on the person"),
        (1500, lambda world: world * torch.tensor([-1, 1, 1]), "only as a mirror image"),
    ],
)
def test_what_the_projection_leaves_open_is_named(width, spoil, message):
    world = body(width)
    with pytest.raises(InputError, match=message):
        settle([sighting(world, spoil(world))], None, None, None)


def test_up_needs_the_cameras_and_the_body_to_agree():
    assert evident_up([IN_METRES], torch.tensor([[0.0, 90, 900]])) == "z"
    with pytest.raises(InputError, match="the cameras say z and the body -x; give --up"):
        evident_up([IN_METRES], torch.tensor([[-900.0, 0, 0]]))
