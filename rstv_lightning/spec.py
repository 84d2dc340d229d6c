"""What a model is made of: all of `config.json`, and the part of a run's settings that outlives training.

Parts are named by stable keys. Stored models must keep opening, so a field added here needs a default that
preserves what they do.
"""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, model_validator

from rstv_lightning.errors import MAX_FRAME_RATE, MAX_WINDOW
from rstv_lightning.registry import FEATURES, REGRESSORS, Reference, resolve

READY_MODELS = ("ready", "ready-fast")  # the names that stand for a model's folder
CROP_VIEW = 0.9  # a crop's side over the box's: the rare joint beyond it is worth less than the finer detail within


def _no_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


Count = Annotated[int, BeforeValidator(_no_booleans), Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
Window = Annotated[Count, Field(le=MAX_WINDOW)]
FrameRate = Annotated[Positive, Field(le=MAX_FRAME_RATE)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @classmethod
    def taken_from(cls, wider: "Settings") -> Self:
        """These fields of settings that have more."""
        return cls(**{name: value for name, value in wider.to_store().items() if name in cls.model_fields})

    def to_store(self) -> dict[str, Any]:
        """The values as a saved model may hold them."""
        return self.model_dump()

    def arguments(self) -> dict[str, Any]:
        """What the named part's constructor takes."""
        return self.model_dump(exclude={"name"})


def chosen_by_name(settings_class: Callable[[str], Reference]) -> BeforeValidator:
    """Validate a part's settings with the class that its `name` calls for."""

    def validate(values: Any) -> Any:
        if isinstance(values, dict) and isinstance(values.get("name"), str):
            return resolve(settings_class(values["name"])).model_validate(values)
        return values

    return BeforeValidator(validate)


class TrackerSpec(Settings):
    name: Literal["cnn", "none", "flow"]  # how crops are aligned; each follows the person with the shift CNNs
    patch_size: Annotated[Count, Field(ge=16, le=256)]
    width: Count
    skip_coarse: bool


class FeaturesSpec(Settings):
    """The base of every feature extractor's settings."""

    name: str
    crop_size: Annotated[Count, Field(ge=8, le=512)]

    window_settings: ClassVar[set[str]] = set()  # those that leave each frame's features alone, so the cache is shared

    def require_fit(self, motion: str | None, window: int) -> None:
        """Raise a `ValueError` if the extractor cannot work with these."""


class RegressorSpec(Settings):
    """The base of every regressor's settings."""

    name: str

    @property
    def uses_floor(self) -> bool:
        """Whether a model that is trained with these settings takes the body's size from the floor."""
        return False


class PyramidSpec(FeaturesSpec):
    levels: Annotated[list[Count], Field(min_length=1)]
    soft_cells: bool
    local_contrast: bool


class HOG2DSpec(PyramidSpec):
    bins: Annotated[Count, Field(ge=2, le=64)]

    window_settings: ClassVar = {"levels", "local_contrast"}

    def require_fit(self, motion: str | None, window: int) -> None:
        if window != 1:
            raise ValueError(f"features={self.name} describes a single frame, so it needs window=1, not {window}")


class HOG3DSpec(PyramidSpec):
    temporal_cell: Count
    polyhedron: Literal["icosahedron", "dodecahedron"]
    signed: bool
    colour: bool

    window_settings: ClassVar = {"levels", "local_contrast", "temporal_cell"}


class EncoderSpec(FeaturesSpec):
    backbone: str
    crop_size: Annotated[Count, Field(ge=32, le=512, multiple_of=16)]
    width: Count
    both_ways: bool

    def require_fit(self, motion: str | None, window: int) -> None:
        if motion == "none":
            raise ValueError(f"features={self.name} answers in units of the tracked box, so it needs motion=cnn")


class ReadySpec(FeaturesSpec):
    crop_size: Literal[160]
    small_rate: FrameRate  # about how many frames a second each network looks at
    large_rate: Annotated[Amount, Field(le=MAX_FRAME_RATE)]


class MappingSpec(RegressorSpec):
    centres: Annotated[Count, Field(le=8192)]


class TemporalSpec(RegressorSpec):
    hidden: list[Count]


class DNSpec(RegressorSpec):
    channels: Annotated[int, Field(ge=0)]
    hidden: list[Count]
    batch_norm: bool
    dropout: Share


class KRRSpec(RegressorSpec):
    features: Annotated[Count, Field(le=65536)]


class KDESpec(RegressorSpec):
    features: Annotated[Count, Field(le=65536)]
    pose_features: Annotated[Count, Field(le=65536)]
    iterations: Annotated[Count, Field(le=1000)]


class PoseFiles(Settings):
    """How a lab's own pose files are written, so that exports can overlay them."""

    axes: tuple[str, str, str]  # the calibration's x, y and z, as signed axes of those files
    format: str  # such as trc


class ModelSpec(Settings):
    joints: list[tuple[str, str | None]]  # name and parent, in the order of the predictions
    mirror: list[tuple[str, str]]
    bone_lengths: list[Amount]  # mm, of the mean training body
    span: Positive  # mm: the side of that body's box
    window: Window
    frame_rate: FrameRate
    relative_focal: Positive  # over the picture's longer side, for video without a calibration
    calibration_units: str
    up: str
    virtual_camera: bool
    flip_averaging: bool
    motion: TrackerSpec | None
    features: Annotated[SerializeAsAny[FeaturesSpec], chosen_by_name(lambda name: FEATURES[name].spec)]
    regressor: Annotated[SerializeAsAny[RegressorSpec], chosen_by_name(lambda name: REGRESSORS[name].spec)]
    height: Positive | None = None  # mm: the mean training body's highest joint when it stands
    foot_level: float | None = None  # mm: its lowest joint over the floor, in a model that takes size from the floor
    of_people: bool | None = None  # whether the ready networks know its subjects; None leaves that to its skeleton
    pose_files: PoseFiles | None = None  # those that it learned from

    @property
    def is_ready(self) -> bool:
        """Whether it is made of the pretrained networks."""
        return FEATURES[self.features.name].gives == "keypoints"

    @property
    def crop_span(self) -> float:
        """A crop's side in mm, for the mean training body."""
        return CROP_VIEW * self.span

    @property
    def aligned(self) -> bool:
        """Whether crops are cut at the tracker's own boxes."""
        return self.motion is None or self.motion.name == "cnn"

    @property
    def stabilised(self) -> bool:
        return self.motion is not None and self.motion.name == "flow"

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        require_fitting_parts(self.motion.name if self.motion else None, self.features, self.regressor, self.window)
        return self


def require_fitting_parts(motion: str | None, features: FeaturesSpec, regressor: RegressorSpec, window: int) -> None:
    part = FEATURES[features.name]
    if part.gives != REGRESSORS[regressor.name].takes:
        fitting = [name for name, other in REGRESSORS.built_in.items() if other.takes == part.gives]
        raise ValueError(f"features={features.name} needs regressor={_one_of(fitting)}")
    features.require_fit(motion, window)
    if motion == "flow" and not part.stabilised:
        fitting = [name for name, other in FEATURES.built_in.items() if other.stabilised]
        raise ValueError(f"motion=flow stabilises a volume of pixels, so it needs features={_one_of(fitting)}")


def _one_of(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
