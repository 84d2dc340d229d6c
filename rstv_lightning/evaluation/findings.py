"""Choosing what a report shows: the best and worst frames, and one typical clip."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image as Pillow

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.evaluation.protocol import Evaluation, Scoring
from rstv_lightning.evaluation.scores import Outcome
from rstv_lightning.export.world import World
from rstv_lightning.features.hog3d import HOG3D
from rstv_lightning.geometry.boxes import from_rectangles
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.run_folder import OVERLAY
from rstv_lightning.io.units import up_to_y
from rstv_lightning.motion.crops import Regions, sample_crops
from rstv_lightning.motion.rectify import rectified
from rstv_lightning.reports.drawing import close_up, heat_map, point_cloud
from rstv_lightning.reports.overlay import write_overlay
from rstv_lightning.reports.page import Curve, Findings, Playback, Still
from rstv_lightning.runtime.parallel import parallel_map

STILLS = 3  # of the best frames and of the worst, each from another clip
TYPICAL_FRAMES = 100
CURVE_POINTS = 300
HEAT_FRAMES = 24
HEAT_SIZE = 128


def find(scoring: Scoring, evaluation: Evaluation, out: Path) -> Findings:
    """Also writes the typical clip's overlay video. The evaluation's predictions must be in `out`."""
    clips = scoring.dataset.split(evaluation.metrics["protocol"]["split"])
    skeleton = scoring.model.skeleton
    scored = [_Scored(clip, outcome, out) for clip, outcome in zip(clips, evaluation.outcomes, strict=True)]
    labelled = [one for one in scored if one.errors.isfinite().any()]
    best = sorted(labelled, key=lambda one: float(one.errors.nan_to_num(torch.inf).min()))[:STILLS]
    worst = sorted(labelled, key=lambda one: -float(one.errors.nan_to_num(0).max()))[:STILLS]
    picks = [(one, one.errors.nan_to_num(torch.inf).argmin()) for one in best]
    picks += [(one, one.errors.nan_to_num(0).argmax()) for one in worst]
    stills = parallel_map(lambda pick: pick[0].still(int(pick[1]), skeleton, scoring.dataset.up), picks, None)

    typical = (
        sorted(labelled, key=lambda one: float(one.errors.nanmean()))[len(labelled) // 2] if labelled else scored[0]
    )
    shown = typical.prediction().at(slice(TYPICAL_FRAMES))
    world = World(typical.clip.camera, scoring.dataset.up, True)
    write_overlay(out / OVERLAY, typical.clip.frames(), [shown], skeleton, world)
    upright = up_to_y(world.up) @ world.camera.rotation.numpy().T
    poses = (rows[: len(shown.time)] @ upright.T for rows in (shown.joints, typical.truth.numpy()))
    liveliest = max(scored, key=_Scored.travel)
    curves = [one.curve() for one in sorted(labelled, key=lambda one: -float(one.errors.nanmean()))]
    playback = Playback(typical.name, shown.time - shown.time[0], *poses)
    return Findings(stills[: len(best)], stills[len(best) :], curves, playback, liveliest.heat_maps(), liveliest.name)


class _Scored:
    """A clip from the frame where tracking began."""

    def __init__(self, clip: Clip, outcome: Outcome, out: Path) -> None:
        first = outcome.record["start"] - clip.start
        self.clip = clip.part(first, len(clip))
        self.file = out / outcome.record["predictions"]
        self.errors = outcome.errors()[first:]
        self.truth = outcome.truth[first:]
        self.found = outcome.boxes[0]
        self.name = " ".join(
            filter(None, (clip.subject, clip.video.name, f"from frame {clip.start}" * bool(clip.start)))
        )

    def prediction(self) -> Prediction:
        return Prediction.load(self.file)

    def curve(self) -> Curve:
        stride = 1 + len(self.errors) // CURVE_POINTS
        return Curve(self.name, self.clip.times[::stride].numpy(), self.errors[::stride].numpy())

    def still(self, row: int, skeleton: Skeleton, up: str) -> Still:
        frame = next(self.clip.part(row, row + 1).frames())
        pose = self.prediction().at(row)
        camera = self.clip.camera
        pixels = camera.project(torch.from_numpy(pose.root + pose.joints))
        picture = close_up(frame, skeleton, camera.project(self.clip.joints[row]), pixels)
        upright = up_to_y("z").T @ up_to_y(up) @ camera.rotation.numpy().T
        cloud = point_cloud(skeleton, self.truth[row].numpy() @ upright.T, pose.joints @ upright.T)
        caption = f"{self.name}, frame {self.clip.start + row}: {self.errors[row]:.0f}" + (
            "" if pose.tracked else " (lost)"
        )
        return Still(picture, caption, cloud)

    def travel(self) -> float:
        """How far the person goes in a window, in box sides. Motion compensation shows where they go furthest."""
        moves = (self.found[HEAT_FRAMES:, :2] - self.found[:-HEAT_FRAMES, :2]).norm(dim=1) / self.found[HEAT_FRAMES:, 2]
        return float(moves.nanmedian().nan_to_num()) if len(moves) else 0.0

    def heat_maps(self) -> dict[str, Pillow.Image]:
        """The paper's figure: gradient strength summed over a volume, cut at one fixed box and at the tracked boxes."""
        prediction = self.prediction()
        if not prediction.tracked.any():
            return {}
        longest = max(prediction.tracklets(), key=lambda rows: rows.stop - rows.start)
        first = max(longest.start, min((longest.start + longest.stop - HEAT_FRAMES) // 2, longest.start + 200))
        end = min(first + HEAT_FRAMES, longest.stop)
        boxes = from_rectangles(torch.from_numpy(prediction.boxes[first:end])).tolist()
        frames = list(self.clip.part(first, end).frames())
        hog = HOG3D(HEAT_SIZE, colour=True)
        maps = {}
        for title, own in (("Without", [boxes[len(boxes) // 2]] * len(boxes)), ("With", boxes)):
            regions = [next(rectified([pair], HEAT_SIZE, 1.0, aligned=True)) for pair in zip(frames, own, strict=True)]
            crops = sample_crops(Regions.stack([regions[0], *regions, regions[-1]]), HEAT_SIZE)
            maps[f"{title} motion compensation"] = hog.gradients(crops[None])[0, :, :2].norm(dim=1).mean(0).numpy()
        top = max(float(np.quantile(strength, 0.995)) for strength in maps.values())
        return {title: heat_map(strength / max(top, 1e-9)) for title, strength in maps.items()}
