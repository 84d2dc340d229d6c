"""The DataModule. Its loaders give only numbers: each batch is made on the device, as a function of its step."""

import math
from functools import cached_property
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, Trainer

from rstv_lightning.config import PretrainConfig
from rstv_lightning.runtime.ranks import own_share, rank, world_size
from rstv_lightning.runtime.seeds import derive_seed
from rstv_lightning.training.data.batches import seed_device
from rstv_lightning.training.pretraining.data.crops import Crops
from rstv_lightning.training.pretraining.data.mix import Mix
from rstv_lightning.training.pretraining.data.scenes import SceneBatch
from rstv_lightning.training.pretraining.data.stock import Maker, Stock
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.wardrobe import Pool

Batch = Crops | SceneBatch

CAST = 0.25  # the share of the pool that a batch shows
TURNOVER = 4  # steps for each new person in the pool
# Validation depends on no other setting, so that all runs with the same assets can be compared.
VALIDATION_BATCH = 16
VALIDATION_CAST = 3
VALIDATION_SHARES = (0.25, 0.06)  # photographed, and empty
VALIDATION_WILDNESS = 0.65


class PretrainingData(LightningDataModule):
    trainer: Trainer

    def __init__(self, stock: Stock, network: str, config: PretrainConfig, compiled: bool = False) -> None:
        super().__init__()
        self.stock = stock
        self.config = config
        self.recipe = config.recipe(network)
        self.schedule = config.schedule(network, world_size())
        self.scenes = network == "detector"
        self.compiled = compiled
        self.seed = derive_seed(config.seed, network, rank())

    def setup(self, stage: str = "fit") -> None:
        pool = Pool(self.stock.wardrobe, self.config.pool, self.seed)
        cast = math.ceil(CAST * self.config.pool)
        self.maker: Maker = self.stock.maker(self.scenes, "train", pool, cast, self.compiled)
        share = len(own_share(torch.arange(self.schedule.batch_size)))
        self.mix = _mix(self.maker, share, self.recipe.photographed, self.recipe.empty)

    def teardown(self, stage: str = "fit") -> None:
        """The next network needs the device's memory."""
        vars(self).pop("maker", None)

    def train_dataloader(self) -> range:
        return range(self.schedule.max_epoch_steps)

    def val_dataloader(self) -> range:
        return range(math.ceil(self.config.validation_pictures / VALIDATION_BATCH))

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Batch:
        if not self.trainer.training:
            return self.validation[batch]
        step = self.trainer.fit_loop.total_batch_idx
        seed_device(self.stock.device, derive_seed(self.seed, "network", step))  # for its own random choices
        return self.batch(step, self.trainer.global_step / self.trainer.estimated_stepping_batches)

    @torch.no_grad()
    def batch(self, step: int, progress: float) -> Batch:
        """`progress` is the share of training that is done."""
        calm = self.config.init is not None or progress >= 1 - self.config.calm_share
        self.maker.people.pool.move_to(step // TURNOVER)
        return self.maker.draw(self.mix, self.config.calm if calm else 1, Dice(self.stock.device, self.seed, step))

    @cached_property
    def validation(self) -> list[Batch]:
        """Every rank has all of them."""
        pool = Pool(self.stock.wardrobe, VALIDATION_CAST, "val")
        maker = self.stock.maker(self.scenes, "val", pool, VALIDATION_CAST)
        mix = _mix(maker, VALIDATION_BATCH, *VALIDATION_SHARES)
        batches: list[Batch] = []
        for number in self.val_dataloader():
            pool.move_to(number * VALIDATION_CAST)
            batches.append(maker.draw(mix, VALIDATION_WILDNESS, Dice(self.stock.device, "val", number)))
        return batches


def _mix(maker: Maker, total: int, photographed: float, empty: float) -> Mix:
    return Mix.of(total, photographed if len(maker.photographs) else 0, empty)
