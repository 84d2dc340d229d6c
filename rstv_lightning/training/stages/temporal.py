"""Training the temporal network on the trained encoder's estimates."""

from torch import Tensor

from rstv_lightning.config import Schedule, TemporalConfig
from rstv_lightning.features.windows import windows
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.regressors.temporal import TemporalNetwork
from rstv_lightning.training.context import Context
from rstv_lightning.training.data.estimates import EstimateDataModule, PairBatch
from rstv_lightning.training.losses import error_likelihood, mean_distance
from rstv_lightning.training.stage import Stage


def fit_temporal(context: Context, network: TemporalNetwork, config: TemporalConfig) -> None:
    model = context.model
    seed = context.seed("regressor")
    data = EstimateDataModule(lambda: context.clips, model, context.config.volumes, config, context.cache, seed)
    module = TemporalModule(network, config.schedule, model.skeleton, config.velocity)
    context.fit(module, data, "32-true")  # it is tiny, and its velocities need every digit


class TemporalModule(Stage):
    network: TemporalNetwork

    def __init__(self, network: TemporalNetwork, schedule: Schedule, skeleton: Skeleton, velocity: float) -> None:
        super().__init__("regressor", network, schedule)
        self.skeleton = skeleton
        self.velocity = velocity

    def measure(self, batch: PairBatch) -> dict[str, Tensor]:
        unit = self.network.unit
        window = batch.estimates.shape[1] - 1
        answers = self.network(windows(batch.estimates, window)).unflatten(0, (-1, 2)) / unit
        poses = self.skeleton.relative(answers[..., :3])
        truth = batch.poses / unit
        position = mean_distance(poses, truth)
        velocity = mean_distance(poses.diff(dim=1), truth.diff(dim=1))
        loss = position + self.velocity * velocity + 0.1 * error_likelihood(answers[..., 3].log(), poses, truth)
        return {"loss": loss, "mpjpe": unit * position.detach(), "mpjve": unit * velocity.detach()}
