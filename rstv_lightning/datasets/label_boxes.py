"""The true boxes of labelled clips."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.boxes import box_around
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.geometry.timeline import interpolate

FLESH = 1.1  # hands, feet and hair reach this much further than the joints


class LabelBoxes:
    """Boxes whose side follows each body's sum of bone lengths. `span` is the side for `bone_lengths`; both are mm."""

    def __init__(self, skeleton: Skeleton, bone_lengths: Sequence[float], span: float) -> None:
        self.skeleton = skeleton
        self.bone_lengths = torch.tensor(bone_lengths)
        self.span = span

    @classmethod
    def fit(cls, skeleton: Skeleton, clips: Sequence[Clip]) -> "LabelBoxes":
        """The mean body of these clips, and a span that holds the whole of it in 99% of their frames."""
        seen = torch.stack([skeleton.bone_lengths(clip.joints).nanmedian(0).values for clip in clips]).nanmean(0)
        for (parent, child), length in zip(skeleton.bones, seen, strict=True):
            if length.isnan():
                raise InputError(
                    f"no training frame labels both '{skeleton.names[parent]}' and '{skeleton.names[child]}'; "
                    "remove the unlabelled joint from dataset.yaml"
                )
        unit = cls(skeleton, seen.tolist(), 1.0)
        extents = torch.cat(
            [skeleton.relative(c.joints)[..., :2].abs().nan_to_num().amax((1, 2)) / unit.stature(c) for c in clips]
        )
        return cls(skeleton, seen.tolist(), 2 * FLESH * float(extents[extents > 0].nanquantile(0.99)))

    def stature(self, clip: Clip) -> float:
        """The size of a clip's body over the mean body's, from the bones that it labels."""
        lengths = self.skeleton.bone_lengths(clip.joints).nanmedian(0).values
        known = lengths.isfinite()
        return float(lengths[known].sum() / self.bone_lengths[known].sum()) if known.any() else 1.0

    def of(self, clip: Clip) -> Float[Tensor, "N 3"]:
        """A box for every frame. Where the root is unlabelled or out of view, it is interpolated or held."""
        known = clip.in_view(self.skeleton.root)
        boxes = box_around(clip.joints[known, self.skeleton.root], self.span * self.stature(clip), clip.camera)
        filled = interpolate(boxes, clip.times[known], clip.times)
        filled[known] = boxes
        return filled
