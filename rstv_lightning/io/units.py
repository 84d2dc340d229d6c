"""Names for lengths and axes in users' files."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from rstv_lightning.errors import InputError

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0}


def millimetres_per(unit: str, where: str) -> float:
    if unit.strip().lower() not in MILLIMETRES:
        raise InputError(f"{where}: the unit '{unit}' is not one of {', '.join(MILLIMETRES)}")
    return MILLIMETRES[unit.strip().lower()]


def axis_vector(name: str, where: str) -> list[float]:
    """The unit vector of a signed axis such as `-z`."""
    for index, letter in enumerate("xyz"):
        for prefix, sign in (("", 1.0), ("+", 1.0), ("-", -1.0)):
            if name.strip().lower() == prefix + letter:
                return [sign if i == index else 0.0 for i in range(3)]
    raise InputError(f"{where}: '{name}' is not an axis; use x, y or z, with a minus sign if needed")


def nearest_axis(direction: ArrayLike) -> str:
    """The name of a signed axis."""
    index = int(np.abs(direction).argmax())
    return ("-" if np.asarray(direction)[index] < 0 else "") + "xyz"[index]


def up_to_y(up: str) -> Float[np.ndarray, "3 3"]:
    """The rotation that turns a signed axis to +y, about x where it can. From z up: (x, y, z) becomes (x, z, -y)."""
    y = np.array(axis_vector(up, "up"))
    x = np.cross(y, [0, 0, 1]) if y[0] else np.array([1.0, 0, 0])
    return np.stack([x, y, np.cross(x, y)])
