"""The parts that a model or a run can name, by stable keys: ours, and those that other packages add.

A package adds one through an entry point in the group `rstv_lightning.datasets`, `rstv_lightning.features` or
`rstv_lightning.regressors`. The entry point's name is the key, and its object is one of the descriptions below.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata, util
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, Literal, TypeVar

from rstv_lightning.errors import InputError

# A class or function, or its name as "package.module:name". A name is imported only when it is needed, so that
# settings can be checked without waiting for torch.
Reference = Any
Signal = Literal["descriptors", "poses", "keypoints"]  # what passes from the features to the regressor


def resolve(reference: Reference) -> Any:
    return resolve_name(reference) if isinstance(reference, str) else reference


@dataclass(frozen=True)
class DatasetPart:
    reader: Reference  # (root, filters, problems, **its own settings) -> Listing
    config: Reference = "rstv_lightning.config:FolderData"
    published: bool = False  # a benchmark's labels are what they are, so doubts about them are only warnings
    generator: Reference | None = None  # (config, cache) -> root, for data that is made and not brought


@dataclass(frozen=True)
class FeaturesPart:
    module: Reference  # an `Extractor`
    spec: Reference = "rstv_lightning.spec:PyramidSpec"  # the settings that a saved model keeps
    config: Reference | None = None  # those and the settings of training, if there are more
    fit: Reference | None = None  # (context, extractor, config), if it learns
    stabilised: Reference | None = None  # its variant for motion=flow
    gives: Signal = "descriptors"


@dataclass(frozen=True)
class RegressorPart:
    module: Reference  # a `Regressor`
    spec: Reference  # the settings that a saved model keeps
    config: Reference  # those and the settings of training
    fit: Reference = "rstv_lightning.training.stages.network:fit_network"  # (context, regressor, config)
    closed_form: bool = False  # solved from cached volumes, with no use for an earlier model's weights
    takes: Signal = "descriptors"


Part = TypeVar("Part", DatasetPart, FeaturesPart, RegressorPart)


class Registry(Generic[Part]):
    """The parts of one kind. `group` is their entry points', and `role` names the kind in messages."""

    def __init__(self, group: str, role: str, kind: type[Part], built_in: Mapping[str, Part]) -> None:
        self.group = group
        self.role = role
        self.kind: type[Part] = kind
        self.built_in: Mapping[str, Part] = built_in

    def __getitem__(self, key: str) -> Part:
        if key in self.built_in:
            return self.built_in[key]
        entry_point = self._entry_point(key)
        try:
            part = entry_point.load()
        except (ImportError, AttributeError) as error:
            raise InputError(f"the {self.role} '{key}' cannot be loaded from {entry_point.value}: {error}") from None
        if not isinstance(part, self.kind):
            raise InputError(f"the entry point {entry_point.value} must be a {self.kind.__name__}")
        return part

    def __contains__(self, key: object) -> bool:
        return key in self.built_in or key in self.names()

    def names(self) -> list[str]:
        return [*self.built_in, *sorted(_entry_points(self.group).names)]

    def provider(self, key: str) -> str | None:
        """The package that adds a part, as pip names it; None for one of ours."""
        distribution = None if key in self.built_in else self._entry_point(key).dist
        return distribution.name if distribution else None

    def config_folders(self) -> list[Path]:
        """The `conf/` at the top of each package that adds a part."""
        packages = sorted({entry_point.module.partition(".")[0] for entry_point in _entry_points(self.group)})
        found = [util.find_spec(package) for package in packages]
        folders = [Path(top, "conf") for spec in found if spec for top in spec.submodule_search_locations or ()]
        return [folder for folder in folders if folder.is_dir()]

    def _entry_point(self, key: str) -> metadata.EntryPoint:
        matches = list(_entry_points(self.group).select(name=key))
        if not matches:
            raise InputError(
                f"the {self.role} '{key}' is not installed; install the package that adds it, "
                f"or use one of {', '.join(self.names())}"
            )
        if len(matches) > 1:
            sources = " and ".join(match.value for match in matches)
            raise InputError(f"the {self.role} '{key}' is added by {sources}; uninstall or rename one")
        return matches[0]


@cache
def _entry_points(group: str) -> metadata.EntryPoints:
    return metadata.entry_points(group=group)


def _benchmark(reader: str) -> DatasetPart:
    return DatasetPart(f"rstv_lightning.datasets.published.{reader}", published=True)


DATASETS = Registry(
    "rstv_lightning.datasets",
    "dataset reader",
    DatasetPart,
    {
        "synthetic": DatasetPart(
            reader="rstv_lightning.datasets.folder.reader:list_folder",
            config="rstv_lightning.config:SyntheticData",
            generator="rstv_lightning.datasets.synthetic:cached_synthetic",
        ),
        "folder": DatasetPart("rstv_lightning.datasets.folder.reader:list_folder"),
        "h36m": _benchmark("h36m:list_h36m"),
        "humaneva1": _benchmark("humaneva:list_humaneva1"),
        "humaneva2": _benchmark("humaneva:list_humaneva2"),
        "kth_football": _benchmark("kth_football:list_kth_football"),
        "mpi_inf_3dhp": _benchmark("mpi_inf_3dhp:list_mpi_inf_3dhp"),
    },
)

FEATURES = Registry(
    "rstv_lightning.features",
    "feature extractor",
    FeaturesPart,
    {
        "hog3d": FeaturesPart(
            module="rstv_lightning.features.hog3d:HOG3D",
            spec="rstv_lightning.spec:HOG3DSpec",
            stabilised="rstv_lightning.features.stabilised:StabilisedHOG3D",
        ),
        "hog2d": FeaturesPart(
            module="rstv_lightning.features.hog2d:HOG2D",
            spec="rstv_lightning.spec:HOG2DSpec",
        ),
        "cnn": FeaturesPart(
            module="rstv_lightning.features.cnn:Encoder",
            spec="rstv_lightning.spec:EncoderSpec",
            config="rstv_lightning.config:EncoderConfig",
            fit="rstv_lightning.training.stages.encoder:fit_encoder",
            gives="poses",
        ),
        "ready": FeaturesPart(
            module="rstv_lightning.features.ready:ReadyFeatures",
            spec="rstv_lightning.spec:ReadySpec",
            config="rstv_lightning.config:ReadyConfig",
            gives="keypoints",
        ),
    },
)

REGRESSORS = Registry(
    "rstv_lightning.regressors",
    "regressor",
    RegressorPart,
    {
        "dn": RegressorPart(
            module="rstv_lightning.regressors.dn:DN",
            spec="rstv_lightning.spec:DNSpec",
            config="rstv_lightning.config:DNConfig",
        ),
        "krr": RegressorPart(
            module="rstv_lightning.regressors.krr:KRR",
            spec="rstv_lightning.spec:KRRSpec",
            config="rstv_lightning.config:KRRConfig",
            fit="rstv_lightning.training.stages.kernels:fit_krr",
            closed_form=True,
        ),
        "kde": RegressorPart(
            module="rstv_lightning.regressors.kde:KDE",
            spec="rstv_lightning.spec:KDESpec",
            config="rstv_lightning.config:KDEConfig",
            fit="rstv_lightning.training.stages.kernels:fit_kde",
            closed_form=True,
        ),
        "temporal": RegressorPart(
            module="rstv_lightning.regressors.temporal:TemporalNetwork",
            spec="rstv_lightning.spec:TemporalSpec",
            config="rstv_lightning.config:TemporalConfig",
            fit="rstv_lightning.training.stages.temporal:fit_temporal",
            takes="poses",
        ),
        "mapping": RegressorPart(
            module="rstv_lightning.regressors.joint_map:MappedFilter",
            spec="rstv_lightning.spec:MappingSpec",
            config="rstv_lightning.config:MappingConfig",
            fit="rstv_lightning.training.ready_tuning.fitting:fit_ready",
            takes="keypoints",
        ),
        "filter": RegressorPart(
            module="rstv_lightning.regressors.filter:PoseFilter",
            spec="rstv_lightning.spec:RegressorSpec",
            config="rstv_lightning.spec:RegressorSpec",
            takes="keypoints",
        ),
    },
)
