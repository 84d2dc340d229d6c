import torch

from rstv_lightning.training.losses import mean_distance
from rstv_lightning.training.muon import Muon, orthogonalised, orthogonalised_together


def test_missing_labels_add_no_loss_and_no_gradient():
    predicted = torch.tensor([[3.0, 4], [7, 7], [0, 1]], requires_grad=True)
    loss = mean_distance(predicted, torch.tensor([[0, 0], [torch.nan, torch.nan], [0, 0]]))
    loss.backward()
    assert loss == 3
    torch.testing.assert_close(predicted.grad, torch.tensor([[0.3, 0.4], [0, 0], [0, 0.5]]))
    assert mean_distance(predicted, torch.full((3, 2), torch.nan)) == 0


def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values():
    for shape in ((8, 30), (30, 8)):
        matrix = torch.randn(shape)
        u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
        torch.testing.assert_close(u.T @ orthogonalised(matrix) @ vh.T, torch.eye(8), atol=0.33, rtol=0)


def test_matrices_of_any_shapes_are_orthogonalised_together_as_they_are_alone():
    matrices = [
        torch.randn(shape) * size for shape, size in [((8, 30), 1), ((30, 8), 50), ((12, 12), 0.01), ((1, 5), 1)]
    ]
    torch.testing.assert_close(
        orthogonalised_together(matrices), list(map(orthogonalised, matrices)), atol=1e-4, rtol=0
    )


def test_muon_solves_least_squares_with_both_kinds_of_group():
    layer = torch.nn.Linear(6, 4)
    inputs = torch.randn(64, 6)
    truth = 0.3 * torch.randn(4, 6)
    groups = [{"params": [layer.weight], "orthogonal": True}, {"params": [layer.bias]}]
    optimizer = Muon([group | {"weight_decay": 0} for group in groups], 0.05)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 300)
    for _ in range(300):
        optimizer.zero_grad()
        optimizer.step(lambda: (layer(inputs) - inputs @ truth.T - 1).square().mean().backward())
        schedule.step()
    torch.testing.assert_close(layer.weight.data, truth, atol=0.01, rtol=0)
    torch.testing.assert_close(layer.bias.data, torch.ones(4), atol=0.01, rtol=0)
