"""What is cut from a photograph, once: a region around each labelled person, the whole scene, or a background."""

from collections.abc import Iterator, Mapping
from io import BytesIO
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, UInt8
from PIL import Image, ImageFilter
from torch import Tensor

from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import cut_region
from rstv_lightning.ready.skeleton import OUTPUT_SKELETON
from rstv_lightning.training.pretraining.assets.photo_files import BACKGROUND, WHOLE_SCENES, Person, Photo

Marks = Mapping[str, Float[Tensor, " 2"]]  # in pixels, from the picture's top left corner

REGION = 272  # pixels
MARGIN = 1.42  # crop sides that a region spans
SCENE = 448  # pixels, of a scene's longer side and of a background
CROWD = 14  # people who are listed in a scene
SMALLEST_SIDE = 75  # pixels across the crop of a person who trains the pose networks
FEWEST_MARKS = 6
SINGLE_SCENES = 3  # one in so many of the pictures that were cut around a person also trains the detector
# Lengths in crop sides.
_LIMBS = {
    ("hip", "knee"): 0.2,
    ("knee", "ankle"): 0.2,
    ("shoulder", "elbow"): 0.125,
    ("elbow", "wrist"): 0.115,
    ("shoulder", "hip"): 0.225,
}
LENGTHS = {
    ("left_shoulder", "right_shoulder"): 0.165,
    ("left_ear", "right_ear"): 0.075,
    ("head_top", "upper_neck"): 0.115,
} | {(f"{side}_{a}", f"{side}_{b}"): length for side in ("left", "right") for (a, b), length in _LIMBS.items()}
HIPS_UNDER_SHOULDERS = 0.22


class Portraits(NamedTuple):
    """Lengths are in crop sides from the pelvis. One cutting has no leading axis."""

    pixels: UInt8[Tensor, "*N S S 3"]
    placement: Float[Tensor, "*N 4"]  # as in `Regions`
    points: Float[Tensor, "*N 30 2"]  # NaN where there is no label
    edges: Float[Tensor, "*N 2 2"]  # the photograph's top left and bottom right corners


class Scenes(NamedTuple):
    """Lengths are in pixels."""

    pixels: UInt8[Tensor, "*N S S 3"]  # the picture is at the top left
    size: Float[Tensor, "*N 2"]
    people: Float[Tensor, "*N crowd 7"]  # the corners of what shows, the pelvis, and the crop's side; NaN if unknown
    complete: Bool[Tensor, "*N"]  # whether everyone is listed
    whole: Bool[Tensor, "*N"]  # whether it is as it was taken, and not cut around a person


class Backgrounds(NamedTuple):
    pixels: UInt8[Tensor, "*N S S 3"]


def cuttings(photo: Photo, number: int) -> Iterator[Portraits | Scenes | Backgrounds]:
    picture = Image.open(BytesIO(photo.jpeg)).convert("RGB")
    if photo.source == BACKGROUND:
        yield Backgrounds(torch.from_numpy(np.array(picture.resize((SCENE, SCENE), Image.Resampling.BILINEAR))))
        return
    for person in photo.people:
        marks = _marks(person, photo.zoom)
        box = crop_box(marks)
        if box[2] > SMALLEST_SIDE and len(marks) >= FEWEST_MARKS:
            yield _portrait(picture, marks, box)
    if photo.people and (photo.source == WHOLE_SCENES or number % SINGLE_SCENES == 0):
        yield _scene(picture, photo)


def _marks(person: Person, zoom: float) -> Marks:
    return {name: zoom * torch.tensor([x, y]) for name, (x, y, _) in person.keypoints.items()}


def crop_box(marks: Marks) -> Float[Tensor, " 3"]:
    """The pelvis and the crop's side, or NaN. The longest bones are the least foreshortened, or else mislabelled."""
    unknown = torch.full((3,), torch.nan)
    bones = [(marks[a] - marks[b]).norm() / length for (a, b), length in LENGTHS.items() if a in marks and b in marks]
    if len(bones) < 3:
        return unknown
    sides = torch.stack(bones).sort(descending=True).values
    side = 0.94 * (sides[1] if len(sides) < 7 else sides[1:3].mean())
    for joint, drop in (("hip", 0.0), ("shoulder", HIPS_UNDER_SHOULDERS)):
        pair = [marks[name] for name in (f"left_{joint}", f"right_{joint}") if name in marks]
        if pair and side >= 8:
            across, down = torch.stack(pair).mean(0)
            return torch.stack([across, down + drop * side, side])
    return unknown


def _portrait(picture: Image.Image, marks: Marks, box: Float[Tensor, " 3"]) -> Portraits:
    centre, side = box[:2], box[2]
    region = cut_region(Frame.of(np.asarray(picture)), [*(centre - 0.5).tolist(), float(side)], MARGIN, REGION)
    outputs = {name.replace("_hip", "_labelled_hip"): place for name, place in marks.items()}
    points = torch.stack([outputs.get(name, torch.full((2,), torch.nan)) for name in OUTPUT_SKELETON.names])
    edges = torch.tensor([(0, 0), picture.size])
    return Portraits(*region, (points - centre) / side, (edges - centre) / side)


def _scene(picture: Image.Image, photo: Photo) -> Scenes:
    zoom = SCENE / max(picture.size)
    size = max(1, round(zoom * picture.width)), max(1, round(zoom * picture.height))
    canvas = Image.new("RGB", (SCENE, SCENE), "grey")
    # Batches shrink it further, with no filter of their own.
    canvas.paste(picture.resize(size, Image.Resampling.BILINEAR).filter(ImageFilter.GaussianBlur(0.7)))
    people = torch.full((CROWD, 7), torch.nan)
    for row, person in zip(people, photo.people, strict=False):
        corner, extent = (photo.zoom * torch.tensor(person.box)).chunk(2)
        row[:] = zoom * torch.cat([corner, corner + extent, crop_box(_marks(person, photo.zoom))])
    complete = torch.tensor(photo.complete and len(photo.people) <= CROWD)
    whole = torch.tensor(photo.source == WHOLE_SCENES)
    return Scenes(torch.from_numpy(np.array(canvas)), torch.tensor(size).float(), people, complete, whole)
