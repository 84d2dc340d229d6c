"""Do the labels lie on the person? Where they move, the picture should change; no network is needed to see that."""

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.geometry.skeleton import Skeleton

CHANGE = 10  # of 255, in any colour
MOVED = 1.5  # pixels of a thumbnail
ENOUGH = 40  # moving points or changed pixels, below which nothing is concluded
AGREEMENT = 0.7  # the share of moving points at which the picture must change
TINY = 0.12  # of the picture's side: labels this small, with the change elsewhere, are in the wrong unit
OFF_CENTRE = 0.2  # of the picture's side
FROZEN = "the labels move, but no movement can be seen"


def movement_fault(clip: Clip, video: VideoFacts, skeleton: Skeleton) -> str | None:
    if (clip.camera.matrix[:2, 2] / torch.tensor(video.size) - 0.5).abs().max() > OFF_CENTRE:
        return "the calibration puts the lens's axis far from the middle of the picture"
    inside = (video.thumbnail_frames >= clip.start) & (video.thumbnail_frames < clip.start + len(clip))
    if inside.sum() < 2:
        return None
    pictures = video.thumbnails()[inside].short()
    joints = clip.joints[video.thumbnail_frames[inside] - clip.start]
    change = pictures.diff(dim=0).abs().amax(-1).float()
    changed = change > CHANGE
    size = torch.tensor(changed.shape[:0:-1])
    parents, children = map(list, zip(*skeleton.bones, strict=True))
    points = torch.cat([joints, (joints[:, parents] + joints[:, children]) / 2], dim=1)
    places = (clip.camera.project(points) + 0.5) * size / torch.tensor(video.size)
    visible = ((places >= 0) & (places < size)).all(-1) & (points[..., 2] > 0)
    x, y = places.where(visible[..., None], 0).long().unbind(-1)

    moving = visible[:-1] & visible[1:] & (places.diff(dim=0).norm(dim=-1) > MOVED)

    def at_moving_points(maps: Tensor) -> float:
        pairs = torch.arange(len(maps))[:, None]
        return float(maps[pairs, y[:-1], x[:-1]].maximum(maps[pairs, y[1:], x[1:]])[moving].mean())

    if moving.sum() >= ENOUGH:
        if not changed.any():
            return FROZEN
        if (share := at_moving_points(max_pool2d(changed.float(), 3, 1, 1))) < AGREEMENT:
            return f"the picture changes at only {share:.0%} of the places where the labels move"
        if at_moving_points(change.flip(1, 2)) > 1.2 * at_moving_points(change):
            return "the labels would fit the movement better upside down"

    extent = (places - places[:, skeleton.root, None]).norm(dim=-1).nan_to_num().max()
    covered = torch.zeros(changed.shape[1:]).index_put_((y[visible], x[visible]), torch.ones(()))
    within = changed[:, max_pool2d(covered[None], 5, 1, 2)[0].bool()].sum()
    if 2 * extent < TINY * size.min() and changed.sum() >= ENOUGH and within < 0.25 * changed.sum():
        return "the labels are tiny, as if in the wrong units, and the movement is elsewhere"
    return None
