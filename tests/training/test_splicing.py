import torch

from rstv_lightning.training.splicing import partners, random_seams, spliced

NAN = torch.nan


def test_a_joint_is_labelled_only_where_it_shows_once():
    crops = torch.stack([torch.zeros(1, 3, 20, 20), torch.ones(1, 3, 20, 20)])
    # Low in both; high in both; showing in both pictures; showing in neither; unlabelled in one.
    first = torch.tensor([[0.1, 0.3, 1], [0.1, -0.3, 2], [0, 0.2, 3], [0, -0.2, 4], [0, 0.2, 5]])
    second = torch.tensor([[0.2, 0.4, 6], [0.2, -0.4, 7], [0, -0.2, 8], [0, 0.2, 9], [NAN, NAN, NAN]])
    picture, points = spliced(crops, torch.stack([first, second])[:, None], torch.tensor([[0.0, -1, 0]]))
    expected = torch.tensor([[0.1, 0.3, 1], [0.2, -0.4, 7], *[[NAN] * 3] * 3])
    torch.testing.assert_close(points[0], expected, equal_nan=True)
    assert picture[..., :7, :].min() > 0.99
    assert picture[..., 13:, :].max() < 0.01


def test_seams_run_both_ways_and_leave_the_root_in_the_first_picture():
    roots = 0.05 * torch.randn(100, 3)
    seams = random_seams(roots)
    assert {tuple(normal) for normal in seams[:, :2].tolist()} == {(0, -1), (1, 0)}
    points = torch.stack([roots, roots + torch.tensor([0, 0, 1])])[:, :, None]
    torch.testing.assert_close(spliced(torch.rand(2, 100, 3, 4, 4), points, seams)[1][:, 0], roots)


def test_partners_are_turned_alike_whatever_their_limbs_do():
    trunks = 100 * torch.randn(2, 5, 3)[[0, 1, 1, 0]] + torch.randn(4, 5, 3)
    limbs = 2000 * torch.randn(2, 4, 3)[[0, 0, 1, 1]]
    poses = torch.cat([limbs, trunks], dim=1)
    poses[0, 6] = NAN
    assert partners(poses, 3).tolist() == [3, 2, 1]
