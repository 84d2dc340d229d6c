import pytest
from support import train_config

from rstv_lightning.errors import InputError
from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.regressors.dn import DN
from rstv_lightning.training.trainers import make_trainer


def test_the_paper_preset_holds_the_published_values():
    config = train_config("experiment=paper")
    network = DN(
        HOG3D(**config.features.arguments()).grids(config.window),
        17,
        config.regressor.channels,
        config.regressor.hidden,
    )
    shapes = [tuple(weight.shape) for weight in network.parameters() if weight.ndim > 1]
    assert shapes == [(3000, 5040), (3000, 3000), (51, 3000)]
    schedule = config.regressor.schedule
    assert (config.regressor.loss, schedule.optimizer, schedule.learning_rate) == ("squared", "adam", 0.001)
    assert config.regressor.dropout > 0
    assert not config.motion.skip_coarse


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("window=0", "window = 0"),
        ("window=2.5", "window = 2.5"),
        ("window=true", "window = True"),
        ("motion.fine.learning_rate=-1", "motion.fine.learning_rate = -1"),
        ("features.polyhedron=cube", "features.polyhedron = cube"),
        ("+regressor.depth=3", "regressor.depth is not a known key"),
    ],
)
def test_wrong_values_are_named(override, message):
    with pytest.raises(InputError, match=message):
        train_config(override)


@pytest.mark.parametrize(
    "arguments", [{"max_epoch": 3}, {"precision": "12"}, {"accelerator": "cpu", "devices": 2, "strategy": "ddp_spawn"}]
)
def test_wrong_trainer_arguments_are_refused(arguments):
    with pytest.raises(InputError, match="trainer: "):
        make_trainer(arguments)
