"""Each network, trained briefly through its stage, against itself untrained or against a trivial answer."""

from copy import deepcopy

import pytest
import torch
from support import STORED, context_for

from rstv_lightning import PoseEstimator
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.datasets.synthetic import write_synthetic
from rstv_lightning.features.windows import rows_around, window_extent, windows
from rstv_lightning.geometry.boxes import shift_between, shifted
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.training.job import fit_parts
from rstv_lightning.training.stages.encoder import fit_encoder
from rstv_lightning.training.stages.temporal import fit_temporal
from rstv_lightning.training.stages.tracker import fit_tracker


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Its test body is not in the training clips."""
    root = tmp_path_factory.mktemp("data") / "recordings"
    write_synthetic(root, seed=5, bodies=6, views=1, frames=30)
    return read_dataset(root)


def steps(key, count):
    return [f"{key}.epochs=1", f"{key}.min_epoch_steps={count}"]


def mean_distance(poses, truth):
    return float((poses - truth).norm(dim=-1).mean())


def unseen(context):
    """The test body's crops and poses for each clip, and the error of the mean training pose on them."""
    clips = context.rectify("test")
    size = context.model.features.crop_size
    crops = [sample_crops(Regions(**clip.regions.read_all()), size) for clip in clips]
    truth = torch.cat([clip.poses() for clip in clips])
    return crops, truth, mean_distance(torch.cat([clip.poses() for clip in context.clips["train"]]).mean(0), truth)


def regressed(model, crops):
    halo = model.features.halo
    before, after = (frames + halo for frames in window_extent(model.spec.window))
    padded = [own[rows_around(0, len(own), before, after, len(own))] for own in crops]
    features = [model.features.per_frame(own[None]) for own in padded]
    return torch.cat([model.poses(windows(own, model.spec.window))[..., :3] for own in features])


def test_the_tracker_learns_to_bring_a_box_back(dataset, tmp_path):
    small = ["motion.width=8", "motion.patch_size=32", *steps("motion.fine", 250), *steps("motion.coarse", 200)]
    context = context_for(dataset, tmp_path, *small)
    untrained = deepcopy(context.model.tracker).eval()
    fit_tracker(context, context.model.tracker, context.config.motion)

    frames = [frame for clip in dataset.split("test") for frame in clip.frames()]
    true = torch.cat([context.boxes.of(clip) for clip in dataset.split("test")])
    starts = shifted(true, 0.3 * torch.rand(len(true), 3) - 0.15)

    def centre_error(boxes):
        return float(shift_between(true, boxes)[:, :2].norm(dim=1).median())

    with torch.no_grad():
        found = context.model.tracker.align(frames, starts)
        assert centre_error(found.boxes) < 0.5 * centre_error(starts)
        assert centre_error(untrained.align(frames, starts).boxes) > 0.8 * centre_error(starts)
        away = context.model.tracker.align(frames, shifted(true, torch.tensor([0, 1.5, -0.5])), ["fine"])
    assert found.presence.median() > 0 > away.presence.median()


def test_the_default_network_learns_from_cached_volumes(dataset, tmp_path):
    small = ["motion=labels", "features.crop_size=32", "features.levels=[8]", "window=8", "regressor.channels=8"]
    context = context_for(dataset, tmp_path, *small, *steps("regressor.schedule", 200))
    fit_parts(context)
    crops, truth, trivial = unseen(context)
    with torch.no_grad():
        assert mean_distance(regressed(context.model, crops), truth) < 0.7 * trivial
    assert context.config.volumes.mode == "cached"
    assert any((context.cache.root / "cells").iterdir())


def test_the_encoder_learns_single_frames(dataset, tmp_path):
    small = [
        "motion=labels",
        "features=cnn",
        "features.crop_size=48",
        "features.width=16",
        "features.precision=32-true",
    ]
    context = context_for(dataset, tmp_path, *small, *steps("features.schedule", 300))
    encoder = context.model.features
    crops, truth, trivial = unseen(context)

    @torch.no_grad()
    def error():
        return mean_distance(context.model.spec.crop_span * encoder.eval().encode(torch.cat(crops))[..., :3], truth)

    assert error() > trivial
    fit_encoder(context, encoder, context.config.features)
    assert error() < 0.8 * trivial


def test_the_temporal_network_learns_to_correct_the_encoder(dataset, tmp_path):
    """The stored encoder, spoiled so that it has something to correct."""
    stored = PoseEstimator.load(STORED / "encoder", "cpu")
    shape = [f"features.{name}={value}" for name, value in stored.spec.features.arguments().items()]
    context = context_for(
        dataset, tmp_path, "motion=labels", "features=cnn", *shape, "window=8", *steps("regressor.schedule", 200)
    )
    model = context.model.eval()
    model.features.load_state_dict(stored.features.state_dict())
    with torch.no_grad():
        model.features.output.bias.view(-1, 5)[1:, 2] += 0.5  # every joint but the root, 0.05 crop sides too low
        crops, truth, _ = unseen(context)
        single = mean_distance(model.spec.crop_span * model.features.encode(torch.cat(crops))[..., :3], truth)
        untrained = mean_distance(regressed(model, crops), truth)
    fit_temporal(context, model.regressor, context.config.regressor)
    with torch.no_grad():
        assert mean_distance(regressed(model, crops), truth) < 0.8 * min(single, untrained)
