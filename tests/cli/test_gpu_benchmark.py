import re

import pytest
from support import DEVICES, REPOSITORY, rstv


@pytest.mark.parametrize("device", DEVICES)
def test_the_benchmark_gives_a_figure_beside_every_target(device):
    printed = rstv("--device", device, "--quick", program=[REPOSITORY / "benchmarks/gpu.py"]).stdout
    figures = re.findall(r" ([\d,]+) +[<>]= [\d,]+$", printed, re.MULTILINE)
    assert len(figures) == 7
    assert all(int(figure.replace(",", "")) > 0 for figure in figures)
