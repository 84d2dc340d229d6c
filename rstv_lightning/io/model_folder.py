"""A saved model: `config.json` and `weights.safetensors`."""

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


def write_model(folder: Path, spec: ModelSpec, weights: Mapping[str, "Tensor"]) -> None:
    import safetensors.torch

    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; save the model to a new folder")
    data = safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in weights.items()})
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


def read_model(folder: Path) -> tuple[ModelSpec, dict[str, "Tensor"]]:
    import safetensors.torch

    spec, weights, checksum = read_spec(folder)
    require_file(weights, "model's weights file")
    data = weights.read_bytes()
    if hashlib.sha256(data).hexdigest() != checksum:
        raise damaged(folder, f"{WEIGHTS} does not match its checksum")
    return spec, safetensors.torch.load(data)


def damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"the model {folder} is damaged: {cause}. Copy it again, or train anew")
