"""A saved model: `config.json` and `weights.safetensors`.

Beside the weights, that file may hold ONNX graphs of some networks, as bytes. They only make prediction quicker.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from shutil import rmtree
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from rstv_lightning.errors import InputError, list_faults
from rstv_lightning.io.files import read_text, require_file, written_whole
from rstv_lightning.registry import FEATURES, REGRESSORS
from rstv_lightning.spec import READY_MODELS, ModelSpec

if TYPE_CHECKING:  # torch is imported late, since the command line reads a spec before any job starts
    from torch import Tensor

FORMAT_VERSION = 1
CONFIG = "config.json"
WEIGHTS = "weights.safetensors"
GRAPH = "graph."  # the prefix of graphs' names
GRAPHS_CONFIG = "config"  # the entry among them that says what they were made for
PARTS: dict[str, Any] = {"features": FEATURES, "regressor": REGRESSORS}  # those that other packages may add


def is_model_folder(path: Path) -> bool:
    return any((folder / name).exists() for folder in (path, path / "model") for name in (CONFIG, WEIGHTS))


def names_ready_model(model: str | Path) -> bool:
    """A model's folder of the same name comes first."""
    return str(model) in READY_MODELS and not is_model_folder(Path(model))


def require_new_folder(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; save the model to a new folder")


def write_model(folder: Path, spec: ModelSpec, weights: Mapping[str, "Tensor"], graphs: Mapping[str, bytes]) -> None:
    import safetensors.torch
    import torch

    tensors = {name: tensor.cpu().contiguous() for name, tensor in weights.items()}
    for name, content in {**graphs, GRAPHS_CONFIG: spec.model_dump_json().encode()}.items():
        tensors[GRAPH + name] = torch.frombuffer(bytearray(content), dtype=torch.uint8)
    data = safetensors.torch.save(tensors)
    document: dict[str, Any] = {"format_version": FORMAT_VERSION, "weights_sha256": hashlib.sha256(data).hexdigest()}
    providers = {group: registry.provider(getattr(spec, group).name) for group, registry in PARTS.items()}
    if any(providers.values()):
        document["packages"] = {group: package for group, package in providers.items() if package}
    with written_whole(folder) as partial:
        partial.mkdir()
        (partial / WEIGHTS).write_bytes(data)
        (partial / CONFIG).write_text(json.dumps(document | spec.model_dump(mode="json"), indent=2) + "\n")


def add_graphs(folder: Path, spec: ModelSpec, weights: Mapping[str, "Tensor"], graphs: Mapping[str, bytes]) -> None:
    """To a model that was saved without them. It stays as it is until the whole of the new one is written."""
    fuller, bare = (folder.with_name(f".{role}-{folder.name}") for role in ("fuller", "bare"))
    for left_over in (fuller, bare):
        rmtree(left_over, ignore_errors=True)
    write_model(fuller, spec, weights, graphs)
    folder.rename(bare)
    fuller.rename(folder)
    rmtree(bare)


def read_spec(folder: Path) -> tuple[ModelSpec, Path, str | None]:
    """The model's description, its weights file, and that file's checksum."""
    if not folder.is_dir():
        raise InputError(
            f"the model {folder} is not a folder; name the model/ folder of a run, or {' or '.join(READY_MODELS)}"
        )
    if not (folder / CONFIG).exists() and (folder / "model").is_dir():
        folder = folder / "model"  # a run's folder stands for its model
    try:
        document = json.loads(read_text(folder / CONFIG, "model's config"))
        version = document.pop("format_version")
        checksum = document.pop("weights_sha256", None)
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError):
        raise damaged(folder, f"{CONFIG} is not JSON with a format_version") from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"the model {folder} has format_version {version!r}, and this release reads {FORMAT_VERSION}; "
            "upgrade rstv-lightning"
        )
    _require_parts(folder, document, document.pop("packages", {}))
    try:
        spec = ModelSpec.model_validate(document)
    except ValidationError as error:
        raise damaged(folder, f"in {CONFIG}, {list_faults(error)}") from None
    return spec, folder / WEIGHTS, checksum


def _require_parts(folder: Path, document: dict[str, Any], packages: Any) -> None:
    """A model whose part is not installed is not damaged."""
    missing = []
    for group, registry in PARTS.items():
        match document.get(group), packages:
            case {"name": str(name)}, dict() if name not in registry:
                missing.append(f"the {registry.role} '{name}', from the package {packages.get(group, 'that adds it')}")
            case {"name": str(name)}, _:
                registry[name]  # which says why, if it cannot be loaded
    if missing:
        raise InputError(f"the model {folder} needs what is not installed: {'; '.join(missing)}. Install that first")


def read_model(folder: Path) -> tuple[ModelSpec, dict[str, "Tensor"], dict[str, bytes]]:
    """The description, the weights, and the graphs unless the description has been edited since they were made."""
    import safetensors.torch

    spec, weights, checksum = read_spec(folder)
    require_file(weights, "model's weights file")
    data = weights.read_bytes()
    if hashlib.sha256(data).hexdigest() != checksum:
        raise damaged(folder, f"{WEIGHTS} does not match its checksum")
    tensors = safetensors.torch.load(data)
    names = [name for name in tensors if name.startswith(GRAPH)]
    graphs = {name.removeprefix(GRAPH): tensors.pop(name).numpy().tobytes() for name in names}
    current = GRAPHS_CONFIG in graphs and ModelSpec.model_validate_json(graphs.pop(GRAPHS_CONFIG)) == spec
    return spec, tensors, graphs if current else {}


def damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"the model {folder} is damaged: {cause}. Copy it again, or train anew")
