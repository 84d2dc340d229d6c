"""The types and limits of every key in `conf/`, which holds the defaults and says what each key does.

A run's `config.yaml` holds a `RunConfig`. Stored runs must keep resuming, so a key added there needs a default here.
"""

import json
import math
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, ValidationError, model_validator

from rstv_lightning.errors import InputError, list_faults
from rstv_lightning.io.files import read_text, write_text
from rstv_lightning.io.model_folder import names_ready_model
from rstv_lightning.io.run_folder import RUN_CONFIG
from rstv_lightning.registry import DATASETS, FEATURES, REGRESSORS
from rstv_lightning.spec import (
    Amount,
    Count,
    DNSpec,
    EncoderSpec,
    FeaturesSpec,
    FrameRate,
    KDESpec,
    KRRSpec,
    MappingSpec,
    Positive,
    RegressorSpec,
    Settings,
    Share,
    TemporalSpec,
    TrackerSpec,
    Window,
    chosen_by_name,
    require_fitting_parts,
)

SMALL_BACKBONE = "small"  # ours, which needs no download
BASELINE_FRAMES = 3000  # for a run that does not say, and a model that lies in none
FINE_TUNING_RATE = 0.3  # of each learning rate, for weights that come from an earlier model
FULL_BATCH = 608  # crops, for which pretraining's learning rates are given

Place = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
ModelPlace = Annotated[
    Path, AfterValidator(lambda path: path if names_ready_model(path) else path.expanduser().absolute())
]
ReadyNetwork = Literal["large", "small", "detector"]
Frames = Annotated[int, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Candidates = Annotated[list[Positive], Field(min_length=1)]


def _as_list(value: Any) -> Any:
    return value if value is None or isinstance(value, list) else [value]


Names = Annotated[list[str] | None, BeforeValidator(_as_list)]


class Filters(Settings):
    subjects: Names
    actions: Names
    cameras: Names

    def by_column(self) -> dict[str, list[str] | None]:
        return {"subject": self.subjects, "action": self.actions, "camera": self.cameras}


class Data(Filters):
    stride: Count
    name: str


class FolderData(Data):
    """Data that lies in a folder, in any layout. A reader with settings of its own adds them in a subclass."""

    root: Place
    ignore: list[Literal["movement", "sides", "picture", "takes"]] = Field(default_factory=list)


class SyntheticData(Data):
    seed: Seed
    bodies: Annotated[Count, Field(ge=3)]
    views: Count
    frames: Count


class TrainedData(Filters):
    name: Literal["trained"]


AnyData = Annotated[SerializeAsAny[Data], chosen_by_name(lambda name: DATASETS[name].config)]


class DataChoice(Settings):
    """The part of a run's settings that says where its clips are."""

    data: AnyData
    cache_dir: Place | None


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
    name: Literal["labels", "ready"]


class NetworkFit(Settings):
    """How a regressor is trained by gradient descent."""

    loss: Literal["euclidean", "squared"]
    schedule: Schedule


class DNConfig(NetworkFit, DNSpec):
    pass


class EncoderConfig(EncoderSpec):
    pretrained: bool
    precision: Literal["auto", "32-true", "bf16-mixed"]
    shift: Share
    scale: Share
    roll: Share
    recolour: Amount
    repaint: Amount
    occlude: Annotated[float, Field(ge=0, le=1)]
    splice: Annotated[float, Field(ge=0, le=1)]
    schedule: Schedule

    def to_store(self) -> dict[str, Any]:
        return super().to_store() | {"backbone": architecture_of(self.backbone)}


def architecture_of(backbone: str) -> str:
    """What a saved model records of the `features.backbone` setting: no path, and no source of weights."""
    folder = Path(backbone)
    if backbone == SMALL_BACKBONE or not folder.is_dir():
        return folder.name.partition(".")[0]
    try:
        return str(json.loads(read_text(folder / "config.json", "backbone's config"))["architecture"])
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{folder / 'config.json'} names no architecture; use a folder as timm saves it") from None


class ReadyConfig(FeaturesSpec):
    """How often each network looks is that of the model which `init` names."""

    crop_size: Literal[160]
    deepest: Literal["regression", "heads", "layers"]
    min_crops: Count
    crop_rate: Amount
    max_crops: Count
    roll: Share
    recolour: Amount
    anchor: Amount
    heads: Schedule
    layers: Schedule

    def require_fit(self, motion: str | None, window: int) -> None:
        if motion != "ready" or window != 1:
            raise ValueError("a ready model tracks and smooths in its own way; leave motion and window out")


class MappingConfig(MappingSpec):
    noises: Candidates
    widths: Candidates
    ridges: Candidates
    max_seconds: Positive


class TemporalConfig(TemporalSpec):
    max_frames: Count
    noise: Amount
    velocity: Amount
    floor: bool
    schedule: Schedule

    @property
    def uses_floor(self) -> bool:
        return self.floor


class RidgeFit(Settings):
    stride: Count
    widths: Candidates
    ridges: Candidates


class KRRConfig(KRRSpec, RidgeFit):
    pass


class KDEConfig(KDESpec, RidgeFit):
    pose_widths: Candidates


class VolumeConfig(Settings):
    mode: Literal["auto", "cached", "on_the_fly"]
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


class FileLoggerConfig(Settings):
    name: Literal["tensorboard", "csv"]


class ValidationConfig(Settings):
    """How validation is held out of the training clips. `clip_ends` is what runs had before they could choose."""

    hold_out: Literal["auto", "subjects", "takes", "stretch", "clip_ends"]
    window: Window | None = None
    frame_rate: FrameRate | None = None


class Protocol(Settings):
    """How clips are scored."""

    seed: Seed
    detector: str | None
    trim: Frames


class RunConfig(Settings):
    """What `train` and `pretrain` share."""

    command: ClassVar[str]
    by_device: ClassVar[tuple[str, ...]]  # the keys and groups whose values may differ between devices

    seed: Seed
    logger: WandbConfig | FileLoggerConfig = Field(discriminator="name")
    trainer: dict[str, Any]  # Lightning checks these itself
    tuned_for: Literal["auto", "cpu", "gpu"] = "auto"
    on_gpu: dict[str, Any] = Field(default_factory=dict)  # the second values of keys given as {cpu: ..., gpu: ...}
    compile: Literal["auto"] | bool = False
    cache_dir: Place | None
    init: ModelPlace | None
    resume: None = Field(None, exclude=True)  # the command line takes it, before there are settings

    @model_validator(mode="before")
    @classmethod
    def _split_by_device(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        on_gpu: dict[str, Any] = {}
        groups = {group: _for_cpu(values[group], group, on_gpu) for group in cls.by_device if group in values}
        return values | groups | ({"on_gpu": on_gpu} if on_gpu else {})

    @model_validator(mode="after")
    def _suits_a_gpu(self) -> Self:
        if self.on_gpu:
            self.for_device(gpu=True)  # a wrong value must not wait for a GPU to be found
        return self

    def for_device(self, gpu: bool) -> Self:
        """With the values for a GPU or for a CPU, and none left to choose."""
        return validate(type(self), self._values_for(gpu))

    def _values_for(self, gpu: bool) -> Any:
        values: Any = self.model_dump() | {"on_gpu": {}, "tuned_for": "gpu" if gpu else "cpu"}
        for key, value in self.on_gpu.items() if gpu else ():
            *groups, name = key.split(".")
            reduce(getitem, groups, values)[name] = value
        return values


class TrainConfig(RunConfig, Protocol):
    command = "train"
    by_device = ("motion", "features", "volumes", "regressor")

    data: AnyData
    test_data: AnyData | None = None
    motion: TrackerConfig | NoTracker = Field(discriminator="name")
    features: Annotated[
        SerializeAsAny[FeaturesSpec], chosen_by_name(lambda name: FEATURES[name].config or FEATURES[name].spec)
    ]
    volumes: VolumeConfig
    regressor: Annotated[SerializeAsAny[RegressorSpec], chosen_by_name(lambda name: REGRESSORS[name].config)]
    window: Window
    frame_rate: FrameRate | None
    validation: ValidationConfig = ValidationConfig(hold_out="clip_ends")
    leave_out: str | None = None
    baseline_frames: Frames = BASELINE_FRAMES
    published: Any = Field(None, exclude=True)  # an experiment's table, which only its sweep reads

    def _values_for(self, gpu: bool) -> Any:
        values = super()._values_for(gpu)
        if self.volumes.mode == "auto":
            values["volumes"]["mode"] = "on_the_fly" if gpu and self._takes_fresh_volumes else "cached"
        return values

    @property
    def _takes_fresh_volumes(self) -> bool:
        regressor = REGRESSORS[self.regressor.name]
        return regressor.takes == "descriptors" and not regressor.closed_form and self.motion.name != "flow"

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        require_fitting_parts(self.motion.name, self.features, self.regressor, self.window)
        if self.motion.name == "ready" and not (self.init and self.regressor.name == "mapping"):
            raise ValueError("motion=ready is for init=ready, whose regressor is mapping; leave those out")
        regressor = REGRESSORS[self.regressor.name]
        if self.volumes.mode == "on_the_fly" and not self._takes_fresh_volumes:
            raise ValueError("volumes.mode=on_the_fly serves networks such as dn, without motion=flow; leave it cached")
        if self.init and regressor.closed_form and self.motion.name == "labels":
            raise ValueError(f"init has nothing to give regressor={self.regressor.name} with motion=labels")
        if self.leave_out is not None and self.test_data:
            raise ValueError("leave_out tests on a subject of data; leave test_data out")
        return self


class NetworkRecipe(Settings):
    """How one ready network is pretrained."""

    step_share: Positive
    batch_share: Positive
    photographed: Share
    empty: Share
    learning_rate: Positive
    weight_decay: Amount


class PretrainConfig(RunConfig):
    command = "pretrain"
    by_device = ("steps", "epoch_steps", "batch_size", "pool", "validation_pictures")

    assets: Place
    photographs: bool
    pretrained: bool
    networks: Annotated[list[ReadyNetwork] | None, BeforeValidator(_as_list)]
    steps: Count
    epoch_steps: Count
    batch_size: Annotated[Count, Field(ge=2)]
    pool: Count
    validation_pictures: Annotated[Count, Field(multiple_of=16)]
    calm: Annotated[float, Field(ge=0, le=1)]
    calm_share: Annotated[float, Field(ge=0, le=1)]
    large: NetworkRecipe
    small: NetworkRecipe
    detector: NetworkRecipe

    @model_validator(mode="after")
    def _makes_a_model(self) -> Self:
        if self.networks is not None and not self.init and not {"small", "detector"} <= set(self.networks):
            raise ValueError("a model needs the networks small and detector; train both, or take them from init=ready")
        return self

    def recipe(self, network: str) -> NetworkRecipe:
        return getattr(self, network)

    def schedule(self, network: str, ranks: int = 1) -> Schedule:
        """Each of the `ranks` needs two pictures for its batch norms."""
        recipe = self.recipe(network)
        steps = math.ceil(recipe.step_share * self.steps)
        epochs = math.ceil(steps / self.epoch_steps)
        pace = math.sqrt(self.batch_size / FULL_BATCH) * (FINE_TUNING_RATE if self.init else 1)
        return Schedule(
            epochs=epochs,
            min_epoch_steps=math.ceil(steps / epochs),
            max_epoch_steps=math.ceil(steps / epochs),
            batch_size=max(round(recipe.batch_share * self.batch_size), 2 * ranks),
            optimizer="adam",
            learning_rate=pace * recipe.learning_rate,
            weight_decay=recipe.weight_decay,
        )


def _for_cpu(setting: Any, key: str, on_gpu: dict[str, Any]) -> Any:
    """The setting with each {cpu: ..., gpu: ...} in it as its first value. `on_gpu` gets the others."""
    if not isinstance(setting, dict):
        return setting
    if setting.keys() == {"cpu", "gpu"}:
        on_gpu[key] = setting["gpu"]
        return setting["cpu"]
    return {name: _for_cpu(value, f"{key}.{name}", on_gpu) for name, value in setting.items()}


def _name_only(group: Any) -> Any:
    return group.get("name") if isinstance(group, dict) else group


class EvaluateConfig(Protocol):
    model: ModelPlace
    joints: dict[str, str | None] | None = None
    data: Annotated[
        SerializeAsAny[Filters],
        chosen_by_name(lambda name: TrainedData if name == "trained" else DATASETS[name].config),
    ]
    split: Literal["train", "val", "test", "all"]
    motion: Annotated[Literal["cnn", "labels"] | None, BeforeValidator(_name_only)] = None
    baseline_frames: Frames | None = None
    device: str | None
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


def read_run_config(run: Path) -> TrainConfig | PretrainConfig:
    path = run / RUN_CONFIG
    try:
        values = yaml.safe_load(read_text(path, "run's config"))
        return validate(PretrainConfig, values) if "assets" in values else validate(TrainConfig, values)
    except (yaml.YAMLError, AttributeError, TypeError):
        raise InputError(f"{path} does not hold a run's settings") from None


def write_run_config(run: Path, config: RunConfig) -> None:
    write_text(run / RUN_CONFIG, yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False))
