import torch
from torch import nn

from rstv_lightning.nn.folding import folded


class Bypass(nn.Sequential):
    def forward(self, grid):
        return (made := self[0](grid)) + self[1](made)


def test_a_folded_copy_answers_alike_and_leaves_its_network_alone():
    grid = torch.randn(2, 3, 8, 8)
    for kind, norms in ((nn.Sequential, 0), (Bypass, 1)):
        network = kind(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)).eval()
        for _ in range(2):
            nn.init.normal_(network[1].weight)
            quick = folded(network, lambda own: own(grid))
            torch.testing.assert_close(quick(grid), network(grid), atol=1e-5, rtol=1e-4)
            assert sum(isinstance(layer, nn.BatchNorm2d) for layer in quick) == norms
            assert isinstance(network[1], nn.BatchNorm2d)
