"""Random features, whose inner products approximate a kernel (Rahimi and Recht, 2007)."""

import math

import torch
from jaxtyping import Float
from scipy.linalg import hadamard
from torch import Tensor, nn
from torch.nn.functional import pad

STEP = 0.6  # between the sampled frequencies of the χ² kernel's spectrum
FREQUENCIES = 2  # beside zero, which makes five terms for each entry of a histogram
SMALLEST_TRANSFORM = 4096


class ChiSquareFeatures(nn.Module):
    """For exp(-gamma Σ (x-y)² / (x+y)), between histograms that sum to one.

    A homogeneous map (Vedaldi and Zisserman, 2012) first turns χ² into a squared distance. A dense Gaussian
    projection of that would take gigabytes, so it is folded to a power of two under random signs, and turned by
    three Hadamard transforms (Yu et al., Orthogonal Random Features, 2016).
    """

    def __init__(self, inputs: int, features: int) -> None:
        super().__init__()
        self.length = max(SMALLEST_TRANSFORM, 1 << (features - 1).bit_length())
        rows = 1 << self.length.bit_length() // 2
        self.left = nn.Buffer(_hadamard(rows), persistent=False)
        self.right = nn.Buffer(_hadamard(self.length // rows), persistent=False)
        self.fold_signs = nn.Buffer(torch.randn((1 + 2 * FREQUENCIES) * inputs).sign())
        self.signs = nn.Buffer(torch.randn(3, rows, self.length // rows).sign())
        self.phases = nn.Buffer(math.tau * torch.rand(features))
        self.gamma = nn.Buffer(torch.ones(()))

    def forward(self, histograms: Float[Tensor, "B d"]) -> Float[Tensor, "B D"]:
        return cosines(self.projected(histograms), self.gamma, self.phases)

    def projected(self, histograms: Float[Tensor, "B d"]) -> Float[Tensor, "B D"]:
        """The mean squared difference between two rows is their histograms' χ² distance."""
        terms = homogeneous_map(histograms) * self.fold_signs
        turned = pad(terms, (0, -terms.shape[1] % self.length)).unflatten(1, (-1, *self.signs.shape[1:])).sum(1)
        for signs in self.signs.unbind():
            turned = self.left @ (turned * signs) @ self.right
        return math.sqrt(self.length) * turned.flatten(1)[:, : len(self.phases)]


class GaussianFeatures(nn.Module):
    """For exp(-gamma |x-y|²)."""

    def __init__(self, inputs: int, features: int) -> None:
        super().__init__()
        self.directions = nn.Buffer(torch.randn(inputs, features))
        self.phases = nn.Buffer(math.tau * torch.rand(features))
        self.gamma = nn.Buffer(torch.ones(()))

    def forward(self, points: Float[Tensor, "B d"]) -> Float[Tensor, "B E"]:
        return cosines(points @ self.directions, self.gamma, self.phases)


def homogeneous_map(histograms: Float[Tensor, "B d"]) -> Float[Tensor, "B terms*d"]:
    """Terms whose inner product is Σ 2xy / (x+y)."""
    root = (STEP * histograms).sqrt()
    logarithm = STEP * histograms.clamp_min(1e-30).log()
    terms = [root]
    for frequency in range(1, FREQUENCIES + 1):
        size = math.sqrt(2 / math.cosh(math.pi * frequency * STEP)) * root
        angle = frequency * logarithm
        terms += [size * angle.cos(), size * angle.sin()]
    return torch.cat(terms, dim=1)


def cosines(projected: Float[Tensor, "B D"], gamma: Tensor, phases: Float[Tensor, " D"]) -> Float[Tensor, "B D"]:
    return math.sqrt(2 / len(phases)) * torch.addcmul(phases, projected, (2 * gamma).sqrt()).cos()


def _hadamard(size: int) -> Float[Tensor, "size size"]:
    """Orthonormal. The Kronecker product of two is another, so a long transform is two small matrix products."""
    return torch.from_numpy(hadamard(size)).float() / math.sqrt(size)
