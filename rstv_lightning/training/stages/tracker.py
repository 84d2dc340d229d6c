"""Training the two shift CNNs."""

from functools import cache, partial
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from rstv_lightning.config import TrackerConfig
from rstv_lightning.motion.shift_cnn import ShiftCNN
from rstv_lightning.motion.tracker import Tracker
from rstv_lightning.training.context import Context, paced
from rstv_lightning.training.data.patches import PatchBatch, PatchDataModule, cache_regions
from rstv_lightning.training.losses import mean_distance, mean_over
from rstv_lightning.training.stage import Stage


def fit_tracker(context: Context, tracker: Tracker, config: TrackerConfig) -> None:
    """The fine network, then the coarse one, which starts from it unless it has been trained before."""
    regions = cache(partial(cache_regions, context.dataset, context.boxes, config, context.cache))
    tuning = context.earlier is not None and context.earlier.tracker is not None

    def train() -> None:
        for name in ("fine", "coarse"):
            network = cast(ShiftCNN, tracker.networks[name])
            if not tuning:
                network.load_state_dict(tracker.networks["fine"].state_dict())
            data = PatchDataModule(name, regions, context.model.skeleton, config, context.seed(name))
            context.fit(ShiftModule(name, network, paced(data.schedule, tuning)), data)

    settings = config.model_dump(exclude={"name", "skip_coarse"})
    context.train_once("trackers", tracker, train, context.training_data(), settings)


class ShiftModule(Stage):
    def measure(self, batch: PatchBatch) -> dict[str, Tensor]:
        estimate = self.network(batch.patches)
        centre = mean_distance(estimate.shift[:, :2], batch.shift[:, :2])
        scale = mean_distance(estimate.shift[:, 2:], batch.shift[:, 2:])
        someone = batch.shift[:, 0].isfinite()
        surprise = binary_cross_entropy_with_logits(estimate.presence, someone.float(), reduction="none")
        presence = mean_over(surprise, torch.ones_like(someone))
        landmarks = mean_distance(estimate.landmarks, batch.landmarks)
        return {"loss": centre + 0.5 * scale + 0.1 * presence + landmarks, "centre": centre, "scale": scale}
