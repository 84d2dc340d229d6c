"""A video kept as a folder of numbered pictures."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from natsort import natsorted
from PIL import Image as Pillow
from PIL import ImageOps

from rstv_lightning.errors import InputError
from rstv_lightning.io.frames import Frame, require_usable_size

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}


def pictures_in(folder: Path) -> list[Path]:
    """In the order of the numbers in their names, so that 2 comes before 10. Hidden and other files are left out."""
    paths = list(filter(_is_frame, folder.iterdir()))
    if not paths:
        raise InputError(f"the folder {folder} holds no pictures ({', '.join(sorted(SUFFIXES))}); name a video file")
    return natsorted(paths, key=lambda path: path.stem.lower())


def holds_pictures(folder: Path) -> bool:
    return any(map(_is_frame, folder.iterdir()))


def _is_frame(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def is_picture(path: Path) -> bool:
    """FFmpeg reads pictures too, but not the tag by which a phone turns them. It is left the animated PNGs."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    with suppress(OSError, SyntaxError, Pillow.DecompressionBombError), Pillow.open(path) as picture:
        return not (picture.format == "PNG" and getattr(picture, "is_animated", False))
    return True


def read_pictures(paths: list[Path], fps: float) -> Iterator[Frame | str]:
    """Each frame in turn or, in its place, what is wrong with it."""
    size = None
    for number, path in enumerate(paths):
        try:
            with Pillow.open(path) as stored:
                require_usable_size(*stored.size, str(path))
                picture = ImageOps.exif_transpose(stored)
                if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
                    picture = Pillow.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
                image = np.asarray(picture.convert("RGB"))
        except (OSError, SyntaxError, Pillow.DecompressionBombError):
            yield f"{path.name} is not a readable picture"
            continue
        size = size or picture.size
        if picture.size != size:
            raise InputError(f"{path} is {picture.size} pixels, but the frames before it are {size}; remove it")
        yield Frame.of(image, number / fps)
