"""The protocol: labels give the score and one seeded rough box for each clip, and nothing else."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torchvision.ops import box_convert, clip_boxes_to_image

from rstv_lightning.config import Protocol
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.label_boxes import LabelBoxes
from rstv_lightning.errors import InputError
from rstv_lightning.evaluation.observations import recorded, replayed
from rstv_lightning.evaluation.scores import Outcome, breakdown
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.io.cache.entries import Cache, fingerprint
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.run_folder import PREDICTIONS
from rstv_lightning.runtime.ranks import shared_map
from rstv_lightning.runtime.seeds import generator_for
from rstv_lightning.tracking.detection import SCAN
from rstv_lightning.tracking.tracks import Locator

PADDING = 0.07  # around the joints, as a share of their longer extent
ROUGHNESS = 0.07  # how far each edge may then be off, in the same unit


def rough_box(clip: Clip, row: int, seed: int) -> list[int]:
    """The box that someone might drag around the person: left, top, width and height in whole pixels."""
    pixels = clip.camera.project(clip.joints[row])
    pixels = pixels[pixels.isfinite().all(1)]
    low, high = pixels.amin(0), pixels.amax(0)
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
        clips, model = self.dataset.split(split), self.model
        observer = fingerprint(
            model.features.identity(), model.tracker and model.tracker.state_dict(), self._settings()
        )
        score = partial(self._score, clips, observer, out)
        outcomes = shared_map(score, range(len(clips)), f"Scoring {split} clips")
        protocol = {
            "split": split,
            "boxes": "labels" if self._from_labels else "tracked",
            "start": self.protocol.detector or "rough label box",
            "trim": self.protocol.trim,
            "units": "mm" if self.dataset.metric else "nominal",
            "seed": self.protocol.seed,
            "window": model.spec.window,
            "frame_rate": model.spec.frame_rate,
            "clips": [outcome.record for outcome in outcomes],
        }
        figures = breakdown(clips, outcomes, self.dataset, model.mean_pose.cpu())
        return Evaluation(figures | {"protocol": protocol}, outcomes)

    @property
    def _from_labels(self) -> bool:
        return self.label_boxes or self.model.tracker is None

    def _settings(self) -> Any:
        spec = self.model.spec
        return spec.motion and spec.motion.model_dump(), spec.frame_rate, self.protocol.detector, self.model.device.type

    def _score(self, clips: list[Clip], observer: str, out: Path | None, index: int) -> Outcome:
        clip, model, skeleton, trim = clips[index], self.model, self.model.skeleton, self.protocol.trim
        in_view = clip.in_view(skeleton.root)
        true, first, start = torch.full((len(clip), 3), torch.nan), 0, None
        if in_view.any():
            true = LabelBoxes(skeleton, model.spec.bone_lengths, model.spec.span).of(clip)
            if self._from_labels or not self.protocol.detector:
                first = int(in_view.nonzero()[0])
                start = None if self._from_labels else rough_box(clip, first, self.protocol.seed)
        elif self._from_labels:
            raise InputError(f"{clip.video} has no labels to take boxes from; use a model that has a tracker")
        given = iter(map(tuple, true[first:].tolist()))
        locate = (
            (lambda frame: next(given)) if self._from_labels else model.follow(start, self.protocol.detector or SCAN)
        )
        prediction = self._predict(
            clip.part(first, len(clip)), locate, [observer, true if self._from_labels else start]
        )

        record: dict[str, Any] = {"video": str(clip.video), "start": clip.start + first, "box": start}
        if out:
            record["predictions"] = f"{PREDICTIONS}/{index:03d}-{clip.video.stem}.npz"
            prediction.save(out / record["predictions"])
        joints, rectangles = (
            torch.cat([torch.full((first, *rows.shape[1:]), torch.nan), torch.from_numpy(rows)])
            for rows in (prediction.joints, prediction.boxes)
        )
        found = torch.cat([rectangles[:, :2] + rectangles[:, 2:] / 2, rectangles[:, 2:3]], dim=1)
        tracked, truth = found[:, 0].isfinite(), skeleton.relative(clip.joints)
        truth[:trim] = truth[max(len(clip) - trim, 0) :] = torch.nan
        predicted = joints.where(tracked[:, None, None], model.mean_pose.cpu())
        return Outcome(predicted, truth, tracked, torch.stack([found, true])[:, in_view], record)

    def _predict(self, clip: Clip, locate: Locator, sources: Any) -> Prediction:
        assembly, pipeline = self.model.assembly(clip.camera, self.dataset.up), self.model.pipeline()
        if self.cache is None or self.model.spec.stabilised:  # whose per-frame features are whole pictures
            return self.model.predict_frames(clip.frames(), locate, assembly)
        observations = self.cache.entry(
            "observations", fingerprint(clip.identity(), sources), partial(recorded, pipeline, clip.frames(), locate)
        )
        observed, timeline = replayed(observations)
        return Prediction.joined(assembly.rows(pipeline.regress(observed), timeline))
