"""Time the image operations that are written here beside kornia's, and the import of torchvision's box suppression."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

import torch
from kornia import augmentation
from measuring import seconds

from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.training.data.augmentation import either, occluded, random_colours, recoloured

COUNT = 64  # crops in a batch
SIZE = 96
REPEATS = 30


def operations() -> dict[str, tuple[Callable[[], object], Callable[[], object]]]:
    """Ours and kornia's, each with the drawing of its random numbers."""
    pixels = torch.randint(256, (COUNT, 132, 132, 3), dtype=torch.uint8)
    regions = Regions(pixels, torch.tensor([0, 0, 1.67, 1.67]).expand(COUNT, 4))
    crops = sample_crops(regions, SIZE)
    generator = torch.Generator()
    affine = augmentation.RandomAffine(7.0, (0.02, 0.02), (0.95, 1.05), padding_mode="border", p=1.0)
    cut = augmentation.CenterCrop(SIZE)
    return {
        "Shift, scale and turn; RandomAffine": (
            lambda: sample_crops(regions, SIZE, 0.02 * torch.randn(COUNT, 3), 0.1 * torch.randn(COUNT)),
            lambda: cut(affine(pixels.permute(0, 3, 1, 2) / 255)),
        ),
        "Recolour; ColorJiggle": (
            lambda: recoloured(crops, random_colours(COUNT, 1.0, generator)),
            partial(augmentation.ColorJiggle(saturation=0.4, hue=0.5), crops),
        ),
        "Cover with another crop; RandomCutMixV2": (
            partial(occluded, crops, 0.3),
            partial(
                augmentation.RandomCutMixV2(cut_size=(0.85, 0.99), p=1.0, use_correct_lambda=True, data_keys=["input"]),
                crops,
            ),
        ),
        "Mirror; RandomHorizontalFlip": (
            lambda: either(torch.rand(COUNT) < 0.5, crops.flip(-1), crops),
            partial(augmentation.RandomHorizontalFlip(), crops),
        ),
    }


def import_seconds(module: str) -> float:
    """After torch and kornia, which prediction needs anyway."""
    program = f"import time, torch, kornia; start = time.perf_counter(); import {module}"
    program += "; print(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(3))


def main() -> None:
    rows: Rows = [[f"Milliseconds for {COUNT} crops", "Ours", "kornia"]]
    rows += [[name, *(1000 * seconds(work, REPEATS) for work in pair)] for name, pair in operations().items()]
    print(aligned(rows))
    print(f"Importing torchvision.ops takes {import_seconds('torchvision.ops'):.2f} s.")


if __name__ == "__main__":
    main()
