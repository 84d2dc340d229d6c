"""The ready detector finds people, and the small pose network confirms them."""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import interpolate, max_pool2d

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Boxes, Detections
from rstv_lightning.ready.networks import DetectorNetwork
from rstv_lightning.ready.steps import TIGHTNESS
from rstv_lightning.ready.stored import StoredNetwork
from rstv_lightning.tracking.finding.detection import SURE, Follower, Search
from rstv_lightning.tracking.pose_tracker import PoseTracker, shown_share

PASSES = (320, 640)  # pixels along the picture's longer side. The second finds people who are too small for the first
SMALLEST = 32.0  # pixels: the side of the smallest box that a pass finds reliably
FEWEST_PIXELS = 128  # along the longer side
LEAST_SCORE = 0.25
BYSTANDER_SCORE = 0.35
LEAST_SHOWN = 0.35  # of their joints. On things that only resemble a part of a person, most are guesses


class PeopleDetector:
    """Its detections are the pose network's own."""

    interval = 0.2
    watch_interval = 0.4

    def __init__(self, network: StoredNetwork, poses: PoseTracker) -> None:
        self.network = network
        self.poses = poses
        if poses.run is None:
            network.prepare()

    def __call__(self, tracker: Follower, frame: Frame, search: Search) -> Iterator[Detections]:
        passes = PASSES if search.thorough else PASSES[:1]
        if search.least_side:
            passes = (min(max(round(max(frame.size) * SMALLEST / search.least_side), FEWEST_PIXELS), PASSES[0]),)
        least_score = BYSTANDER_SCORE if search.least_side else LEAST_SCORE
        for longer_side in passes:
            if len(boxes := search.wanted(self.candidates(frame, longer_side, least_score))):
                found = self.poses.align([frame] * len(boxes), boxes)
                found = found.at((found.presence > SURE) & (shown_share(found.landmarks, frame) > LEAST_SHOWN))
                yield found.at(found.presence.argsort(descending=True))
                search = search._replace(followed=[*search.followed, *map(tuple, found.boxes.tolist())])

    def candidates(self, frame: Frame, longer_side: int, least_score: float = LEAST_SCORE) -> Boxes:
        """The peaks of the detector's heatmap, best first."""
        size = torch.tensor(frame.size, dtype=torch.float64)
        seen_size = 32 * (size * longer_side / size.max() / 32).round().clamp_min(1)
        image = frame.reduced(max(1, max(frame.size) // longer_side))
        picture = torch.from_numpy(image.copy())[None].permute(0, 3, 1, 2)
        picture = interpolate(picture, seen_size.flip(0).int().tolist(), mode="bilinear", antialias=True)
        [[cells]] = self.network.step(self.poses.run, picture.permute(0, 2, 3, 1).contiguous())
        return _peaks(cells, size / seen_size, least_score)


def _peaks(cells: Float[Tensor, "4 H W"], zoom: Float[Tensor, "2"], least_score: float) -> Boxes:
    heat = cells[0].sigmoid()
    places = ((heat == max_pool2d(heat[None], 3, 1, 1)[0]) & (heat > least_score)).nonzero()
    rows, columns = places[heat[tuple(places.T)].argsort(descending=True)].T
    _, right, down, log_side = cells[:, rows, columns].double()
    side = DetectorNetwork.unit_side * log_side.exp()
    middles = DetectorNetwork.cell * (torch.stack([columns, rows], dim=1) + 0.5)
    roots = middles + side[:, None] * torch.stack([right, down], dim=1)
    return torch.cat([roots * zoom - 0.5, TIGHTNESS * zoom.mean() * side[:, None]], dim=1)
