"""The convolutional trunk that the shift CNNs and the DN share."""

from torch import Tensor, nn


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Halving(nn.Module):
    """Halve the grid by a strided convolution, then refine it by a residual one. Pooling would lose position."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.reduce = convolution(inputs, outputs, stride=2)
        self.refine = convolution(outputs, outputs)

    def forward(self, grid: Tensor) -> Tensor:
        reduced = self.reduce(grid)
        return reduced + self.refine(reduced)


def halved(size: int, times: int) -> int:
    """Cells across after that many `Halving` layers."""
    return -(-size // 2**times)
