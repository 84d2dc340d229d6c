"""What a model is made of: all of `config.json`, and the part of a run's settings that outlives training.

Parts are named by stable keys. Stored models must keep opening, so a field added here needs a default that
preserves what they do.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from rstv_lightning.errors import MAX_FRAME_RATE, MAX_WINDOW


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
        return cls(**wider.model_dump(include=set(cls.model_fields)))

    def arguments(self) -> dict[str, Any]:
        """What the named part's constructor takes."""
        return self.model_dump(exclude={"name"})


class TrackerSpec(Settings):
    name: Literal["cnn", "none", "flow"]  # how crops are aligned; each follows the person with the shift CNNs
    patch_size: Annotated[Count, Field(ge=16, le=256)]
    width: Count
    skip_coarse: bool


class PyramidSpec(Settings):
    crop_size: Annotated[Count, Field(ge=8, le=512)]
    levels: Annotated[list[Count], Field(min_length=1)]
    soft_cells: bool
    local_contrast: bool


class HOG2DSpec(PyramidSpec):
    name: Literal["hog2d"]
    bins: Annotated[Count, Field(ge=2, le=64)]


class HOG3DSpec(PyramidSpec):
    name: Literal["hog3d"]
    temporal_cell: Count
    polyhedron: Literal["icosahedron", "dodecahedron"]
    signed: bool
    colour: bool


class EncoderSpec(Settings):
    name: Literal["cnn"]
    backbone: str
    crop_size: Annotated[Count, Field(ge=32, le=512, multiple_of=16)]
    width: Count
    both_ways: bool


class TemporalSpec(Settings):
    name: Literal["temporal"]
    hidden: list[Count]


class DNSpec(Settings):
    name: Literal["dn"]
    channels: Annotated[int, Field(ge=0)]
    hidden: list[Count]
    batch_norm: bool
    dropout: Share


class KRRSpec(Settings):
    name: Literal["krr"]
    features: Annotated[Count, Field(le=65536)]


class KDESpec(Settings):
    name: Literal["kde"]
    features: Annotated[Count, Field(le=65536)]
    pose_features: Annotated[Count, Field(le=65536)]
    iterations: Annotated[Count, Field(le=1000)]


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
    features: HOG3DSpec | HOG2DSpec | EncoderSpec = Field(discriminator="name")
    regressor: DNSpec | KRRSpec | KDESpec | TemporalSpec = Field(discriminator="name")
    height: Positive | None = None  # mm: the mean training body's highest joint when it stands
    foot_level: float | None = None  # mm: its lowest joint over the floor, in a model that takes size from the floor

    @property
    def aligned(self) -> bool:
        """Whether crops are cut at the tracker's own boxes."""
        return self.motion is None or self.motion.name == "cnn"

    @property
    def stabilised(self) -> bool:
        return self.motion is not None and self.motion.name == "flow"

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        require_fitting_parts(
            self.motion.name if self.motion else None, self.features.name, self.regressor.name, self.window
        )
        return self


def require_fitting_parts(motion: str | None, features: str, regressor: str, window: int) -> None:
    if (features == "cnn") != (regressor == "temporal"):
        raise ValueError(f"features={features} needs regressor={'temporal' if features == 'cnn' else 'dn, krr or kde'}")
    if features == "hog2d" and window != 1:
        raise ValueError(f"features=hog2d describes a single frame, so it needs window=1, not {window}")
    if motion == "flow" and features != "hog3d":
        raise ValueError("motion=flow stabilises a volume of pixels, so it needs features=hog3d")
    if motion == "none" and features == "cnn":
        raise ValueError("features=cnn answers in units of the tracked box, so it needs motion=cnn")
