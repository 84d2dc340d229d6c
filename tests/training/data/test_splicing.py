import torch

from rstv_lightning.training.data.splicing import partners, spliced

NAN = torch.nan


def test_a_joint_is_labelled_only_where_it_shows_once():
    crops = torch.stack([torch.zeros(1, 3, 20, 20), torch.ones(1, 3, 20, 20)])
    # The root; low in both; high in both; showing in both pictures; showing in neither; unlabelled in one.
    first = torch.tensor([[0, 0.04, 0], [0.1, 0.3, 1], [0.1, -0.3, 2], [0, 0.2, 3], [0, -0.2, 4], [0, 0.2, 5]])
    second = torch.tensor([[0, 0.05, 0], [0.2, 0.4, 6], [0.2, -0.4, 7], [0, -0.2, 8], [0, 0.2, 9], [NAN] * 3])
    picture, points = spliced(crops, torch.stack([first, second])[:, None], root=0)
    expected = torch.tensor([[0, 0.04, 0], [0.1, 0.3, 1], [0.2, -0.4, 7], *[[NAN] * 3] * 3])
    torch.testing.assert_close(points[0], expected, equal_nan=True)
    assert picture[..., :7, :].min() > 0.99
    assert picture[..., 13:, :].max() < 0.01


def test_partners_are_turned_alike_whatever_their_limbs_do():
    trunks = 100 * torch.randn(2, 5, 3)[[0, 1, 1, 0]] + torch.randn(4, 5, 3)
    limbs = 2000 * torch.randn(2, 4, 3)[[0, 0, 1, 1]]
    poses = torch.cat([limbs, trunks], dim=1)
    poses[0, 6] = NAN
    assert partners(poses, 3).tolist() == [3, 2, 1]
