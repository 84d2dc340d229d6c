import hashlib
import subprocess
import sys
from pathlib import Path

from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from rstv_lightning.cli.hydra_apps import CONF
from rstv_lightning.config import TrainConfig, validate

REPOSITORY = Path(__file__).parents[1]
STORED = REPOSITORY / "tests" / "stored" / "v1"
_SHORT = ["trainer.max_epochs=1", "trainer.limit_train_batches=6", "trainer.limit_val_batches=1"]
_NARROW = ["motion.width=4", "motion.patch_size=24", "features.crop_size=32", "regressor.hidden=[16]", "window=8"]
TINY = [*_SHORT, *_NARROW, "features.levels=[4,8]", "regressor.channels=4", "regressor.schedule.batch_size=8"]
TINY_CNN = [*_SHORT, *_NARROW, "features=cnn", "features.width=8"]


def rstv(*words, fails=False, program=("-m", "rstv_lightning"), **options):
    done = subprocess.run([sys.executable, *program, *map(str, words)], capture_output=True, text=True, **options)
    assert (done.returncode != 0) == fails, done.stderr[-3000:]
    assert "Traceback" not in done.stderr
    return done


def train_config(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return validate(TrainConfig, OmegaConf.to_container(compose("config", list(overrides)), resolve=True))


def snapshot(folder):
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.rglob("*")}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
