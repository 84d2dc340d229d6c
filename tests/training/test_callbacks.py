import pytest
import torch
from support import TINY, train_here, weights

from rstv_lightning import InputError

NEVER_BETTER = ["trainer.callbacks.early_stopping.min_delta=1e6", "trainer.callbacks.early_stopping.patience=1"]


@pytest.fixture
def settings(recordings):
    return ["data=folder", f"data.root={recordings}", "data.actions=[walk]", *TINY, "trainer.max_epochs=4"]


def epochs(run):
    return {path.stem: torch.load(path)["epoch"] + 1 for path in run.glob("checkpoints/*.ckpt")}


def test_early_stopping_ends_every_stage_and_a_resumed_one_stays_ended(settings, tmp_path, monkeypatch):
    settings += ["callbacks=early_stopping", *NEVER_BETTER]
    train_here(tmp_path / "run", *settings)
    assert epochs(tmp_path / "run") == {"fine": 2, "coarse": 2, "regressor": 2}

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("rstv_lightning.PoseEstimator.save", lambda *_: 1 / 0)
        train_here(tmp_path / "broken", *settings)
    train_here(tmp_path / "broken", *settings)
    assert weights(tmp_path / "broken") == weights(tmp_path / "run")


def test_a_callback_joins_only_the_stage_that_it_monitors(settings, tmp_path):
    stopping = "{_target_: pytorch_lightning.callbacks.EarlyStopping, monitor: regressor/val_mpjpe"
    stopping += ", patience: 1, min_delta: 1e6}"
    keeping = "{_target_: pytorch_lightning.callbacks.ModelCheckpoint, monitor: val_loss}"
    train_here(tmp_path, *settings, f"+trainer.callbacks=[{stopping}, {keeping}]")
    assert epochs(tmp_path) == {"fine": 4, "coarse": 4, "regressor": 2}
    assert sorted(path.parent.name for path in tmp_path.glob("checkpoints/*/*.ckpt")) == ["coarse", "fine", "regressor"]


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        ("EarlyStopping", "needs a _target_"),
        ("{_target_: nowhere.Callback}", "nowhere.Callback cannot be built"),
        ("{_target_: pytorch_lightning.callbacks.EarlyStopping}", "monitor"),
        ("{_target_: pytorch_lightning.callbacks.EarlyStopping, monitor: val/loss}", "use one of.*fine/val_centre"),
    ],
)
def test_a_wrong_callback_is_named(settings, tmp_path, callback, message):
    with pytest.raises(InputError, match=message):
        train_here(tmp_path, *settings, f"+trainer.callbacks=[{callback}]")
