"""Filling a page's template, with users' text escaped and everything in the one file."""

import base64
from io import BytesIO
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image as Pillow


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["inline"] = _inline
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(**values)


def plain(array: np.ndarray, digits: int) -> Any:
    """For JSON, which has no NaN."""
    return np.where(np.isfinite(array), array.astype(float).round(digits), None).tolist()  # type: ignore[call-overload]


def data_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _inline(picture: Pillow.Image) -> str:
    picture.save(data := BytesIO(), "JPEG", quality=88)
    return data_address(data.getvalue(), "image/jpeg")
