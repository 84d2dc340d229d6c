"""As much as the data can bear: a regression from the outputs, then the heads, then deeper layers.

Validation chooses among them. The ready model as it came is one of the choices, so the result is never worse there.
"""

from collections.abc import Iterable
from copy import deepcopy
from functools import cache
from itertools import chain
from typing import NamedTuple, cast

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from rstv_lightning.config import MappingConfig, ReadyConfig
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.metrics import position_error
from rstv_lightning.inference.mapped_assembly import MappedAssembly
from rstv_lightning.inference.ready_estimator import ReadyEstimator
from rstv_lightning.io.cache.entries import Entry
from rstv_lightning.ready.skeleton import SKELETON
from rstv_lightning.ready.stored import StoredNetwork
from rstv_lightning.regressors.joint_map import JointMap, MappedFilter
from rstv_lightning.runtime.ranks import on_first_rank, rank
from rstv_lightning.training.context import Context
from rstv_lightning.training.fine_tuning import same_joints
from rstv_lightning.training.ready_tuning.answers import Answer, answers, seconds_of, thinned
from rstv_lightning.training.ready_tuning.crops import CropMaker, FeatureBatch, FeatureDataModule, batches_of
from rstv_lightning.training.ready_tuning.levels import Level, PoseNetwork
from rstv_lightning.training.ready_tuning.regression import (
    both_ways,
    corrected_maps,
    counterparts,
    pairs_of,
    plain_map,
    summed_map,
    symmetric_joints,
)
from rstv_lightning.training.ready_tuning.stage import TuningModule

VALIDATION_CROPS = 300


class Choice(NamedTuple):
    title: str
    network: StoredNetwork
    joint_map: JointMap
    error: float  # MPJPE on validation, mm
    named_error: float  # ... of the joints that the ready model has too


def fit_ready(context: Context, regressor: MappedFilter, config: MappingConfig) -> None:
    tuning = _Tuning(context, regressor.joint_map, config)
    best = tuning.choose()
    tuning.model.features.networks[best.network.name] = best.network
    regressor.joint_map.load_state_dict(best.joint_map.state_dict())


class _Tuning:
    def __init__(self, context: Context, empty: JointMap, config: MappingConfig) -> None:
        self.context = context
        self.model = cast(ReadyEstimator, context.model)
        self.skeleton = self.model.skeleton
        self.empty = empty
        self.config = config
        self.settings = cast(ReadyConfig, context.config.features)
        self.symmetric = torch.zeros(len(self.skeleton.names), dtype=torch.bool)  # joints whose mirror images teach
        self.original = self.model.features.networks[self.model.features.network_names[-1]]  # which has the last word
        self.clips = {
            "train": thinned(context.dataset.split("train"), config.max_seconds, self.skeleton.root),
            "val": context.dataset.split("val"),
        }

    def choose(self) -> Choice:
        found = self._answers(self.original)
        pairs = pairs_of(found["train"], self.skeleton)
        if self.context.config.volumes.flips and self.skeleton.mirror:
            self.symmetric = symmetric_joints(self.empty, pairs, self.skeleton)
        nearest, named = counterparts(pairs, self.skeleton)
        self._say(_matches_text(self.skeleton.names, nearest.tolist(), named.tolist()))
        plain = self._earlier_map() or plain_map(self.empty, pairs, self.skeleton, min(self.config.noises))
        start = self._best("as it came", self.original, [plain], found, named)
        choices = [start, self._regression("with a regression", self.original, found, named, start)]
        if tuned := self._tuned(found, choices[-1].joint_map.mix):
            level, network = tuned
            choices.append(
                self._regression(f"with its {level} tuned too", network, self._answers(network), named, start)
            )
        best = min((one for one in choices if not one.named_error > start.named_error), key=lambda one: one.error)
        lines = [f"  {one.error:6.1f} mm {one.title}{' (kept)' * (one is best)}" for one in choices]
        self._say("\n".join(["The model's MPJPE on validation:", *lines]))
        return best

    def _answers(self, network: StoredNetwork) -> dict[str, list[Answer]]:
        context = self.context
        self.model.features.networks[network.name] = network
        self.model.tracks([])  # which compiles the networks, before threads wait for that
        found = {
            split: answers(
                self.model, own, context.dataset.up, context.config.seed, context.cache, f"Posing {split} clips"
            )
            for split, own in self.clips.items()
        }
        for split in (split for split in found if not found[split] and network is self.original):
            raise InputError(
                f"the ready model finds nobody at the labels of any {split} clip. Look at them with rstv check; "
                "if the subjects are not people, leave init out"
                if self.clips[split]
                else "fine-tuning a ready model needs validation, and the clips are too short to spare any"
            )
        return found

    def _earlier_map(self) -> JointMap | None:
        """That of a model which was already tuned for these joints."""
        earlier = self.context.earlier
        if earlier and earlier.spec.regressor == self.model.spec.regressor and same_joints(earlier, self.model):
            return cast(MappedFilter, earlier.regressor).joint_map
        return None

    def _regression(
        self,
        title: str,
        network: StoredNetwork,
        found: dict[str, list[Answer]],
        named: Bool[Tensor, " J"],
        start: Choice,
    ) -> Choice:
        if not all(found.values()):
            return start._replace(title=title, error=torch.inf)
        pairs = both_ways(pairs_of(found["train"], self.skeleton), self.skeleton, self.symmetric)
        summed = (summed_map(self.empty, found["train"], pairs, self.skeleton, noise) for noise in self.config.noises)
        sums = self._best(title, network, summed, found, named).joint_map
        return self._best(title, network, chain([sums], corrected_maps(sums, pairs, self.config)), found, named)

    def _best(
        self,
        title: str,
        network: StoredNetwork,
        maps: Iterable[JointMap],
        found: dict[str, list[Answer]],
        named: Bool[Tensor, " J"],
    ) -> Choice:
        def scored(joint_map: JointMap) -> tuple[JointMap, float, float]:
            errors = self._validation_errors(joint_map, found["val"])
            return joint_map, float(errors.nanmean()), float(errors[:, named].nanmean())

        return Choice(title, network, *on_first_rank(lambda: min(map(scored, maps), key=lambda one: one[1])))

    def _validation_errors(self, joint_map: JointMap, found: list[Answer]) -> Float[Tensor, "N J"]:
        """As in evaluation, a frame in which the person is lost counts as the mean training pose."""
        mean_pose = self.model.mean_pose.cpu()
        posed = {(answer.clip.video, answer.clip.start + len(answer.clip)): answer for answer in found}
        errors = []
        for clip in self.clips["val"]:
            joints = mean_pose.repeat(len(clip), 1, 1)
            if answer := posed.get((clip.video, clip.start + len(clip))):
                assembly = MappedAssembly(joint_map, self.model.spec, clip.camera, None, None)
                [body] = assembly.in_own_joints([answer.body])
                size = joint_map.size(answer.floor_size)
                joints[-len(answer.clip) :][body.tracked] = size * body.joints[body.tracked]
            errors.append(position_error(joints, self.skeleton.relative(clip.joints)))
        return torch.cat(errors)

    def _tuned(self, found: dict[str, list[Answer]], mix: Float[Tensor, "J 28"]) -> tuple[Level, StoredNetwork] | None:
        """Each level starts from the last, and is tried only if that one helped on single validation crops."""
        context = self.context
        settings = self.settings
        levels: list[Level] = ["heads", "layers"]
        if not (levels := levels[: ("regression", *levels).index(settings.deepest)]):
            return None
        network = cast(PoseNetwork, self.original.module().to(context.device))
        precision = context.precision(gains_on_cpu=self.original.name == "large")
        maker = CropMaker(network, self.skeleton, settings, self.symmetric, precision == "bf16-mixed", context.cache)
        wanted = settings.min_crops + settings.crop_rate * seconds_of(context.dataset.split("train"))

        @cache
        def entries() -> dict[str, list[Entry]]:
            return {
                "train": maker.entries(found["train"], min(round(wanted), settings.max_crops), context.seed("crops")),
                "val": maker.entries(found["val"], VALIDATION_CROPS, None),
            }

        kept = None
        least = None
        for level in levels:
            schedule = getattr(settings, level)
            module = TuningModule(deepcopy(network), level, mix, schedule, settings.anchor)
            data = FeatureDataModule(entries, level, schedule, context.seed(level))
            data.prepare_data()
            least = least or self._crop_error(module, data.stored["val"])
            context.fit(module, data, precision)
            error = self._crop_error(module, data.stored["val"])
            self._say(
                f"Tuning the {level} takes the error on single validation crops from {least:.1f} to {error:.1f} mm"
            )
            if not error < least:
                break
            kept, least, network = level, error, module.network
        return kept and (kept, self.original.changed_to(network.state_dict()))

    @torch.no_grad()
    def _crop_error(self, module: TuningModule, entries: list[Entry]) -> float:
        device = self.context.device

        def errors(batch: FeatureBatch) -> Tensor:
            batch = FeatureBatch(*(field.to(device) for field in batch))
            return batch.side[:, None] * (module.answer(batch)[0] - batch.labels).norm(dim=-1)

        module.to(device)
        batches = (batch for entry in entries for batch in batches_of(entry, module.level))
        return on_first_rank(lambda: float(torch.cat(list(map(errors, batches))).nanmean()))

    def _say(self, text: str) -> None:
        if rank() == 0:
            print(text, flush=True)


def _matches_text(names: list[str], nearest: list[int], named: list[bool]) -> str:
    pairs = [
        (name, SKELETON.names[other], is_named) for name, other, is_named in zip(names, nearest, named, strict=True)
    ]
    matched = [name if name == other else f"{name} = {other}" for name, other, is_named in pairs if is_named]
    text = f"Matched {len(matched)} of {len(names)} joints with the ready model's: {', '.join(matched) or 'none'}."
    if new := [f"{name} (near {other})" for name, other, is_named in pairs if not is_named]:
        text += f"\nThe others are learned from the labels alone: {', '.join(new)}."
    return text
