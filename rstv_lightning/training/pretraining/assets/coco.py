"""Photographs with people's keypoints in COCO's format, and pictures of nobody."""

import json
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from os.path import commonpath
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from PIL import Image
from pydantic import BaseModel, FiniteFloat, NonNegativeInt, TypeAdapter, ValidationError

from rstv_lightning.errors import InputError, list_faults
from rstv_lightning.geometry.joint_names import places_by_meaning
from rstv_lightning.io.files import read_text
from rstv_lightning.io.frame_folders import SUFFIXES, read_pictures
from rstv_lightning.io.frames import Frame
from rstv_lightning.training.pretraining.assets.photo_files import BACKGROUND, WHOLE_SCENES, Person, Photo

LONGEST = 640  # pixels that are kept of a picture's longer side
QUALITY = 85
# The keypoints that all sets place alike, by their meaning. They disagree on the neck, the pelvis and the spine.
_SIDED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle", "heel", "big_toe")
KEYPOINTS = {f"{side}_{part}": f"{side}_{part}" for side in ("left", "right") for part in _SIDED} | {
    "nose": "nose",
    "head_top": "head_top",
    "upperneck": "upper_neck",
}


class _Category(BaseModel):
    id: int | str
    keypoints: list[str] | None = None


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: NonNegativeInt | None = None
    height: NonNegativeInt | None = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    keypoints: list[FiniteFloat] | None = None  # x, y and a mark for each: 0 if unlabelled, 1 if hidden, 2 if visible
    iscrowd: bool = False


class _Document(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]


class Listed(NamedTuple):
    """A picture that has not been read yet."""

    path: Path
    size: tuple[int, int] | None = None  # of the picture that was labelled
    people: tuple[Person, ...] = ()
    complete: bool = True

    @property
    def is_background(self) -> bool:
        return self.complete and not self.people

    def read(self, held_out: bool) -> Photo:
        [frame] = read_pictures({0: self.path}, 0, 1)
        if not isinstance(frame, Frame):
            raise InputError(f"{self.path} is not a readable picture; remove it")
        picture = Image.fromarray(frame.image)
        width, height = self.size or picture.size
        if abs(picture.width / width * height / picture.height - 1) > 0.02:
            raise InputError(f"{self.path} is {picture.size} pixels, but it was labelled at {self.size}; remove it")
        picture.thumbnail((LONGEST, LONGEST))
        picture.save(jpeg := BytesIO(), "JPEG", quality=QUALITY)
        return Photo(
            source=BACKGROUND if self.is_background else WHOLE_SCENES,
            jpeg=jpeg.getvalue(),
            zoom=picture.width / width,
            people=list(self.people),
            complete=self.complete,
            held_out=held_out,
        )


def _files(folder: Path, suffixes: set[str]) -> list[Path]:
    return sorted(path for path in folder.absolute().rglob("[!.]*") if path.suffix.lower() in suffixes)


def list_backgrounds(folder: Path) -> list[Listed]:
    if not (paths := _files(folder, SUFFIXES)):
        raise InputError(f"--backgrounds: {folder} holds no pictures")
    return [Listed(path) for path in paths]


def list_coco(folder: Path) -> list[Listed]:
    """The pictures under `folder` that its annotation files list. COCO's list more than most people download."""
    pictures = defaultdict(list)
    for path in _files(folder, SUFFIXES):
        pictures[path.name.lower()].append(path)
    files = _files(folder, {".json"})
    listed: dict[Path, Listed] = {}
    for path in [path for path in files if "keypoints" in path.name.lower()] or files:  # COCO's others are huge
        text = read_text(path, "annotation file")
        try:
            listed |= {own.path: own for own in _listed(path, json.loads(text), pictures)}
        except json.JSONDecodeError as error:
            raise InputError(f"{path} is not JSON: {error}") from None
        except ValidationError as error:
            raise InputError(f"{path} is not in COCO's format: {list_faults(error).splitlines()[0]}") from None
    if not any(person.keypoints for own in listed.values() for person in own.people):
        raise InputError(
            f"--photos: {folder} holds no picture with keypoints such as left_knee. It needs the pictures, and an "
            "annotation file such as person_keypoints_val2017.json"
        )
    return list(listed.values())


def _listed(path: Path, content: Any, pictures: dict[str, list[Path]]) -> Iterator[Listed]:
    """Nothing, for a file that has no people's keypoints."""
    listed = content.get("categories", []) if isinstance(content, dict) else []
    categories = TypeAdapter(list[_Category]).validate_python(listed)
    names = {str(own.id): own.keypoints or [] for own in categories}
    places = {category: places_by_meaning(own) for category, own in names.items()}
    places = {category: own for category, own in places.items() if own.keys() & KEYPOINTS}
    if not places:
        return
    document = _Document.model_validate(content)
    people = defaultdict(list)
    with_crowds = set()
    for annotation in document.annotations:
        category = str(annotation.category_id)
        if category not in places:
            continue
        if annotation.keypoints and len(annotation.keypoints) != 3 * len(names[category]):
            raise InputError(f"{path}: a person in image {annotation.image_id} lacks three numbers for each keypoint")
        if annotation.iscrowd:
            with_crowds.add(str(annotation.image_id))
        else:
            people[str(annotation.image_id)].append(_person(annotation, places[category]))
    for image in document.images:
        if picture := _picture(image.file_name, path, pictures):
            size = (image.width, image.height) if image.width and image.height else None
            yield Listed(picture, size, tuple(people[str(image.id)]), complete=str(image.id) not in with_crowds)


def _picture(name: str, annotations: Path, pictures: dict[str, list[Path]]) -> Path | None:
    """Of several with that name, the one that fits more of its path, and then the one nearest to the annotations."""
    parts = PureWindowsPath(name.lower()).parts[::-1]  # which takes either slash

    def fit(path: Path) -> tuple[int, int]:
        same = sum(own.lower() == other for own, other in zip(path.parts[::-1], parts, strict=False))
        return same, len(commonpath([path, annotations]))

    found = sorted(pictures.get(parts[0], []), key=fit, reverse=True)
    if len(found) > 1 and fit(found[0]) == fit(found[1]):
        raise InputError(f"{name} in {annotations} could be {found[0]} or {found[1]}; move one away")
    return found[0] if found else None


def _person(annotation: _Annotation, places: dict[str, int]) -> Person:
    numbers = annotation.keypoints or []
    triples = {name: numbers[3 * places[own] : 3 * places[own] + 3] for own, name in KEYPOINTS.items() if own in places}
    marked = {name: (own[0], own[1], float(own[2] > 1)) for name, own in triples.items() if own and own[2]}
    return Person(box=annotation.bbox, keypoints=marked)
