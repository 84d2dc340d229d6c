"""One use of each ready network, as a tensor function from bytes to pixels. On a CPU it is compiled whole."""

from collections.abc import Callable, Sequence

import torch
from jaxtyping import Bool, Float, Shaped, UInt8
from torch import Tensor, nn

from rstv_lightning.ready.skeleton import LONG_BONE_ENDS, LONG_BONE_STARTS, SKELETON, SPAN_PER_BONES

TIGHTNESS = 0.92  # a box's side over the body's span. Limbs get more pixels, and seldom leave it
OFF_CENTRE = 0.07  # box sides from its centre to the root, beyond which an answer is asked for again
OFF_SIZE = 0.25  # ... and the same for the logarithm of its size
FEWEST_INSIDE = 7  # joints in the picture; with fewer, a person has left it
NOBODY = -20.0  # the logit of presence for them

Keypoints = Float[Tensor, "*N J 4"]  # u, v, the depth from the root and the expected error, all in pixels


def answers_of(network: nn.Module, pictures: UInt8[Tensor, "N H W 3"]) -> Sequence[Tensor]:
    """The detector's cells, or a `PoseEstimate`."""
    answers = network(pictures.permute(0, 3, 1, 2).float() / 255)
    return [answers] if isinstance(answers, Tensor) else answers


def pose_step(
    estimate: Callable[[UInt8[Tensor, "N S S 3"]], Sequence[Tensor]],
    crops: UInt8[Tensor, "N S S 3"],
    placement: Float[Tensor, "N 4"],
    boxes: Float[Tensor, "N 3"],
    frame_sizes: Float[Tensor, "N 2"],
    mirrored: Bool[Tensor, " N"],
) -> tuple[Float[Tensor, "N 3"], Float[Tensor, " N"], Float[Tensor, " N"], Keypoints]:
    """The next boxes, the logits of presence, how far off the given boxes were (1 is too far), and the keypoints.

    `estimate` gives a pose network's answers. `crops` and `placement` are the `Regions` around the boxes. Those marked
    in `mirrored` have been flipped.
    """
    points, errors, presence = estimate(crops)
    answers = torch.cat([points, errors[..., None]], dim=-1)
    answers = torch.where(mirrored[:, None, None], SKELETON.mirrored(answers), answers)
    keypoints = _in_pixels(answers, placement, boxes)
    inside = in_picture(keypoints, frame_sizes[:, None])
    moved = _box_for(keypoints)
    move = (moved[:, :2] - boxes[:, :2]).abs().amax(1) / boxes[:, 2]
    growth = (moved[:, 2] / boxes[:, 2]).log().abs()
    step_size = torch.maximum(move / OFF_CENTRE, growth / OFF_SIZE)
    return moved, presence.where(inside.sum(1) >= FEWEST_INSIDE, NOBODY), step_size, keypoints


def in_picture(keypoints: Keypoints, size: Shaped[Tensor, "*N 2"]) -> Bool[Tensor, "*N J"]:
    """`size` is the picture's width and height."""
    return ((keypoints[..., :2] >= 0) & (keypoints[..., :2] < size)).all(-1)


def _in_pixels(
    answers: Float[Tensor, "N J 4"], placement: Float[Tensor, "N 4"], boxes: Float[Tensor, "N 3"]
) -> Keypoints:
    centre, extent = placement[:, None].chunk(2, dim=-1)
    middle, side = boxes[:, None].split([2, 1], dim=-1)
    plane, depth, error = answers.split([2, 1, 1], dim=-1)
    from_root = depth - depth[:, SKELETON.root, None]
    return torch.cat([middle + side * (2 * plane - centre) / extent, side * from_root, side * error], dim=-1)


def _box_for(keypoints: Keypoints) -> Float[Tensor, "N 3"]:
    """An unsure answer has short bones, and a box from them would shrink until limbs left it. So doubt is added."""
    starts = keypoints[:, LONG_BONE_STARTS]
    ends = keypoints[:, LONG_BONE_ENDS]
    squares = (ends - starts)[..., :3].square().sum(-1) + (starts[..., 3].square() + ends[..., 3].square()) / 2
    side = TIGHTNESS * SPAN_PER_BONES * squares.sqrt().sum(1, keepdim=True)
    return torch.cat([keypoints[:, SKELETON.root, :2], side], dim=1)
