"""A calibration's unit and up axis, which its file does not state, from the person whom the camera sees.

A person has about the mean body's size, which tells their distance in mm. They are mostly upright, and stand on
something. Where that leaves two answers, the user is asked.
"""

import numpy as np
from jaxtyping import Float

from rstv_lightning.analysis.movement import Movement
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.rotations import unit
from rstv_lightning.io.predictions import Prediction
from rstv_lightning.io.units import MILLIMETRES, axis_vector, nearest_axis

ALIGNED = 0.8  # the cosine from which a direction is an axis's
SOMETIMES = 0.1  # the share of frames in which a person must be upright, to bear out the picture's own up
NEAR = 0.7  # of the person's distance from the camera: an origin that is this near to them was put where they move
ROOM = (1 / 30, 5.0)  # the camera's distance from the origin, over that from the person
STANDING = (0.7, 1.4)  # the camera's height above the origin, over that above the person's lowest joint
EDGE_ON = 0.1  # the latter over their distance, below which the floor's level tells nothing


def evident_units(camera: Camera, person: Prediction) -> str:
    """`camera` has the file's own translation, and `person` the mean body's size."""
    origin = camera.translation.numpy()
    root = person.root[person.tracked]
    distance = np.median(np.linalg.norm(root, axis=1))
    near = [
        name
        for name, millimetres in MILLIMETRES.items()
        if np.median(np.linalg.norm(root - millimetres * origin, axis=1)) < NEAR * distance
    ]
    in_room = [name for name, mm in MILLIMETRES.items() if ROOM[0] < mm * np.linalg.norm(origin) / distance < ROOM[1]]
    upwards = nearest_axis(-camera.rotation[1].numpy())
    on_floor = [name for name in in_room if _stands(camera.scaled(MILLIMETRES[name]), person, upwards)]
    for candidates in (near, in_room, on_floor):
        if len(candidates) == 1:
            return candidates[0]
    fits = f"both {' and '.join(in_room)}" if in_room else "no unit"
    raise InputError(
        f"the camera is {np.linalg.norm(origin):.3g} from the calibration's origin and {distance / 1000:.1f} m "
        f"from the person, which fits {fits}; give --units"
    )


def evident_up(camera: Camera, person: Prediction, usual: str | None = None) -> str:
    """`camera` is in mm. For a subject that does not stand as people do, `usual` is the training data's up axis."""
    upwards = -camera.rotation[1].numpy()
    of_picture = _axis_of(upwards)
    trunks = np.zeros((0, 3)) if usual else _trunks(person) @ camera.rotation.numpy()
    if of_picture and (trunks @ axis_vector(of_picture, "up") > ALIGNED).sum() > SOMETIMES * len(trunks):
        return of_picture
    of_person = usual or (_axis_of(trunks.mean(0)) if len(trunks) else None)
    candidates = list(dict.fromkeys(filter(None, (of_picture, of_person))))
    if len(candidates) == 2:  # someone lies before a level camera, or stands before one on its side
        candidates = [axis for axis in candidates if _stands(camera, person, axis)]
    if len(candidates) != 1:
        raise InputError(
            "neither the picture nor the person shows which way is up in the calibration; give --up, such as z"
        )
    return candidates[0]


def _axis_of(direction: Float[np.ndarray, "3"]) -> str | None:
    return nearest_axis(direction) if np.abs(direction).max() > ALIGNED else None


def _trunks(person: Prediction) -> Float[np.ndarray, "known 3"]:
    """Directions from the hips to the shoulders, in the camera's axes."""
    movement = Movement.of(person.time, person.joints, person.joint_names.tolist())
    trunks = unit(movement.between("shoulder") - movement.between("hip"))
    return trunks[np.isfinite(trunks).all(1)]


def _stands(camera: Camera, person: Prediction, up: str) -> bool:
    """Whether the origin is on a floor that the person is on, well below the camera."""
    upwards = camera.rotation.numpy() @ axis_vector(up, "up")
    root = person.root[person.tracked]
    above_feet = -np.median(((root[:, None] + person.joints[person.tracked]) @ upwards).min(1))
    above_origin = -camera.translation.numpy() @ upwards
    is_seen = above_feet > EDGE_ON * np.median(np.linalg.norm(root, axis=1))
    return bool(is_seen and STANDING[0] < above_origin / above_feet < STANDING[1])
