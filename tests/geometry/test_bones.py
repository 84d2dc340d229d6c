import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from rstv_lightning.geometry.bones import with_bone_lengths
from rstv_lightning.geometry.skeleton import Skeleton

SKELETON = Skeleton({"a": "root", "root": None, "b": "a", "c": "root", "d": "a"})


@pytest.mark.parametrize("seed", range(5))
def test_it_is_near_the_constrained_least_squares_answer(seed):
    torch.manual_seed(seed)
    true = 300 * torch.randn(5, 3)
    lengths = SKELETON.bone_lengths(true)
    seen = true + 20 * torch.randn(5, 3)
    freedom = 0.3 + 3 * torch.rand(5)
    [found] = with_bone_lengths(seen[None], lengths, freedom[None], SKELETON)
    torch.testing.assert_close(SKELETON.bone_lengths(found), lengths, atol=0.01, rtol=0)

    def excess(flat):
        return (SKELETON.bone_lengths(torch.from_numpy(flat).view(5, 3)) - lengths).numpy()

    def cost(flat):
        return ((flat.reshape(5, 3) - seen.numpy()) ** 2 / freedom.numpy()[:, None]).sum()

    best = minimize(cost, seen.flatten().double().numpy(), constraints={"type": "eq", "fun": excess}).x.reshape(5, 3)
    assert np.linalg.norm(found.numpy() - (best - best[1]), axis=-1).max() < 5
