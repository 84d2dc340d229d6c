import pytest
from support import STORED, train_config

from rstv_lightning.config import read_run_config, write_run_config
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
        ("motion.fine.batch_size.gpu=1", "motion.fine.batch_size = 1"),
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


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["features=hog2d", "window=24"], "needs window=1"),
        (["features=hog2d", "motion=flow"], "needs features=hog3d"),
        (["features=cnn", "regressor=krr"], "needs regressor=temporal"),
        (["features=cnn", "motion=none"], "needs motion=cnn"),
        (["regressor=kde", "volumes.mode=on_the_fly"], "leave it cached"),
        (["window=513"], "less than or equal to 512"),
    ],
)
def test_parts_that_cannot_work_together_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        train_config(*overrides)


def test_the_papers_kernels_have_their_published_sizes():
    config = train_config("experiment=paper", "regressor=kde")
    assert (config.regressor.features, config.regressor.pose_features, config.features.levels) == (
        15000,
        4000,
        [2, 4, 8],
    )


def test_a_gpu_takes_its_own_values_unless_one_value_is_given(tmp_path):
    write_run_config(tmp_path, train_config("motion.fine.batch_size=10", "motion.coarse.batch_size={cpu:6,gpu:12}"))
    on_cpu, on_gpu = map(read_run_config(tmp_path).for_device, (False, True))
    assert (on_cpu.motion.fine.batch_size, on_cpu.motion.coarse.batch_size, on_cpu.volumes.mode) == (10, 6, "cached")
    assert (on_gpu.motion.fine.batch_size, on_gpu.motion.coarse.batch_size) == (10, 12)
    assert on_gpu.volumes.mode == "on_the_fly"
    assert on_gpu.regressor.schedule.batch_size > on_cpu.regressor.schedule.batch_size


@pytest.mark.parametrize("override", ["regressor=krr", "motion=flow", "features=cnn", "volumes.mode=cached"])
def test_a_gpu_caches_the_volumes_that_it_cannot_build_afresh(override):
    assert train_config(override).for_device(gpu=True).volumes.mode == "cached"


def test_the_papers_network_and_a_stored_run_train_alike_on_any_device():
    for config in (train_config("experiment=paper"), read_run_config(STORED / "run")):
        assert config.for_device(gpu=True).regressor == config.regressor


def test_the_settings_of_a_stored_run_still_open():
    assert read_run_config(STORED / "run").regressor.schedule.batch_size == 64


def test_stored_runs_of_fine_tuning_and_pretraining_keep_their_settings():
    tuning = read_run_config(STORED / "tuning_run")
    assert (tuning.command, str(tuning.init), tuning.features.deepest) == ("train", "ready-fast", "heads")
    pretraining = read_run_config(STORED / "pretraining_run")
    assert (pretraining.command, pretraining.networks, pretraining.batch_size) == ("pretrain", ["detector"], 4)
    assert pretraining.for_device(gpu=True).epoch_steps == 600
