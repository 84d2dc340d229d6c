"""The networks' work for some frames, on blank pictures, so that it can be timed."""

import numpy as np
import torch

from rstv_lightning.inference.predictor import Predictor
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.rectify import Rectifier
from rstv_lightning.tracking.finding.detection import Follower

SIDE = 64  # pixels


@torch.inference_mode()
def look_at_blanks(tracker: Follower, count: int) -> None:
    boxes = torch.tensor([[SIDE / 2, SIDE / 2, SIDE]] * count, dtype=torch.float64)
    tracker.scout([_blank()] * count, boxes)


def pose_blanks(predictor: Predictor, count: int) -> None:
    model = predictor.model
    rectifier = Rectifier(model.features.crop_size, model.spec.frame_rate, aligned=True)
    regions = rectifier.add(_blank(), (SIDE / 2, SIDE / 2, SIDE))
    [features] = predictor.describe([regions * (count + 2 * model.features.halo)])
    predictor.regress([[features[0]] * (count + model.spec.window - 1)])


def _blank() -> Frame:
    return Frame.of(np.zeros((SIDE, SIDE, 3), np.uint8))
