import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from tube_people import BONES, RADIUS, SEGMENTS, tube_people

from rstv_lightning.ready.skeleton import OUTPUT_SKELETON, span_of
from rstv_lightning.training.pretraining.data.crops import mirrored
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.depth_buffer import View, keyed, nearest
from rstv_lightning.training.pretraining.rendering.poses import Poser
from rstv_lightning.training.pretraining.rendering.renderer import SIZE, Renderer
from rstv_lightning.training.pretraining.rendering.surfaces import DENSITY, skin_of
from rstv_lightning.training.pretraining.rendering.turns import about, rotation
from rstv_lightning.training.pretraining.rendering.wardrobe import Figures, Pool, Wardrobe

CPU = torch.device("cpu")
PEOPLE = tube_people()
at = OUTPUT_SKELETON.names.index
# The world's axes, as a camera has them.
FROM_FRONT = torch.tensor([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
FROM_BEHIND = torch.tensor([[-1.0, 0, 0], [0, 0, -1], [0, -1, 0]])


@pytest.fixture(scope="module")
def wardrobe():
    return Wardrobe(PEOPLE, torch.full((1, 8, 8, 3), 128, dtype=torch.uint8), torch.float32)


@pytest.fixture(scope="module")
def renderer(wardrobe):
    return Renderer(wardrobe.rig, Poser(PEOPLE.body, PEOPLE.recordings, CPU))


def painted(wardrobe, *bones, seed=0):
    """One dressed person, all green but for these bones, which are red."""
    figure = Figures(*(field[None] for field in wardrobe.person(Dice(CPU, seed))))
    chosen = torch.isin(figure.looks[..., 7], torch.tensor([list(BONES).index(bone) for bone in bones]))
    figure.looks[..., :3] = torch.stack([chosen, ~chosen, 0 * chosen], dim=-1)
    return figure


def red_places(layer):
    """In crop sides from the centre. Gloss is white, and under 0.2."""
    rows, columns = ((layer[0] > layer[1] + 0.02) & (layer[1] < 0.2)).nonzero().T
    return (torch.stack([columns, rows], dim=1) + 0.5) / SIZE - 0.5


def distances_to_limb(places, start, end):
    along = ((places - start) @ (end - start) / (end - start).square().sum()).clamp(0, 1)
    return (places - start - along[:, None] * (end - start)).norm(dim=1)


def seen(renderer, figure, view, **turned):
    turns = torch.stack([torch.tensor(turned.get(bone, np.eye(3))).float() for bone in BONES])
    layers, points = renderer.picture(figure, (view @ turns)[None], torch.tensor([4.0]), torch.zeros(1, 3), Dice(CPU))
    return layers[0], points[0]


def test_rotations_are_scipys():
    vectors = torch.cat([2 * torch.randn(20, 3), torch.zeros(1, 3)])
    np.testing.assert_allclose(rotation(vectors), Rotation.from_rotvec(vectors.numpy()).as_matrix(), atol=1e-5)
    expected = Rotation.from_euler("ZXZ", vectors.numpy()).as_matrix()
    np.testing.assert_allclose(about("zxz", *vectors.T), expected, atol=1e-5)


def test_points_cover_a_mesh_evenly_and_face_outwards():
    skin = skin_of(PEOPLE.body, PEOPLE.mesh)
    shin = skin.weights[:, list(BONES).index("LeftLeg")] > 0.5
    area = 8 * 2 * RADIUS * math.sin(math.pi / 8) * 0.45
    assert int(shin.sum()) == pytest.approx(DENSITY * area, rel=0.01)
    assert (skin.points[shin, 2].histc(5, -0.75, -0.3) / shin.sum()).tolist() == pytest.approx([0.2] * 5, abs=0.01)
    outwards = skin.points[shin, :2] - torch.tensor([0.1, 0])
    assert ((skin.normals[shin, :2] * outwards).sum(1) > 0.9 * RADIUS).all()


def test_a_recorded_pose_bends_the_right_joint_the_right_way(wardrobe):
    """The left leg is brought in from CMU's straddle, and its knee bent by a right angle, which takes the foot back."""
    turns = {name: torch.eye(3)[None] for name in SEGMENTS}
    straddle = math.asin(0.342)
    turns["lfemur"] = torch.tensor(Rotation.from_euler("y", straddle).as_matrix()).float()[None]
    turns["ltibia"] = torch.tensor(Rotation.from_rotvec(np.pi / 2 * np.array([0.94, 0, 0.342])).as_matrix()).float()[
        None
    ]
    bones = Poser(PEOPLE.body, PEOPLE.recordings, CPU).on_rig(turns, Dice(CPU))
    [joints] = wardrobe.rig.posed(wardrobe.rig.rests[:1], bones)[1]
    expected = [[0, 0, 0], [0.1, 0, -0.4], [0.1, 0.45, -0.4], [-0.1 - 0.85 * 0.342, 0, -0.85 * 0.94]]
    found = joints[[at("pelvis"), at("left_knee"), at("left_ankle"), at("right_ankle")]]
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("seed", "bone", "start", "end"),
    [
        (0, "LeftForeArm", "left_elbow", "left_wrist"),
        (1, "RightArm", "right_shoulder", "right_elbow"),
        (2, "LeftLeg", "left_knee", "left_ankle"),
        (3, "RightUpLeg", "right_hip", "right_knee"),
    ],
)
def test_joints_land_on_their_limbs_in_any_pose_view_and_box(wardrobe, renderer, seed, bone, start, end):
    shifts = torch.tensor([0.05, 0.05, 0.15]) * torch.randn(12, 3)
    layers, points = renderer.draw(painted(wardrobe, bone, seed=seed), shifts, 1, Dice(CPU, seed))
    shown = 0
    for layer, joints, shift in zip(layers, points, shifts, strict=True):
        first, last = joints[[at(start), at(end)], :2]
        places = red_places(layer)
        shown += len(places) > 30
        # A tube, loose cloth and a near camera come to 0.06 of a crop.
        assert (distances_to_limb(places, first, last) < 0.06 / shift[2].exp()).all()
        column, row = (((first + last) / 2 + 0.5) * SIZE).long()
        assert layer[3, row, column] == 1 or (first - last).norm() < 0.05  # a tube that is seen end on is hollow
        torch.testing.assert_close(joints[at("pelvis")], torch.cat([-shift[:2] / shift[2].exp(), torch.zeros(1)]))
        assert float(span_of(joints) * shift[2].exp()) == pytest.approx(1, abs=0.15)
    assert shown >= 9


def test_the_depth_buffer_equals_a_loop_over_the_points():
    size = 6
    points = torch.rand(2, 3, 3000) * torch.tensor([1.4, 1.4, 0.015])[:, None] - torch.tensor([0.7, 0.7, 0])[:, None]
    points[:, 2] = (points[:, 2] * 5000).floor() / 5000 + 1e-4  # in the middle of the buffer's levels
    view = View(
        torch.tensor([[0.5], [0.1]]), torch.tensor([[1.0, 1.1], [0.9, 0.9]]), torch.tensor([[0.0, 0], [0.1, -0.1]])
    )
    visible = nearest(*keyed(points, view, size), size)
    for picture, own in enumerate(points):
        best = {}
        for number, (x, y, z) in enumerate(own.T.tolist()):
            distance = 1 / float(view.nearness[picture])
            place = torch.tensor([y, x]) * distance / (distance + z) * view.zoom[picture].flip(0)
            pixel = tuple(((place + view.centre[picture].flip(0) + 0.5) * size).floor().tolist())
            best[pixel] = min(best.get(pixel, (math.inf,)), (z, number))
        assert visible.numbers[picture].tolist() == [[best[r, c][1] for c in range(size)] for r in range(size)]


def test_a_far_surface_does_not_show_through_a_gap_in_a_near_one():
    steps = (torch.arange(8) + 0.5) / 8 - 0.5
    plane = torch.cartesian_prod(steps, steps)
    near = plane[(plane[:, 0] < 0) & (plane != steps[[1, 3]]).any(1)]
    points = torch.cat([torch.nn.functional.pad(own, (0, 1), value=z) for own, z in ((plane, 0.2), (near, -0.1))])
    view = View(torch.zeros(1, 1), torch.ones(1, 2), torch.zeros(1, 2))
    depths = nearest(*keyed(points.T[None], view, 8), 8).depths[0]
    np.testing.assert_allclose(depths, [[-0.1] * 4 + [0.2] * 4] * 8, atol=1e-3)


def test_the_nearer_limb_hides_the_further(wardrobe, renderer):
    """The left arm points forwards, and its forearm goes across, before the chest."""
    forwards, across = (Rotation.from_euler("z", angle, degrees=True).as_matrix() for angle in (-90, 180))
    pose = {"LeftArm": forwards} | dict.fromkeys(["LeftForeArm", "LeftHand", "LThumb"], across)
    figure = painted(wardrobe, "LeftForeArm")
    for view, in_front in ((FROM_FRONT, True), (FROM_BEHIND, False)):
        layer, joints = seen(renderer, figure, view, **pose)
        assert (joints[at("left_wrist"), 2] < 0) == in_front
        column, row = ((torch.stack([joints[at("neck"), 0], joints[at("left_wrist"), 1]]) + 0.5) * SIZE).long()
        assert (layer[0, row, column] > layer[1, row, column]) == in_front


def test_mirroring_swaps_sides(wardrobe, renderer):
    raised = Rotation.from_euler("y", -70, degrees=True).as_matrix()
    layer, joints = seen(renderer, painted(wardrobe, "LeftForeArm"), FROM_FRONT, LeftForeArm=raised)
    assert joints[at("left_wrist"), 0] > 0.1  # the left of someone who faces us is on our right
    [flipped], [swapped] = mirrored(torch.tensor([True]), layer[None], joints[None])
    assert distances_to_limb(red_places(flipped), *swapped[[at("right_elbow"), at("right_wrist")], :2]).max() < 0.05
    # They are the joints of someone who really raises the other forearm, within the lens's random aspect.
    _, other = seen(renderer, painted(wardrobe, "LeftForeArm"), FROM_FRONT, RightForeArm=raised.T)
    limbs = [at(f"{side}_{joint}") for side in ("left", "right") for joint in ("wrist", "elbow", "knee", "big_toe")]
    torch.testing.assert_close(swapped[limbs], other[limbs], atol=1e-5, rtol=0)


def test_the_pool_depends_only_on_where_it_is(wardrobe):
    stepped, jumped, other = (Pool(wardrobe, 2, name) for name in ("one", "one", "other"))
    for first in range(4):
        stepped.move_to(first)
    jumped.move_to(3)
    other.move_to(3)
    assert all(map(torch.equal, stepped.figures, jumped.figures))
    assert not torch.equal(stepped.figures.looks, other.figures.looks)
