"""Do the labels lie on the person? Where they move, the picture should change; no network is needed to see that."""

import torch
from torch.nn.functional import max_pool2d

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.geometry.skeleton import Skeleton

CHANGE = 10  # of 255, in any colour
MOVED = 1.5  # pixels of a glimpse
ENOUGH = 40  # moving points or changed pixels, below which nothing is concluded
AGREEMENT = 0.7  # the share of moving points at which the picture must change
TINY = 0.12  # of the picture's side: labels this small, with the change elsewhere, are in the wrong unit
FROZEN = "the labels move, but no movement can be seen"


def movement_fault(clip: Clip, video: VideoFacts, skeleton: Skeleton) -> str | None:
    inside = (video.glimpsed >= clip.start) & (video.glimpsed < clip.start + len(clip))
    if inside.sum() < 2:
        return None
    pictures, joints = video.glimpses()[inside].short(), clip.joints[video.glimpsed[inside] - clip.start]
    changed = pictures.diff(dim=0).abs().amax(-1) > CHANGE
    size = torch.tensor(changed.shape[:0:-1])
    parents, children = map(list, zip(*skeleton.bones, strict=True))
    points = torch.cat([joints, (joints[:, parents] + joints[:, children]) / 2], dim=1)
    places = (clip.camera.project(points) + 0.5) * size / torch.tensor(video.size)
    visible = ((places >= 0) & (places < size)).all(-1) & (points[..., 2] > 0)
    x, y = places.where(visible[..., None], 0).long().unbind(-1)

    near, pairs = max_pool2d(changed.float(), 3, 1, 1).bool(), torch.arange(len(changed))[:, None]
    moving = visible[:-1] & visible[1:] & (places.diff(dim=0).norm(dim=-1) > MOVED)
    agree = (near[pairs, y[:-1], x[:-1]] | near[pairs, y[1:], x[1:]])[moving]
    if len(agree) >= ENOUGH and agree.float().mean() < AGREEMENT:
        if not changed.any():
            return FROZEN
        return f"the picture changes at only {agree.float().mean():.0%} of the places where the labels move"

    extent = (places - places[:, skeleton.root, None]).norm(dim=-1).nan_to_num().max()
    covered = torch.zeros(changed.shape[1:]).index_put_((y[visible], x[visible]), torch.ones(()))
    within = changed[:, max_pool2d(covered[None], 5, 1, 2)[0].bool()].sum()
    if 2 * extent < TINY * size.min() and changed.sum() >= ENOUGH and within < 0.25 * changed.sum():
        return "the labels are tiny, as if in the wrong units, and the movement is elsewhere"
    return None
