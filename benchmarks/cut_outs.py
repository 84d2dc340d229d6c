"""Labelled people, cut out of their recordings so that they can be pasted into others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from peer import limb_joints
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFilter

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.frames import Image

SPAN = 2150.0  # mm: the unit of distance between people, as it appears at each
REACH = 190.0  # mm from a bone, within which a pixel that differs from the empty room is the person's
CORE = 45.0  # ... and within which it is theirs in any case
DIFFERENT = 22  # of 255
HEAD = 0.45  # of the trunk, from the shoulders to the middle of the head


class CutOut(NamedTuple):
    """One person in one frame. Pixels are those of the original picture."""

    picture: Pillow.Image  # RGBA
    corner: Float[np.ndarray, "2"]
    limbs: Float[np.ndarray, "12 2"]  # the hips first
    side: float  # `SPAN` in pixels
    pose: Float[np.ndarray, "12 3"]  # mm in the camera's frame

    @property
    def centre(self) -> Float[np.ndarray, "2"]:
        return self.limbs[:2].mean(0)


def _silhouette(clip: Clip, row: int, skeleton: Skeleton, radius: float) -> Bool[np.ndarray, "H W"]:
    joints = clip.joints[row]
    limbs = joints[list(limb_joints(skeleton.names))]
    hips, shoulders = limbs[:2].mean(0), limbs[2:4].mean(0)
    bones = [*(joints[list(bone)] for bone in skeleton.bones), torch.stack([hips, hips.lerp(shoulders, 1 + HEAD)])]
    reach = radius * float(clip.camera.magnification(hips[None]))
    mask = Pillow.new("1", clip.camera.size)
    draw = ImageDraw.Draw(mask)
    for bone in (clip.camera.project(bone).tolist() for bone in bones if bone.isfinite().all()):
        draw.line([*bone[0], *bone[1]], 1, round(2 * reach))
        for end in bone:
            draw.circle(end, reach, 1)
    return np.asarray(mask)


def empty_room(clips: Sequence[Clip], skeleton: Skeleton, each: int) -> Image:
    """The median of `each` frames from every clip of one camera, without the person. Black where they always stood."""
    pictures = []
    for clip in clips:
        labelled = clip.in_view(skeleton.root).nonzero()[:, 0].tolist()
        rows = labelled[:: max(1, len(labelled) // each)]
        for row, frame in enumerate(clip.frames()):
            if row in rows:
                pictures.append(np.where(_silhouette(clip, row, skeleton, REACH)[..., None], np.nan, frame.image))
    return torch.from_numpy(np.array(pictures, np.float32)).nanmedian(0).values.nan_to_num().byte().numpy()


def cut_out(clip: Clip, skeleton: Skeleton, room: Image) -> list[CutOut]:
    limbs = list(limb_joints(skeleton.names))
    found = []
    for row, frame in enumerate(clip.frames()):
        pose = clip.joints[row, limbs]
        near = _silhouette(clip, row, skeleton, REACH)
        left, top, right, bottom = Pillow.fromarray(near).getbbox() or (0, 0, 1, 1)
        part = np.s_[top:bottom, left:right]
        differs = np.abs(frame.image[part].astype(int) - room[part]).max(-1) > DIFFERENT
        mask = (near[part] & differs) | _silhouette(clip, row, skeleton, CORE)[part]
        closed = Pillow.fromarray(mask).convert("L").filter(ImageFilter.MaxFilter(3)).filter(ImageFilter.MinFilter(3))
        picture = Pillow.fromarray(frame.image[part])
        picture.putalpha(closed.filter(ImageFilter.BoxBlur(0.5)))
        side = SPAN * float(clip.camera.magnification(pose[:2].mean(0, keepdim=True)))
        found.append(CutOut(picture, np.array([left, top]), clip.camera.project(pose).numpy(), side, pose.numpy()))
    return found
