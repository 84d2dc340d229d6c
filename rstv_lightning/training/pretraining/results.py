"""What a run shows of its networks: their figures on validation, and their answers drawn on some crops."""

from typing import Any

import torch
from PIL import Image, ImageDraw

from rstv_lightning.ready.skeleton import SKELETON
from rstv_lightning.reports.drawing import draw_skeleton
from rstv_lightning.reports.tables import Rows, aligned
from rstv_lightning.training.pretraining.data.crops import Crops
from rstv_lightning.training.pretraining.data.module import PretrainingData
from rstv_lightning.training.pretraining.pose_stage import PoseStage
from rstv_lightning.training.stage import Stage

Figures = dict[str, float]

COLUMNS = 8  # of crops


@torch.no_grad()
def validated(stage: Stage, data: PretrainingData) -> Figures:
    """In full precision. All ranks must call it."""
    stage.to(data.stock.device).eval()
    batches = [stage.measure(batch) for batch in data.validation]
    return {name: float(torch.stack([own[name] for own in batches]).mean()) for name in batches[0]}


@torch.no_grad()
def contact_sheet(stage: PoseStage, batch: Crops) -> Image.Image:
    """The network's joints on each crop in which it sees someone."""
    size = batch.pictures.shape[-1]
    heatmaps, presence = stage.answers(batch)
    pixels = (heatmaps.points[:, : len(SKELETON.names), :2] + 0.5) * size - 0.5
    sheet = Image.new("RGB", (COLUMNS * size, -(-len(pixels) // COLUMNS) * size))
    for number, crop in enumerate((255 * batch.pictures).byte().permute(0, 2, 3, 1).cpu().numpy()):
        picture = Image.fromarray(crop)
        if presence[number] > 0:
            draw_skeleton(ImageDraw.Draw(picture), pixels[number].tolist(), SKELETON, 1)
        sheet.paste(picture, (number % COLUMNS * size, number // COLUMNS * size))
    return sheet


def metrics_of(networks: dict[str, dict[str, Figures]], pictures: int) -> dict[str, Any]:
    """The content of `metrics.json`. Its `mpjpe`, by which a sweep ranks, is that of the largest network."""
    figures = {
        "mpjpe": networks["large" if "large" in networks else "small"]["after"]["mpjpe"],
        "frames": pictures,
        "protocol": {"split": "val", "units": "mm", "clips": []},
    }
    return figures | {"networks": networks, "validation": figures}


def table(networks: dict[str, dict[str, Figures]]) -> str:
    rows: Rows = [["On validation", "Before", "After"]]
    for network, figures in networks.items():
        for name in figures["after"]:
            digits = 1 if name in ("mpjpe", "photo_error") else 3
            rows.append([f"{network} {name}", *(f"{figures[when][name]:.{digits}f}" for when in ("before", "after"))])
    return aligned(rows)
