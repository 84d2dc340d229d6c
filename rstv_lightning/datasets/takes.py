"""What a reader knows before any video is decoded, and the choice that the `data` filters make of it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera

Filters = Mapping[str, Sequence[str] | None]  # subject, action or camera, and the values to keep
Named = TypeVar("Named")


class Labelled(NamedTuple):
    start: int  # the first frame's number in the video
    joints: Float[Tensor, "N J 3"]  # mm in the camera's frame; NaN where missing
    camera: Camera


@dataclass(frozen=True)
class Take:
    """One clip to be. `label` is called once its video has been scanned."""

    where: str  # for messages
    video: Path
    split: str
    subject: str
    action: str
    camera: str
    label: Callable[[VideoFacts], Labelled]
    fps: float | None = None  # of a folder of pictures, or in place of a file's clock
    source: str = ""  # the pose file, for messages
    offset: float = 0.0  # seconds added to video time to get that file's
    withheld: bool = False  # whether the dataset gives no labels for it
    model_labelled: bool = False


class Listing(NamedTuple):
    dataset: Dataset  # still without clips
    takes: list[Take]
    download: str = ""  # what to fetch and where to put it, should a video be missing


@dataclass
class Problems:
    """Everything that is wrong with a dataset, so that it can be mended in one go. Errors stop training."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    lenient: bool = False  # whether doubts are only warnings, as of a benchmark, whose labels are what they are

    def doubt(self, fault: str, remedy: str, certain: bool = True) -> None:
        """For a check that judges by likelihood."""
        if certain and not self.lenient:
            self.errors.append(f"{fault}. {remedy}")
        else:
            self.warnings.append(fault)

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error) not in self.errors:
                self.errors.append(str(error))

    def require_none(self, most: int = 20) -> None:
        if len(self.errors) > most:
            raise InputError(
                "\n".join([*self.errors[:most], f"... and {len(self.errors) - most} more; run rstv check"])
            )
        if self.errors:
            raise InputError("\n".join(self.errors))


def plain(name: str) -> str:
    """In the name of a subject, action or camera, letter case and spaces do not count."""
    return re.sub(r"\s", "", name).lower()


def selected(items: list[Named], filters: Filters, advice: str = "", key: str = "") -> list[Named]:
    """Those whose subject, action and camera pass the filters. `key` is the setting, if not `data`, that gave them."""
    kept = items
    for column, values in filters.items():
        if values is None:
            continue
        present = {plain(getattr(item, column)): getattr(item, column) for item in items}
        for value in values:
            if plain(value) not in present:
                raise InputError(
                    f"{key or f'data.{column}s'}: no clip has '{value}'; the clips have {[*present.values()]}. {advice}"
                )
        kept = [item for item in kept if plain(getattr(item, column)) in map(plain, values)]
    return kept
