"""A saved model: `config.json` and `weights.safetensors`.

Beside the weights, that file may hold ONNX graphs of some networks, as bytes. They only make prediction quicker.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from rstv_lightning.errors import InputError, list_faults
from rstv_lightning.io.files import read_text, require_file, written_whole
from rstv_lightning.spec import ModelSpec

if TYPE_CHECKING:  # torch is imported late, since the command line reads a spec before any job starts
    from torch import Tensor

FORMAT_VERSION = 1
CONFIG, WEIGHTS = "config.json", "weights.safetensors"
GRAPH = "graph."  # the prefix of graphs' names
GRAPHS_CONFIG = "config"  # the entry among them that says what they were made for


def write_model(folder: Path, spec: ModelSpec, weights: Mapping[str, "Tensor"], graphs: Mapping[str, bytes]) -> None:
    import safetensors.torch
    import torch

    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; save the model to a new folder")
    tensors = {name: tensor.cpu().contiguous() for name, tensor in weights.items()}
    for name, content in {**graphs, GRAPHS_CONFIG: spec.model_dump_json().encode()}.items():
        tensors[GRAPH + name] = torch.frombuffer(bytearray(content), dtype=torch.uint8)
    data = safetensors.torch.save(tensors)
    document = {"format_version": FORMAT_VERSION, "weights_sha256": hashlib.sha256(data).hexdigest()}
    with written_whole(folder) as partial:
        partial.mkdir()
        (partial / WEIGHTS).write_bytes(data)
        (partial / CONFIG).write_text(json.dumps(document | spec.model_dump(), indent=2) + "\n")


def read_spec(folder: Path) -> tuple[ModelSpec, Path, str | None]:
    """The model's description, its weights file, and that file's checksum."""
    if not folder.is_dir():
        raise InputError(f"the model {folder} is not a folder; name the model/ folder of a run")
    if not (folder / CONFIG).exists() and (folder / "model").is_dir():
        folder = folder / "model"  # a run's folder stands for its model
    try:
        document = json.loads(read_text(folder / CONFIG, "model's config"))
        version, checksum = document.pop("format_version"), document.pop("weights_sha256", None)
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError):
        raise damaged(folder, f"{CONFIG} is not JSON with a format_version") from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"the model {folder} has format_version {version!r}, and this release reads {FORMAT_VERSION}; "
            "upgrade rstv-lightning"
        )
    try:
        spec = ModelSpec.model_validate(document)
    except ValidationError as error:
        raise damaged(folder, f"in {CONFIG}, {list_faults(error)}") from None
    return spec, folder / WEIGHTS, checksum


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
