"""One hidden layer."""

from jaxtyping import Float
from torch import Tensor, nn

from rstv_lightning.regressors.regressor import StandardisedRegressor


class Perceptron(StandardisedRegressor):
    def __init__(self, inputs: int, joints: int, units: int) -> None:
        super().__init__(joints)
        self.layers = nn.Sequential(
            nn.LayerNorm(inputs), nn.Linear(inputs, units), nn.GELU(), nn.Linear(units, 3 * joints)
        )

    def forward(self, descriptors: Float[Tensor, "B D"]) -> Float[Tensor, "B J 3"]:
        return self.in_millimetres(self.layers(descriptors))
