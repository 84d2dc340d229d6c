"""The types and limits of every key in `conf/`, which holds the defaults and says what each key does."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from rstv_lightning.errors import InputError, list_faults
from rstv_lightning.spec import (
    Amount,
    Count,
    DNSpec,
    EncoderSpec,
    FrameRate,
    HOG3DSpec,
    Positive,
    Settings,
    Share,
    TemporalSpec,
    TrackerSpec,
    Window,
    require_fitting_parts,
)

Place = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Names = Annotated[list[str] | None, BeforeValidator(lambda x: x if x is None or isinstance(x, list) else [x])]


class Filters(Settings):
    subjects: Names
    actions: Names
    cameras: Names


class FolderData(Filters):
    name: Literal["folder"]
    root: Place


class SyntheticData(Filters):
    name: Literal["synthetic"]
    seed: Seed
    bodies: Annotated[Count, Field(ge=3)]
    views: Count
    frames: Count


class TrainedData(Filters):
    name: Literal["trained"]


class Schedule(Settings):
    epochs: Count
    min_epoch_steps: Count
    max_epoch_steps: Count
    batch_size: Annotated[Count, Field(ge=2)]
    optimizer: Literal["muon", "adam"]
    learning_rate: Positive
    weight_decay: Amount

    def epoch_steps(self, frames: int) -> int:
        """One pass over the frames, within limits that suit both a few hundred frames and millions."""
        return min(max(frames // self.batch_size, self.min_epoch_steps), self.max_epoch_steps)


class TrackerConfig(TrackerSpec):
    max_frames: Count
    recolour: Amount
    coarse: Schedule
    fine: Schedule


class NoTracker(Settings):
    name: Literal["labels"]


class DNConfig(DNSpec):
    loss: Literal["euclidean", "squared"]
    schedule: Schedule


class EncoderConfig(EncoderSpec):
    pretrained: bool
    precision: Literal["auto", "32-true", "bf16-mixed"]
    shift: Share
    scale: Share
    roll: Share
    recolour: Amount
    repaint: Amount
    occlude: Annotated[float, Field(ge=0, le=1)]
    schedule: Schedule


class TemporalConfig(TemporalSpec):
    max_frames: Count
    noise: Amount
    velocity: Amount
    floor: bool
    schedule: Schedule


class VolumeConfig(Settings):
    mode: Literal["cached", "on_the_fly"]
    copies: Count
    virtual_camera: bool
    flips: bool
    shift: Share
    scale: Share
    roll: Share
    recolour: Amount
    gain: Amount
    erase: Share


class WandbConfig(Settings):
    name: Literal["wandb"]
    mode: Literal["offline", "online", "disabled"]
    project: str


class CSVConfig(Settings):
    name: Literal["csv"]


class TrainConfig(Settings):
    data: FolderData | SyntheticData = Field(discriminator="name")
    motion: TrackerConfig | NoTracker = Field(discriminator="name")
    features: HOG3DSpec | EncoderConfig = Field(discriminator="name")
    volumes: VolumeConfig
    regressor: DNConfig | TemporalConfig = Field(discriminator="name")
    logger: WandbConfig | CSVConfig = Field(discriminator="name")
    trainer: dict[str, Any]  # Lightning checks these itself
    window: Window
    frame_rate: FrameRate | None
    seed: Seed
    cache_dir: Place | None
    init: Place | None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        require_fitting_parts(self.features.name, self.regressor.name)
        if self.features.name == "cnn" and self.volumes.mode != "cached":
            raise ValueError("features=cnn always augments its crops on the fly; leave volumes.mode=cached")
        return self


class EvaluateConfig(Settings):
    model: Place
    data: TrainedData | FolderData | SyntheticData = Field(discriminator="name")
    split: Literal["train", "val", "test"]
    motion: Literal["cnn", "labels"] | None
    device: str | None
    seed: Seed
    cache_dir: Place | None


Config = TypeVar("Config", bound=Settings)


def validate(kind: type[Config], values: Any) -> Config:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = list_faults(error)
        # Pydantic names a group's chosen option inside the key, where users do not type it.
        for group, chosen in values.items():
            if isinstance(chosen, dict) and "name" in chosen:
                faults = faults.replace(f"{group}.{chosen['name']}.", f"{group}.")
        raise InputError(faults) from None
