"""A job's settings, where they depend on the model that it starts from or on its data."""

import json
import re
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from rstv_lightning.config import DataChoice, validate
from rstv_lightning.errors import InputError
from rstv_lightning.io.model_folder import is_model_folder, names_ready_model, read_spec
from rstv_lightning.runtime.heartbeat import heartbeat
from rstv_lightning.spec import READY_MODELS

ACCURATE = "experiment=accurate"
# Overrides that only the encoder's route can follow.
ENCODER_KEYS = re.compile(r"[+~]*(features|regressor|motion|volumes|recipe|window|frame_rate)\b")


def with_ready_parts(words: list[str]) -> list[str]:
    """A command that starts from a ready model has that model's parts, so that it can set their keys."""
    models = [
        Path(name.strip("'\"")).expanduser()
        for word in words
        if word.startswith("init=")
        for name in word[5:].split(",")
    ]
    if not models or not all(map(_is_ready, models)) or any(word.startswith("features=") for word in words):
        return words
    words = [word for word in words if word != ACCURATE]
    first = next(place for place, word in enumerate(words) if word.startswith("init="))
    return [*words[:first], "features=ready", *words[first:]]


def _is_ready(model: Path) -> bool:
    return names_ready_model(model) or (is_model_folder(model) and read_spec(model)[0].is_ready)


def for_route(settings: DictConfig) -> DictConfig:
    own = [*HydraConfig.get().overrides.task]
    if settings.init is not None:
        return _shaped_like(Path(str(settings.init)).expanduser(), own)
    if ACCURATE in own and not any(map(ENCODER_KEYS.match, own)) and _is_of_people(settings):
        print(f"The data is of people, so {ACCURATE} fine-tunes the ready model; experiment=encoder would not.")
        return _shaped_like(Path(READY_MODELS[0]), [*own, f"init={READY_MODELS[0]}"])
    return settings


@heartbeat("Looking for people in the data")
def _is_of_people(settings: DictConfig) -> bool:
    from rstv_lightning.datasets.sources import load_dataset  # torch is slow to import
    from rstv_lightning.evaluation.subjects import suits_ready_model
    from rstv_lightning.io.cache.entries import Cache

    values = resolved(settings)
    chosen = validate(DataChoice, {key: values[key] for key in DataChoice.model_fields})
    return suits_ready_model(load_dataset(chosen.data, Cache(chosen.cache_dir), quiet=True))


def _shaped_like(model: Path, own: list[str]) -> DictConfig:
    """The job's settings again, with an earlier model's architecture as the defaults."""
    if _is_ready(model):
        return hydra.compose("config", ["features=ready", *(word for word in own if word != ACCURATE)])
    spec = read_spec(model)[0]
    parts = {group: part for group in ("motion", "features", "regressor") if (part := getattr(spec, group))}
    overrides = [f"{group}={part.name}" for group, part in parts.items()]
    chosen = hydra.compose("config", overrides + own)
    overrides += [f"window={spec.window}", f"volumes.virtual_camera={spec.virtual_camera}"]
    for group, part in parts.items():
        if chosen[group].name == part.name or (group == "motion" and chosen[group].name != "labels"):
            overrides += [f"{group}.{key}={json.dumps(value)}" for key, value in part.arguments().items()]
    return hydra.compose("config", overrides + own)


def resolved(settings: DictConfig) -> Any:
    try:
        return OmegaConf.to_container(settings, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is needed; add {error.full_key}=DIR") from None
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
