"""Fitting KRR and KDE in closed form, from sums that are streamed over batches and added across ranks."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import torch
from jaxtyping import Float
from torch import Tensor
from tqdm import tqdm

from rstv_lightning.config import KDEConfig, KRRConfig, RidgeFit
from rstv_lightning.errors import InputError
from rstv_lightning.model import PoseModel
from rstv_lightning.regressors.kde import KDE
from rstv_lightning.regressors.kernel_maps import cosines
from rstv_lightning.regressors.krr import KRR, as_histograms
from rstv_lightning.runtime.heartbeat import doing
from rstv_lightning.runtime.ranks import own_share, rank
from rstv_lightning.runtime.transfer import sent
from rstv_lightning.training.context import Context
from rstv_lightning.training.data.sources import CellTables
from rstv_lightning.training.data.tables import prefetched, readers_for
from rstv_lightning.training.data.volumes import cached_sources, described, temporal_cells
from rstv_lightning.training.stages.ridge import RidgeSums

TRIAL_WINDOWS = 2000  # training windows on which the kernels' widths are tried
VALIDATION_WINDOWS = 600
READ = 32  # windows described at once
GPU_READ = 512
BATCH = 2048  # windows added to the sums at once

Examples = tuple[Float[Tensor, "N D"], Float[Tensor, "N J 3"]]  # `ChiSquareFeatures.projected`, and poses in mm
Shares = dict[float, Float[Tensor, "validation trial"]]  # by ridge: how much each trial pose counts in each answer
Chooser = Callable[[Examples, Examples, Shares], dict[str, float]]


def fit_krr(context: Context, network: KRR, config: KRRConfig) -> None:
    _fit(context, network, config, lambda trial, validation, shares: {})


def fit_kde(context: Context, network: KDE, config: KDEConfig) -> None:
    _fit(context, network, config, partial(_choose_pose_width, network, config))


def _fit(context: Context, network: KRR, config: RidgeFit, choose_more: Chooser) -> None:
    volumes = cached_sources(
        context.clips, context.model, context.config.volumes, context.cache, context.seed("regressor")
    )
    with doing("Solving the kernel regression"):
        sources = {split: own.open(context.device) for split, own in volumes.items()}
        chosen = _solve(network, context.model, sources, config, choose_more)
    if context.logger:
        print("Chosen on validation:", ", ".join(f"{name} {value:.4g}" for name, value in chosen.items()))
        context.logger.log_metrics({f"regressor/{name}": value for name, value in chosen.items()}, 0)


@torch.no_grad()
def _solve(
    network: KRR, model: PoseModel, sources: dict[str, CellTables], config: RidgeFit, choose_more: Chooser
) -> dict[str, float]:
    """Choose the widths on a sample and the ridge on all windows, by validation error. Returns what was chosen."""
    pairs = sources["train"].samples.pairs
    trial = _sample(network, model, sources["train"], TRIAL_WINDOWS)
    if len(trial[1]) < 2:
        raise InputError("the kernel regressors need frames in which every joint is labelled; use regressor=dn")
    validation = _sample(network, model, sources["val"], VALIDATION_WINDOWS)
    if not len(validation[1]):  # too little data to have any
        trial, validation = (trial[0][::2], trial[1][::2]), (trial[0][1::2], trial[1][1::2])
    width, shares = _choose_width(network, trial, validation, config)
    chosen = {"width": width} | choose_more(trial, validation, shares)

    features = _features(network, trial[0])
    targets = network.encode(trial[1])
    sums = RidgeSums(features.mean(0), targets.mean(0))
    stride = min(config.stride, math.ceil(len(pairs) / TRIAL_WINDOWS))
    del trial, shares, features, targets
    numbers = own_share(torch.arange(len(pairs[::stride])))
    for batch in tqdm(numbers.split(BATCH), "Summing kernel features", unit="batch", disable=rank() > 0):
        for projected, poses in _joined(_examples(network, model, sources["train"], pairs[::stride], batch)):
            sums.add(_features(network, projected), network.encode(poses))
    sums.combine_ranks()

    asked = _features(network, validation[0])
    tried = ((ridge, solution) for ridge in config.ridges if (solution := sums.solution(ridge)) is not None)
    scored = ((_error(network, own.predictions(asked), validation[1]), ridge, own) for ridge, own in tried)
    if (best := min(scored, key=lambda candidate: candidate[0], default=None)) is None:
        raise InputError("the ridge regression cannot be solved; raise regressor.ridges")
    error, ridge, solution = best
    weight, bias = solution.weight_and_bias()
    network.weight.copy_(weight)
    network.bias.copy_(bias)
    return chosen | {"ridge": ridge, "val_mpjpe": error}


def _choose_width(network: KRR, trial: Examples, validation: Examples, config: RidgeFit) -> tuple[float, Shares]:
    """It is gamma times the typical squared distance. A sample has fewer windows than features, so solve its dual."""
    projected, poses = trial
    typical = 2 * projected.var(0, correction=0).mean().clamp_min(1e-12)
    fits: dict[float, Shares] = {}
    errors = {}
    for width in config.widths:
        network.input_map.gamma.copy_(width / typical)
        known = _features(network, projected)
        asked = _features(network, validation[0])
        centre = known.mean(0)
        gram, across = ((rows - centre) @ (known - centre).T for rows in (known, asked))
        for ridge in config.ridges:
            ridged = gram + ridge * torch.eye(len(gram), device=gram.device)
            shares = torch.linalg.solve(ridged, across.T).T
            shares = shares + (1 - shares.sum(1, keepdim=True)) / len(known)
            fits.setdefault(width, {})[ridge] = shares
            errors[width, ridge] = _distance((shares @ poses.flatten(1)).view_as(validation[1]), validation[1])
    width, _ = min(errors, key=errors.__getitem__)
    network.input_map.gamma.copy_(width / typical)
    return width, fits[width]


def _choose_pose_width(
    network: KDE, config: KDEConfig, trial: Examples, validation: Examples, shares: Shares
) -> dict[str, float]:
    poses = trial[1]
    typical = torch.pdist(poses.flatten(1).cpu()).square().median().clamp_min(1e-6)  # MPS has no pdist
    errors = {}
    for pose_width, ridge in product(config.pose_widths, config.ridges):
        network.output_map.gamma.copy_(pose_width / typical)
        errors[pose_width, ridge] = _error(network, shares[ridge] @ network.encode(poses), validation[1])
    pose_width, _ = min(errors, key=errors.__getitem__)
    network.output_map.gamma.copy_(pose_width / typical)
    return {"pose_width": pose_width}


def _features(network: KRR, projected: Float[Tensor, "N D"]) -> Float[Tensor, "N D"]:
    return cosines(projected, network.input_map.gamma, network.input_map.phases)


def _error(network: KRR, outputs: Float[Tensor, "N outputs"], truth: Float[Tensor, "N J 3"]) -> float:
    return _distance(network.decode(outputs), truth)


def _distance(poses: Float[Tensor, "N J 3"], truth: Float[Tensor, "N J 3"]) -> float:
    return float((poses - truth).norm(dim=-1).mean().nan_to_num(math.inf, math.inf))


def _sample(network: KRR, model: PoseModel, source: CellTables, count: int) -> Examples:
    """The same evenly spread windows on every rank."""
    pairs = source.samples.pairs[:: max(1, math.ceil(len(source.samples) / count))]
    nothing = network.weight.new_empty(0, network.weight.shape[1]), network.weight.new_empty(0, network.joints, 3)
    return next(_joined(_examples(network, model, source, pairs, torch.arange(len(pairs)))), nothing)


def _examples(network: KRR, model: PoseModel, source: CellTables, pairs: Tensor, numbers: Tensor) -> Iterator[Examples]:
    """Every other window is mirrored. All outputs share one matrix, so windows with a missing joint are left out."""
    device = model.device
    whole = numbers[source.poses.at(*pairs[numbers].T).isfinite().flatten(1).all(1)] if len(numbers) else numbers
    parts = whole.split(READ if device.type == "cpu" else GPU_READ) if len(whole) else ()
    workers = readers_for(device) if source.streamed else 0
    for own, batch in zip(parts, prefetched(lambda own: source.gather(pairs[own].T), parts, workers), strict=True):
        flip = sent(own % 2 == 1, device)
        descriptors, poses = described(temporal_cells(batch, model), sent(batch.poses, device), flip, model)
        yield network.input_map.projected(as_histograms(descriptors)), poses


def _joined(parts: Iterator[Examples]) -> Iterator[Examples]:
    """All of them as one, or nothing."""
    if columns := list(zip(*parts, strict=True)):
        yield torch.cat(columns[0]), torch.cat(columns[1])
