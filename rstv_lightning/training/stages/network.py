"""Training the DN, or any other regressor of descriptors, by gradient descent."""

from torch import Tensor

from rstv_lightning.config import NetworkFit, Schedule
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.regressors.regressor import Regressor, spread_of
from rstv_lightning.training.context import Context, paced
from rstv_lightning.training.data.rectified_clips import spread_poses
from rstv_lightning.training.data.volumes import DescriptorBatch, VolumeDataModule
from rstv_lightning.training.fine_tuning import inherits_regressor
from rstv_lightning.training.losses import mean_distance
from rstv_lightning.training.stage import Stage

SAMPLED_POSES = 50000


def fit_network(context: Context, regressor: Regressor, config: NetworkFit) -> None:
    model = context.model
    tuning = context.earlier is not None and inherits_regressor(context.earlier, model)
    schedule = paced(config.schedule, tuning)
    seed = context.seed("regressor")
    data = VolumeDataModule(lambda: context.clips, model, context.config.volumes, schedule, context.cache, seed)
    data.prepare_data()
    poses = spread_poses(context.clips["train"], SAMPLED_POSES).to(context.device)
    if not tuning:
        regressor.standardise(poses)
    module = RegressorModule(regressor, schedule, model.skeleton, float(spread_of(poses)), config.loss == "squared")
    context.fit(module, data)


class RegressorModule(Stage):
    """The loss is measured in `unit`s of mm."""

    def __init__(self, network: Regressor, schedule: Schedule, skeleton: Skeleton, unit: float, squared: bool) -> None:
        super().__init__("regressor", network, schedule)
        self.skeleton = skeleton
        self.unit = unit
        self.squared = squared

    def measure(self, batch: DescriptorBatch) -> dict[str, Tensor]:
        poses = self.skeleton.relative(self.network(batch.descriptors))
        loss = mean_distance(poses / self.unit, batch.poses / self.unit, self.squared)
        return {"loss": loss, "mpjpe": mean_distance(poses.detach(), batch.poses)}
