"""`photos*.pkl`: photographs with 2D labels, and backgrounds, as a pickled list of plain dictionaries."""

import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from pydantic import BaseModel, FiniteFloat, TypeAdapter, ValidationError

from rstv_lightning.errors import InputError, list_faults
from rstv_lightning.io.files import written_whole
from rstv_lightning.spec import Positive

PATTERN = "photos*.pkl"
BACKGROUND = "background"  # the source of a picture with nobody in it
WHOLE_SCENES = "coco"  # ... and of one that was not cut around a person


class Person(BaseModel):
    """In the pixels of the picture before it was shrunk, from its top left corner."""

    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]  # left, top, width, height
    keypoints: dict[str, tuple[FiniteFloat, FiniteFloat, float]]  # x, y, and whether it is visible


class Photo(BaseModel):
    source: str
    jpeg: bytes
    zoom: Positive = 1.0  # by which it was shrunk
    people: list[Person] = []
    complete: bool = False  # whether everyone in it is listed
    held_out: bool = False

    @property
    def split(self) -> str:
        """MPII's terms allow research alone, so its pictures never train."""
        return "val" if self.held_out or self.source == "mpii" else "train"


class _PlainData(pickle.Unpickler):
    """A pickle runs code only through the classes and functions that it names."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}, and only plain data is read")


def read_photos(path: Path) -> list[Photo]:
    with path.open("rb") as file:
        try:
            rows: Any = _PlainData(file).load()
        except Exception as error:  # a damaged pickle can raise nearly any
            raise InputError(f"{path} cannot be read: {error}. Build it again with rstv assets") from None
    try:
        return TypeAdapter(list[Photo]).validate_python(rows)
    except ValidationError as error:
        raise InputError(f"{path} is not a list of photographs: {list_faults(error).splitlines()[0]}") from None


def write_photos(path: Path, photos: Iterable[Photo]) -> None:
    with written_whole(path) as partial:
        partial.write_bytes(pickle.dumps([photo.model_dump() for photo in photos]))
