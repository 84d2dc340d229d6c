"""The protocol: labels give the score and one seeded rough box for each clip, and nothing else."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torchvision.ops import box_convert, clip_boxes_to_image
from tqdm import tqdm

from rstv_lightning.config import Protocol
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.errors import InputError
from rstv_lightning.evaluation.replay import recorded, replayed
from rstv_lightning.evaluation.scores import Outcome, breakdown
from rstv_lightning.geometry.boxes import from_rectangles
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.inference.pipeline import Pipeline
from rstv_lightning.inference.sharing import as_finished
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.cache.keys import code_of, fingerprint
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.run_folder import PREDICTIONS
from rstv_lightning.ready.stored import WEIGHTS as SHIPPED
from rstv_lightning.runtime.ranks import gathered, own_share, rank
from rstv_lightning.runtime.route import Route
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.tracking.finding.detection import AUTO
from rstv_lightning.tracking.identity.person import Person
from rstv_lightning.tracking.observation import Observation, at_given_boxes

PADDING = 0.07  # around the joints, as a share of their longer extent
ROUGHNESS = 0.07  # how far each edge may then be off, in the same unit


def rough_box(clip: Clip, row: int, seed: int) -> list[int]:
    """The box that someone might drag around the person: left, top, width and height in whole pixels."""
    pixels = clip.camera.project(clip.joints[row])
    pixels = pixels[pixels.isfinite().all(1)]
    low = pixels.amin(0)
    high = pixels.amax(0)
    noise = 2 * torch.rand(4, generator=generator_for(seed, clip.video.name, clip.subject, clip.start)) - 1
    outwards = torch.tensor([-1, -1, 1, 1]) * (2 + (high - low).max() * (PADDING + ROUGHNESS * noise))
    corners = clip_boxes_to_image(torch.cat([low, high]) + outwards, clip.camera.size[::-1])
    return box_convert(corners.round(), "xyxy", "xywh").int().tolist()


class Evaluation(NamedTuple):
    metrics: dict[str, Any]  # the content of `metrics.json`
    outcomes: list[Outcome]  # for each clip of the split


@dataclass(frozen=True)
class Scoring:
    """With a `cache`, each clip's boxes and per-frame features are kept, so that a sweep finds them once."""

    model: PoseEstimator
    dataset: Dataset
    protocol: Protocol
    cache: Cache | None = None
    label_boxes: bool = False

    def evaluate(self, split: str, out: Path | None = None) -> Evaluation:
        """Predictions are written into the run's folder `out`, if it is given."""
        clips = self.dataset.split(split)
        model = self.model
        shares = gathered(partial(self._own_outcomes, clips, out, f"Scoring {split} clips"))
        outcomes = [outcome for _, outcome in sorted(pair for share in shares for pair in share.items())]
        protocol = {
            "split": split,
            "boxes": "labels" if self._from_labels else "tracked",
            "start": self.protocol.detector or "rough label box",
            "trim": self.protocol.trim,
            "units": "mm" if self.dataset.metric else "nominal",
            "seed": self.protocol.seed,
            "window": model.spec.window,
            "frame_rate": model.spec.frame_rate,
            "joints": self.dataset.own_names,
            "model_labelled": self.dataset.model_labelled_splits,
            "clips": [outcome.record for outcome in outcomes],
        }
        figures = breakdown(clips, outcomes, self.dataset, model.mean_pose.cpu())
        return Evaluation(figures | {"protocol": protocol}, outcomes)

    @property
    def _from_labels(self) -> bool:
        return self.label_boxes or not self.model.can_track

    def _own_outcomes(self, clips: list[Clip], out: Path | None, title: str) -> dict[int, Outcome]:
        """Of this rank's clips, by index. They take the route that as many videos would in `predict_many`."""
        own = own_share(list(range(len(clips))))
        if not own:
            return {}
        device = self.model.batch_device(lambda: sum(len(clips[index]) for index in own), len(own))
        observer = self._observer_key(device)

        def score(model: PoseEstimator, route: Route, index: int) -> Outcome:
            return replace(self, model=model)._score(clips[index], index, route, observer, out)

        with closing(as_finished(self.model, device, score, own, [self.protocol.detector or AUTO])) as outcomes:
            shown = tqdm(outcomes, title, len(own), unit="clip", mininterval=1, disable=rank() > 0)
            return {own[place]: outcome.result() for place, outcome in shown}

    def _observer_key(self, batch_device: torch.device | None) -> str | None:
        """A hash of all that a clip's boxes and features depend on beside the clip. None if they are not kept."""
        model = self.model
        if self.cache is None or model.spec.stabilised:  # whose per-frame features are whole pictures
            return None
        tracker = model.tracker and model.tracker.state_dict()
        motion = model.spec.motion and model.spec.motion.model_dump()
        settings = (
            motion,
            model.spec.frame_rate,
            self.protocol.detector,
            batch_device and batch_device.type,
            model.is_of_people,
            model.spec.span,
            model.mean_pose,
        )
        return fingerprint(code_of(self), SHIPPED, model.features_key(), tracker, settings)

    def _score(self, clip: Clip, index: int, route: Route, observer: str | None, out: Path | None) -> Outcome:
        model = self.model
        in_view = clip.in_view(model.skeleton.root)
        true = torch.full((len(clip), 3), torch.nan)
        first = 0
        start = None
        if in_view.any():
            true = LabelBoxes(model.skeleton, model.spec.bone_lengths, model.spec.span).of(clip)
            if self._from_labels or not self.protocol.detector:
                first = int(in_view.nonzero()[0])
                start = None if self._from_labels else rough_box(clip, first, self.protocol.seed)
        elif self._from_labels:
            raise InputError(f"{clip.video} has no labels to take boxes from; use a model that has a tracker")
        prediction = self._predict(clip.part(first, len(clip)), route, observer, true[first:], start)

        record: dict[str, Any] = {"video": str(clip.video), "start": clip.start + first, "box": start}
        if out:
            record["predictions"] = f"{PREDICTIONS}/{index:03d}-{clip.video.stem}.npz"
            prediction.save(out / record["predictions"], overwrite=True)  # a resumed run scores again
        joints, rectangles = (
            torch.cat([torch.full((first, *rows.shape[1:]), torch.nan), torch.from_numpy(rows)])
            for rows in (prediction.joints, prediction.boxes)
        )
        found = from_rectangles(rectangles)
        tracked = found[:, 0].isfinite()
        truth = model.skeleton.relative(clip.joints)
        truth[: self.protocol.trim] = torch.nan
        truth[max(len(clip) - self.protocol.trim, 0) :] = torch.nan
        predicted = joints.where(tracked[:, None, None], model.mean_pose.cpu())
        return Outcome(predicted, truth, tracked, torch.stack([found, true])[:, in_view], record)

    def _predict(
        self,
        clip: Clip,
        route: Route,
        observer: str | None,
        true: Float[Tensor, "N 3"],
        start: list[int] | None,
    ) -> Prediction:
        pipeline = self.model.pipeline(route)

        def observations() -> Iterator[Observation]:
            frames = route.while_wanted(clip.frames())
            if self._from_labels:
                return at_given_boxes(frames, map(tuple, true.tolist()))
            tracks = self.model.tracks([Person(start)], self.protocol.detector or AUTO, route)
            return tracks.observe(frames)

        if self.cache and observer and isinstance(pipeline, Pipeline):
            key = fingerprint(observer, clip.identity(), true if self._from_labels else start)
            entry = self.cache.entry("observations", key, lambda: recorded(pipeline.describe(observations())))
            records = pipeline.regress(replayed(entry))
        else:
            records = pipeline.poses(observations())
        return replace(self.model.assembly(clip.camera, self.dataset.up).whole(records), video=clip.video.name)
