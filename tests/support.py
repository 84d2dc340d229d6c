import hashlib
import json
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import av
import ezc3d
import numpy as np
import pytest
import torch
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from rstv_lightning.cli.hydra_apps import CONF
from rstv_lightning.config import PretrainConfig, TrainConfig, validate
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.training.context import Context
from rstv_lightning.training.new_model import new_model

REPOSITORY = Path(__file__).parents[1]
STORED = REPOSITORY / "tests" / "stored" / "v1"
_SHORT = ["trainer.max_epochs=1", "trainer.limit_train_batches=6", "trainer.limit_val_batches=1", "baseline_frames=0"]
TINY_TRACKER = [*_SHORT, "motion.width=4", "motion.patch_size=24", "features.crop_size=32"]
_NARROW = [*TINY_TRACKER, "regressor.hidden=[16]", "window=8"]
TINY = [*_NARROW, "features.levels=[4,8]", "regressor.channels=4", "regressor.schedule.batch_size=8"]
TINY_CNN = [*_NARROW, "features=cnn", "features.width=8"]
_NEEDS_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
DEVICES = ["cpu", pytest.param("cuda", marks=_NEEDS_GPU)]  # the CPU's case keeps a GPU's test from rotting unseen


def rstv(*words, fails=False, program=("-m", "rstv_lightning"), **options):
    done = subprocess.run([sys.executable, *program, *map(str, words)], capture_output=True, text=True, **options)
    assert (done.returncode != 0) == fails, done.stderr[-3000:]
    assert "Traceback" not in done.stderr
    return done


def train_config(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return validate(TrainConfig, OmegaConf.to_container(compose("config", list(overrides)), resolve=True))


def pretrain_config(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return validate(PretrainConfig, OmegaConf.to_container(compose("pretrain", list(overrides)), resolve=True))


def train_here(out, *overrides):
    """A run in this process, which saves the seconds that a command takes to start."""
    from rstv_lightning.training.job import train

    out.mkdir(parents=True, exist_ok=True)
    train(train_config("logger=csv", "trainer.enable_progress_bar=false", *overrides), out)
    return figures(out)


def context_for(dataset, out, *overrides, earlier=None):
    """What a stage is given, around a new model."""
    config = train_config("trainer.accelerator=cpu", "trainer.enable_progress_bar=false", *overrides)
    config = config.for_device(config.tuned_for == "gpu")
    boxes = LabelBoxes.fit(dataset.skeleton, dataset.split("train"))
    model = new_model(config, dataset, boxes, earlier)
    return Context(model, config, dataset, boxes, Cache(out / "cache"), None, torch.device("cpu"), earlier, out)


def tracks_of(model, *boxes):
    """One person for each rough box, each in a video of their own."""
    return model.tracks([Person(box, video) for video, box in enumerate(boxes)])


def posed(model, observations, camera):
    """One person's prediction."""
    return model.assembly(camera).whole(model.pipeline().poses(observations))


def figures(run):
    return json.loads((run / "metrics.json").read_text())


def weights(run):
    return (run / "model/weights.safetensors").read_bytes()


def started(*words, **options):
    command = [sys.executable, "-m", "rstv_lightning", *map(str, words)]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True, **options
    )


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.005)


def encode(path, images, codec="libx264", pixels="yuv420p", times=None, rate=50, turn=0):
    """Nearly lossless. `turn` is a rotation tag, in degrees anticlockwise."""
    with av.open(str(path), "w") as container:
        options = {"libx264": {"crf": "8", "preset": "ultrafast"}, "libx264rgb": {"crf": "0", "preset": "ultrafast"}}
        options["libvpx-vp9"] = {"lossless": "1", "deadline": "realtime", "cpu-used": "8"}
        stream = container.add_stream(codec, Fraction(rate).limit_denominator(1001), options.get(codec, {}))
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt = pixels
        encoder.bit_rate = 0 if codec in options else 10**7
        clock = Fraction(1, 1000) if times is not None else 1 / Fraction(rate).limit_denominator(1001)
        encoder.time_base = clock
        if turn:
            stream.set_display_rotation(turn)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image.copy(), format="rgb24")
            frame.pts = number if times is None else round(times[number] / clock)
            frame.time_base = clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_c3d(path, names, points, rate, units="mm", first_frame=1):
    file = ezc3d.c3d()
    for key, value in (("RATE", [rate]), ("LABELS", names), ("UNITS", [units])):
        file["parameters"]["POINT"][key]["value"] = value
    file["header"]["points"]["first_frame"] = first_frame - 1
    file["data"]["points"] = np.concatenate([points, np.ones_like(points[..., :1])], axis=-1).T
    file.write(str(path))


def snapshot(folder):
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.rglob("*")}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
