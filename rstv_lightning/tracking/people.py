"""The ready detector finds people, and the small pose network confirms them."""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from kornia.geometry.bbox import nms
from torch import Tensor
from torch.nn.functional import interpolate, max_pool2d

from rstv_lightning.geometry.boxes import as_corners
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.tracker import Boxes, Detections
from rstv_lightning.ready.networks import DetectorNetwork
from rstv_lightning.ready.steps import TIGHTNESS
from rstv_lightning.ready.stored import StoredNetwork
from rstv_lightning.tracking.detection import SAME_PLACE, SURE, Follower
from rstv_lightning.tracking.pose_tracker import PoseTracker, shown_share

PASSES = (320, 640)  # pixels along the picture's longer side. The second finds people who are too small for the first
LEAST_SCORE = 0.25
LEAST_SHOWN = 0.35  # of their joints. On things that only resemble a part of a person, most are guesses
CANDIDATES = 8  # in each pass


class PeopleDetector:
    """Its detections are the pose network's own."""

    interval = 0.2

    def __init__(self, network: StoredNetwork, poses: PoseTracker) -> None:
        self.network = network
        self.poses = poses
        network.prepare(poses.device)

    def __call__(self, tracker: Follower, frame: Frame) -> Iterator[Detections]:
        for longer_side in PASSES:
            if len(boxes := self.candidates(frame, longer_side)):
                found = self.poses.align([frame] * len(boxes), boxes)
                found = found.at((found.presence > SURE) & (shown_share(found.landmarks, frame) > LEAST_SHOWN))
                if len(found.boxes):
                    yield found.at(nms(as_corners(found.boxes), found.presence.double(), SAME_PLACE))

    def candidates(self, frame: Frame, longer_side: int) -> Boxes:
        """The peaks of the detector's heatmap, best first."""
        size = torch.tensor(frame.size, dtype=torch.float64)
        seen_size = 32 * (size * longer_side / size.max() / 32).round().clamp_min(1)
        image = frame.reduced(max(1, max(frame.size) // longer_side))
        picture = torch.from_numpy(image.copy())[None].permute(0, 3, 1, 2)
        picture = interpolate(picture, seen_size.flip(0).int().tolist(), mode="bilinear", antialias=True)
        [[cells]] = self.network.step(self.poses.device, picture.permute(0, 2, 3, 1).contiguous())
        return _peaks(cells, size / seen_size)


def _peaks(cells: Float[Tensor, "4 H W"], zoom: Float[Tensor, "2"]) -> Boxes:
    heat = cells[0].sigmoid()
    places = ((heat == max_pool2d(heat[None], 3, 1, 1)[0]) & (heat > LEAST_SCORE)).nonzero()
    rows, columns = places[heat[tuple(places.T)].argsort(descending=True)[:CANDIDATES]].T
    _, right, down, log_side = cells[:, rows, columns].double()
    side = DetectorNetwork.unit_side * log_side.exp()
    middles = DetectorNetwork.cell * (torch.stack([columns, rows], dim=1) + 0.5)
    roots = middles + side[:, None] * torch.stack([right, down], dim=1)
    return torch.cat([roots * zoom - 0.5, TIGHTNESS * zoom.mean() * side[:, None]], dim=1)
