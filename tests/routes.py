"""The devices of the batched route, and how closely their poses agree with those of the CPU's own route."""

import numpy as np
import pytest
import torch

GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
DEVICES = ["cpu-batched", pytest.param("cuda", marks=GPU)]

# The mean distance between joints over a clip, in mm, as `docs/speed.md` states it.
BETWEEN_ROUTES = 20
WITHIN_A_ROUTE = 8  # on another device, or in other batches


def distance(a, b):
    return np.nanmean(np.linalg.norm(a.joints - b.joints, axis=-1))


def assert_agree(a, b, mm=BETWEEN_ROUTES):
    np.testing.assert_array_equal(a.time, b.time)
    np.testing.assert_array_equal(a.tracked, b.tracked)
    assert distance(a, b) < mm


class Counted:
    """A runner that notes each call's step and rows."""

    def __init__(self, run):
        self.run = run
        self.calls = []

    def __call__(self, step, *inputs):
        self.calls.append((step, len(inputs[0])))
        return self.run(step, *inputs)

    def rows(self, step):
        return [rows for own, rows in self.calls if own == step]


def counted(model):
    """The calls that the model's predictions make from now on."""
    run = Counted(model.networks_on(model.device))
    model.networks_on = lambda device: run
    return run
